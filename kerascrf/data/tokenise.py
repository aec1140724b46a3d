r"""Patterns that split raw text into tokens.

They use explicit ranges, since \w, \s, \d and \p differ between Python and JavaScript, and they match alike in
JavaScript with or without its `u` flag. Each token pattern covers every character but white space.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from kerascrf.data.corpus import Sentence

SPACE = r"\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
# The letters and marks of each script that puts spaces between words. Chinese, Japanese and Thai are left out.
SCRIPTS = {
    "digits": r"0-9\u0660-\u0669\uff10-\uff19",
    "Latin": r"A-Za-z\xaa\xb5\xba\xc0-\xd6\xd8-\xf6\xf8-\u02bc\u0300-\u036f\u1e00-\u1eff\ufb00-\ufb06"
    r"\uff21-\uff3a\uff41-\uff5a",
    "Greek": r"\u0370-\u037d\u0386\u0388-\u03ff\u1f00-\u1ffc",
    "Cyrillic": r"\u0400-\u052f",
    "Armenian": r"\u0530-\u0556\u0560-\u0588",
    "Hebrew": r"\u0591-\u05f2",
    "Arabic": r"\u0620-\u065f\u066e-\u06d3\u06d5-\u06ff",
    "Indic": r"\u0900-\u0963\u0966-\u0dff",
    "Georgian": r"\u10a0-\u10ff",
    "Ethiopic": r"\u1200-\u135f\u1369-\u137c",
    "Korean": r"\u1100-\u11ff\uac00-\ud7a3",
}
_LETTERS = "".join(SCRIPTS.values()) + r"\xad\u200c\u200d\u2060"  # the soft hyphen and the joiners cut no word
LETTER = f"[{_LETTERS}]"
_EDGE = f"(?![{_LETTERS}])"
_APOSTROPHE = r"['\u2019]"
_NOT = f"[nN]{_APOSTROPHE}[tT]{_EDGE}"
_CLITIC = f"{_APOSTROPHE}(?:[sdmSDM]|re|ve|ll|RE|VE|LL){_EDGE}"
LINE_START = r"(?<![^\n])"
ABBREVIATIONS = (
    *("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Jr", "Sr", "Gen", "Lt", "Col", "Capt", "Sen", "Rep", "Gov", "Rev", "Mt"),
    *("Inc", "Corp", "Co", "Ltd", "Bros", "vs", "Jan", "Feb", "Aug", "Sept", "Oct", "Nov", "Dec"),
)
UNSPACED_LETTER = r"[\u0e01-\u0edf\u3041-\u30fa\u3400-\u9fff\uf900-\ufaff]"
_WIDE_PUNCTUATION = r"\u2018\u2019\u201c\u201d\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
_IN_SPACED = f"{UNSPACED_LETTER}[{SPACE}]+(?:{UNSPACED_LETTER}|[{_WIDE_PUNCTUATION}])"

# A character of a script that is written without spaces.
UNSPACED = re.compile(r"[\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")

# One token a character. The surrogate pair is one character where strings are UTF-16.
CHARACTERS = rf"[\ud800-\udbff][\udc00-\udfff]|[^{SPACE}]"
# Runs of letters and digits; every other character, Chinese ones too, stands alone.
PIECES = f"{LETTER}+|{CHARACTERS}"
# The same, but words are as English treebanks have them.
WORDS = "|".join(
    [
        r"[A-Za-z]+(?= )",  # most tokens, found without a look at the rest
        r"[Hh](?:ttps?|TTPS?)://[!#-;=?-~]*[0-9A-Za-z/]",
        rf"(?:[A-Za-z]\.){{2,8}}(?:-{LETTER}+)?{_EDGE}",  # U.S., U.S.-led
        rf"(?:[A-Z]|{'|'.join(ABBREVIATIONS)})\.(?!\.\.)|[A-Z]{{1,2}}\$",  # J., Dr., HK$
        rf"{LINE_START}[0-9]{{1,2}}\.(?= )",  # the number of a list's item
        f"{_NOT}|{_CLITIC}",  # did n't, Ada 's
        r"[@#][A-Za-z_][0-9A-Za-z_]*" + _EDGE,
        # Orbital-9, AT&T, O'Neill, 1,200.50
        f"{LETTER}(?:(?!{_NOT}){LETTER}|(?!{_CLITIC})(?:[-&_]|{_APOSTROPHE}){LETTER}|(?<=[0-9])[.,:/][0-9])*",
        r"\.\.\.|--",
        CHARACTERS,
    ]
)
# Words of such a script, once somebody has put spaces between them. Its punctuation needs none.
SEGMENTED = f"[^{SPACE}{_WIDE_PUNCTUATION}]+|{CHARACTERS}"
# Text in which nobody has: a run of letters too long for a word, or a shorter one and no space between any two.
UNSEGMENTED = rf"{UNSPACED_LETTER}{{12}}|^(?![\s\S]*{_IN_SPACED})[\s\S]*{UNSPACED_LETTER}{{3}}"

_LETTERS_PER_LONG_TOKEN = 20  # with so many lone letters, a corpus is one of characters
_HYPHENS_PER_JOINED_WORD = 10  # with more lone hyphens for each word such as Orbital-9, it splits at every mark
_MOST_TOKENS_PER_SEGMENTED_WORD = 10  # if words of two or more unspaced letters are rarer, no segmenter made them


def token_pattern(sentences: Iterable[Sentence]) -> str:
    """Choose the pattern that splits raw text most nearly as these sentences are split."""
    counts = Counter(token for sentence in sentences for token in sentence.tokens)
    long = {token: count for token, count in counts.items() if len(token) > 1}
    letters = sum(count for token, count in counts.items() if len(token) == 1 and re.match(LETTER, token))
    if _LETTERS_PER_LONG_TOKEN * sum(long.values()) <= letters:
        return CHARACTERS
    joined = sum(
        count for token, count in long.items() if re.fullmatch(WORDS, token) and not re.fullmatch(PIECES, token)
    )
    splits_at_hyphens = counts["-"] > _HYPHENS_PER_JOINED_WORD * (joined + 1)
    return PIECES if splits_at_hyphens else WORDS


def is_over_words(sentences: Iterable[Sentence]) -> bool:
    """Tell whether these are mostly words of a script that has no spaces, and so the work of a segmenter."""
    counts = Counter(token for sentence in sentences for token in sentence.tokens)
    two_letters = re.compile(f"{UNSPACED_LETTER}{{2}}")
    word_count = sum(count for token, count in counts.items() if two_letters.search(token))
    return _MOST_TOKENS_PER_SEGMENTED_WORD * word_count > counts.total()


def is_unspaced(tokens: Sequence[str]) -> bool:
    """Tell whether these are the characters of a script that is written without spaces, so that they join with none."""
    return set(map(len, tokens)) == {1} and bool(UNSPACED.search("".join(tokens)))
