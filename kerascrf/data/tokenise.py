r"""Patterns that split raw text into tokens.

They use explicit ranges, since \w, \s, \d and \p differ between Python and JavaScript, and they match alike in
JavaScript with or without its `u` flag. Each covers every character but white space.
"""

import re
from collections import Counter
from collections.abc import Iterable

from kerascrf.data.corpus import Sentence

_SPACE = r"\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
# Letters, marks and digits of the scripts that put spaces between words. Chinese, Japanese and Thai are left out.
_LETTERS = (
    r"0-9A-Za-z\xaa\xb5\xba\xc0-\xd6\xd8-\xf6\xf8-\u02bc\u0300-\u037d\u0386\u0388-\u0556\u0560-\u0588\u0591-\u05f2"
    r"\u0620-\u0669\u066e-\u06d3\u06d5-\u06ff\u0900-\u0963\u0966-\u0dff\u10a0-\u137c\u1e00-\u1ffc\u200c\uac00-\ud7a3"
    r"\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a"
)
_LETTER, _EDGE, _APOSTROPHE = f"[{_LETTERS}]", f"(?![{_LETTERS}])", r"['\u2019]"
_NOT = f"[nN]{_APOSTROPHE}[tT]{_EDGE}"
_CLITIC = f"{_APOSTROPHE}(?:[sdmSDM]|re|ve|ll|RE|VE|LL){_EDGE}"

# A character of a script that is written without spaces.
UNSPACED = re.compile(r"[\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")

# One token a character. The surrogate pair is one character where strings are UTF-16.
CHARACTERS = rf"[\ud800-\udbff][\udc00-\udfff]|[^{_SPACE}]"
# Runs of letters and digits; every other character, Chinese ones too, stands alone.
PIECES = f"{_LETTER}+|{CHARACTERS}"
# The same, but words are as English treebanks have them.
WORDS = "|".join(
    [
        r"https?://[!#-;=?-~]*[0-9A-Za-z/]",
        rf"(?:[A-Za-z]\.){{2,}}{_EDGE}|(?:Mrs?|Ms|Dr|Prof|St|Jr)\.",  # U.S., Dr.
        f"{_NOT}|{_CLITIC}",  # did n't, Ada 's
        r"[@#][A-Za-z_][0-9A-Za-z_]*" + _EDGE,
        # Orbital-9, AT&T, O'Neill, 1,200.50
        f"{_LETTER}(?:(?!{_NOT}){_LETTER}|(?!{_CLITIC})(?:[-&_]|{_APOSTROPHE}){_LETTER}|(?<=[0-9])[.,:/][0-9])*",
        r"\.\.\.|--",
        CHARACTERS,
    ]
)


def token_pattern(sentences: Iterable[Sentence]) -> str:
    """The pattern that splits raw text most nearly as these sentences are split."""
    counts = Counter(token for sentence in sentences for token in sentence.tokens)
    long = {token: count for token, count in counts.items() if len(token) > 1}
    letters = sum(count for token, count in counts.items() if len(token) == 1 and re.match(_LETTER, token))
    if 20 * sum(long.values()) <= letters:
        return CHARACTERS
    joined = sum(
        count for token, count in long.items() if re.fullmatch(WORDS, token) and not re.fullmatch(PIECES, token)
    )
    return PIECES if counts["-"] > 10 * (joined + 1) else WORDS
