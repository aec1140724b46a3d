"""From the labels that a file wrote to legal, canonical ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from unicodedata import is_normalized, normalize

from kerascrf._system.terminal import printable, quote
from kerascrf.data.aliases import NUMBER, find_aliases
from kerascrf.data.checks import near_duplicates
from kerascrf.data.corpus import Corpus, Problem, Sentence
from kerascrf.data.draft import Draft, Fault, Row, occurrences
from kerascrf.data.options import ReadOptions
from kerascrf.data.schemes import (
    closest_scheme,
    convert,
    convert_scheme,
    legal_entities,
    output_scheme,
    spans_to_labels,
)
from kerascrf.data.spelling import UNKNOWN, canonical, is_prefixed_label
from kerascrf.data.trigrams import Trigram, Trigrams

_MOST_ILLEGAL_LETTERS = 0.2  # as a share of the labels; letters that break a scheme more often follow none
_LIST_PUNCTUATION = "'\"()[],;"


def normalize_labels(
    draft: Draft, name: str, options: ReadOptions, like: Corpus | str | None
) -> tuple[Corpus, Counter[str]]:
    """Recognise the scheme, repair illegal sequences, and spell the labels as `like` does, if it is given.

    Returns the corpus, and how often each of its labels occurs.
    """
    rows = [row for row in draft.rows if row.tokens]
    if not rows:
        cause = next((f" In {draft.unit} {each.line}, {each.message}" for each in sorted(draft.problems)), "")
        remedy = "Give tokens with their labels, such as 'Oslo B-LOC'."
        raise Fault(f"there are no labelled sentences in it.{cause} {remedy}")
    expected = like.scheme if isinstance(like, Corpus) else like
    noted = draft.problems + _decomposed(rows)
    trigrams = Trigrams(row.labels for row in rows)
    if aliases := find_aliases(rows, trigrams.labels(), draft.scheme, options, like, noted):
        rows = [row._replace(labels=[aliases.get(label, label) for label in row.labels]) for row in rows]
        trigrams = Trigrams(row.labels for row in rows)
    counts = trigrams.labels()
    for label, _, line in occurrences(rows, {label for label in counts if printable(label) != label}):
        raise Fault(f"the label {quote(label)} holds a control character or a line break. Remove that.", line)
    names = _span_names(trigrams, draft.scheme or options.scheme, expected)
    if names is None:
        sentences = _sentences(rows, trigrams.spread([label for _, label, _ in trigrams.distinct]))  # strings shared
        problems = sorted(noted + _slips(rows, counts, {label: label for label in counts}, plain=True))
        description = f"{draft.description}; plain labels"
        return Corpus(name, sentences, "plain", "tags", description, problems, draft.unit), counts

    _refuse_strays(rows, counts.keys() - names.keys())
    written = trigrams.renamed(names)
    own = draft.scheme or (closest_scheme(written, trigrams.counts) if options.scheme == "auto" else options.scheme)
    scheme = expected if expected and output_scheme(expected) != output_scheme(own) else own
    if own in ("IO", "IOB1"):  # there, I- opens an entity, so it says nothing of an unknown label before it
        written = [("O" if before == UNKNOWN else before, label, after) for before, label, after in written]
    converted = [convert(trigram, own, output_scheme(scheme))[1] for trigram in written]
    legal = trigrams.spread(converted)
    sentences = _sentences(rows, legal)
    types = {label: name[2:] for label, name in names.items() if name not in ("O", UNKNOWN)}
    problems = noted + _slips(rows, counts, types, plain=False)
    for index, problem in _illegal(rows, trigrams, written, own):
        sound = legal_entities([names[label] for label in rows[index].labels], own)
        if UNKNOWN not in legal[index]:
            sentences[index] = replace(
                sentences[index], strict=spans_to_labels(sound, len(legal[index]), output_scheme(scheme))
            )
        problems.append(problem)

    known = set(names.values()) - {UNKNOWN}
    task = "segmentation" if known and all(len(label) == 1 and label != "O" for label in known) else "entities"
    if isinstance(like, Corpus) and task != like.task:
        if known and any(len(label) > 1 for label in (known | {s.labels[0] for s in like.sentences}) - {UNKNOWN}):
            raise Fault(f"it is labelled for {task}, but {quote(like.name)} for {like.task}. Give files of one task.")
        task = like.task
    description = draft.description if draft.scheme else f"{draft.description}; {own} labels"
    return Corpus(name, sentences, scheme, task, description, sorted(problems), draft.unit), trigrams.labels(converted)


def _sentences(rows: list[Row], labels: list[list[str]]) -> list[Sentence]:
    pairs = zip(rows, labels, strict=True)
    return [Sentence(row.tokens, own, row.lines[0], row.document, text=row.text) for row, own in pairs]


def _span_names(trigrams: Trigrams, chosen: str, expected: str | None) -> dict[str, str] | None:
    """The canonical form of each label, or None if the labels are plain."""
    spans = chosen not in ("auto", "plain") or expected not in (None, "plain")
    counts = trigrams.labels()
    names = None if chosen == "plain" else canonical(counts, spans)
    if names is not None and chosen == "auto" and not spans and _are_plain_letters(names, trigrams):
        names = None
    common = ", ".join(quote(label) for label, _ in counts.most_common(4))
    if names is None and spans:
        if chosen == "IO":
            return {label: label if label == UNKNOWN else f"I-{label}" for label in counts}
        raise Fault(
            f"its labels ({common}) are plain, where entity labels such as B-PER are expected. "
            "Give a file of the same task, or choose another --label-column or --scheme."
        )
    if names is not None and expected == "plain":
        if any(len(name) == len(label) > 1 for label, name in names.items()):
            raise Fault(
                f"its labels ({common}) mark entities, where plain labels are expected. "
                "Give a file of the same task, or choose another --label-column, or --scheme plain."
            )
        return None
    if names is None and chosen == "auto" and expected is None and _have_stray_punctuation(counts):
        raise Fault(
            f"its labels ({common}) have quotation marks or other punctuation around them. "
            "Remove that, or keep the labels as they are with --scheme plain."
        )
    if (
        names is None
        and chosen == "auto"
        and expected is None
        and all(map(NUMBER.fullmatch, counts.keys() - {UNKNOWN}))
    ):
        raise Fault(
            f"its labels are numbers ({common}), with nothing to say what they mean. Name them from 0 with "
            "--label-names, such as O,B-PER,I-PER, or keep them as they are with --scheme plain."
        )
    return names


def _have_stray_punctuation(counts: Counter[str]) -> bool:
    """Tell whether most labels have kept the syntax of a list or a table, as in `'NN'),` or `O;`."""
    stray = 0
    for label, count in counts.items():
        bare = label.strip(_LIST_PUNCTUATION)
        is_wrapped_span_label = bare != label and (bare == "O" or is_prefixed_label(bare))
        is_list_item = bare.isalnum() and label.rstrip(")]").endswith(("'", '"', ","))
        if is_wrapped_span_label or is_list_item:
            stray += count
    return 2 * stray > counts.total()


def _are_plain_letters(names: dict[str, str], trigrams: Trigrams) -> bool:
    """Whether labels such as U and L only look like a scheme's prefixes: nothing opens a span, or much is illegal."""
    letters = set(names.values()) - {"O", UNKNOWN}
    if not letters or any(len(letter) > 1 for letter in letters):
        return False
    if "B" not in letters:
        return not (letters == {"I"} and "O" in names.values())
    written = trigrams.renamed(names)
    scheme = closest_scheme(written, trigrams.counts)
    counted = [(trigram, count) for trigram, count in zip(written, trigrams.counts, strict=True) if trigram[1] != "O"]
    illegal = sum(count for trigram, count in counted if convert_scheme(trigram, scheme)[1] != trigram[1])
    return illegal > _MOST_ILLEGAL_LETTERS * sum(count for _, count in counted)


def _refuse_strays(rows: list[Row], strays: set[str]) -> None:
    for label, token, line in occurrences(rows, strays):
        raise Fault(
            f"the label {quote(label)} of {quote(token)} is not written like the others. "
            "Write the letter O or a label such as B-PER, or read all labels as they are with --scheme plain.",
            line,
        )


def _slips(rows: list[Row], counts: Counter[str], types: dict[str, str], plain: bool) -> list[Problem]:
    """The first use of each type whose name is nearly another's. `types` gives the type of each label."""
    sizes: Counter[str] = Counter()
    for label, kind in types.items():
        sizes[kind] += counts[label]
    meant = dict(near_duplicates(sizes, plain))
    problems = []
    for label, _, line in occurrences(rows, {label for label, kind in types.items() if kind in meant}):
        if usual := meant.pop(kind := types[label], None):
            message = f"{quote(kind)} ({sizes[kind]:,} tokens) is learnt apart from {quote(usual)} ({sizes[usual]:,})."
            problems.append(Problem(line, "near-duplicate type", f"{message} Spell them alike if they are one type."))
    return problems


def _decomposed(rows: list[Row]) -> list[Problem]:
    """The first token whose accents are characters of their own, which a model takes for another spelling."""
    for row in rows:
        if is_normalized("NFC", "".join(row.tokens)):
            continue
        for position, token in enumerate(row.tokens):
            if len(normalize("NFC", token)) < len(token):
                message = f"{quote(token)} has its accents as separate characters (NFD), and is kept so."
                advice = "Normalise the file to NFC, unless the text to be tagged is written this way too."
                return [Problem(row.line(position), "decomposed accents", f"{message} {advice}")]
    return []


def _illegal(rows: list[Row], trigrams: Trigrams, written: list[Trigram], scheme: str) -> Iterator[tuple[int, Problem]]:
    """The index of each sentence that had to be repaired, with its problem."""
    legal = [convert_scheme(trigram, scheme)[1] for trigram in written]
    wrong = trigrams.find([label != trigram[1] for label, trigram in zip(legal, written, strict=True)])
    for sentence, places in groupby(wrong, key=lambda place: place[0]):
        row, ((_, position, trigram), *more) = rows[sentence], places
        message = (
            f"{quote(row.labels[position])} on {quote(row.tokens[position])} is illegal there in {scheme}, "
            f"and is read as {quote(legal[trigram])}{f' ({len(more)} more in this sentence)' if more else ''}."
        )
        yield sentence, Problem(row.line(position), "illegal sequence", message)
