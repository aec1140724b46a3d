"""Loading an exported tagger, and tagging tokens or raw text with it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kerascrf._system.files import expanded
from kerascrf._system.machine import cores
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError
from kerascrf.inference.arguments import checked_sentences, checked_texts, document_numbers
from kerascrf.inference.batches import fits_run_sentence, run_sentence
from kerascrf.inference.columns import tag_column
from kerascrf.inference.notebook import facts_html, listed
from kerascrf.inference.pickling import PickledTagger, load_once
from kerascrf.inference.pins import FREE, Pinner
from kerascrf.inference.running import NO_INTENT, Outputs, run_documents
from kerascrf.inference.session import OUTPUTS, Session
from kerascrf.inference.tagged import CONFIDENCE_DECIMALS, Entity, Intent, LabelTable, Prediction, Record, Tagged
from kerascrf.rules import RuleSet, RuleSources, read_rules
from kerascrf.rules.matcher import Matcher
from kerascrf.text.documents import Documents, Matches, Splitter
from kerascrf.text.packing import cut
from kerascrf.text.tokens import Tokens

MAX_DEFAULT_THREADS = 8  # more would only wait for the Python between batches
_IS_FROM_RULE = "is_from_rule"  # joins the model's outputs by token, where rules have matched


class Tagger:
    """Tags text with an exported model, on ONNX Runtime. It may be called from many threads at once.

    `kerascrf.load` makes one from a run folder. It pickles with its model and its rules, and a process that gets the
    same pickle again does not load it again.

    Args:
        path: an .onnx file.
        threads: how many batches one call runs at once. The default is one a core, up to 8.
        rules: names and regular expressions that are always found, as `kerascrf.load` takes them.

    Attributes:
        path: the model's file.
        labels: the labels that the model can give. Rules may bring others.
        scheme: their tagging scheme, such as `BIO`, or `plain`.
        task: `entities`, `segmentation` or `tags`.
        intents: the intents that it can give, if any.
        rules: its rules, or None.
        metadata: all that the file says about itself.
    """

    _pickled: PickledTagger | None  # kept from the first pickling, since an engine pickles a tagger for each task

    def __init__(self, path: str | PathLike[str], threads: int | None = None, rules: RuleSources | None = None) -> None:
        if threads is not None and threads < 1:
            raise KerasCRFError(f"threads must be at least 1, not {threads}.")
        self._load_model(Path(path), Path(path).read_bytes(), threads)
        self._use_rules(None if rules is None else read_rules(rules, segmentation=self.task == "segmentation"))

    def __repr__(self) -> str:
        facts = "; ".join(f"{name} {value}" for name, value in self._facts(max_listed=5).items())
        return printable(f"<Tagger: {facts}>")

    def _repr_html_(self) -> str:
        return facts_html("Tagger", self._facts(max_listed=20))

    def __reduce__(self) -> tuple[Callable[..., "Tagger"], tuple[PickledTagger]]:
        if self._pickled is None:
            rules = None if self.rules is None else self.rules.to_bytes()
            self._pickled = PickledTagger.of(str(self.path), self._asked_threads, self._model_bytes, rules)
        return _unpickle, (self._pickled,)

    def without_rules(self) -> "Tagger":
        """Give a tagger that shares this one's loaded model, and applies no rules."""
        tagger = Tagger.__new__(Tagger)
        vars(tagger).update(vars(self))
        tagger._use_rules(None)
        return tagger

    def tag(self, sentences: Iterable[Sequence[str]], documents: Iterable[object] | None = None) -> list[list[str]]:
        """Label sentences that are already split into tokens.

        Args:
            sentences: the tokens of each sentence, as in `[["Ada", "left"]]`.
            documents: an id for each sentence. Neighbours with one id are one document, and None stands alone.

        Returns:
            For each sentence, the label of each token.
        """
        sentences = checked_sentences(sentences)
        numbers = document_numbers(documents, len(sentences))
        is_one = len(sentences) == 1 and fits_run_sentence(self._session, len(sentences[0]))
        if is_one and not self.rules:
            return [self._tag_one(sentences[0])]
        tokens = Tokens.of(sentences)
        matches = self._match_tokens(tokens)
        if is_one:
            return [self._tag_one(sentences[0], matches)]
        tags = self._run(self._normalized(tokens), ["tags"], numbers, matches).by_token["tags"]
        return cut(self._labels.names[tags].tolist(), tokens.bounds)

    def predict(
        self, sentences: Iterable[Sequence[str]], documents: Iterable[object] | None = None, probabilities: bool = False
    ) -> list[Prediction]:
        """Label sentences that are already split into tokens, and give the confidences and any intent too.

        Args:
            sentences: the tokens of each sentence, as in `[["Ada", "left"]]`.
            documents: an id for each sentence. Neighbours with one id are one document, and None stands alone.
            probabilities: also give each token's probability for every label.

        Returns:
            A `Prediction` for each sentence.
        """
        sentences = checked_sentences(sentences)
        numbers = document_numbers(documents, len(sentences))
        if probabilities and not self._session.is_cut:
            raise self._export_again_error("give the probabilities of all labels")
        tokens = Tokens.of(sentences)
        names = [*OUTPUTS, "marginals"] if probabilities else OUTPUTS
        outputs = self._run(self._normalized(tokens), names, numbers, self._match_tokens(tokens), with_intents=True)
        found = outputs.by_token
        by_token = (self._labels.names[found["tags"]], found["confidence"], found["span_confidence"])
        columns: list[list[Any]] = [cut(values.tolist(), tokens.bounds) for values in by_token]
        columns.append(self._intents(outputs))
        if probabilities and sentences:
            columns.append(np.split(self._by_label(found["marginals"]), tokens.bounds[1:-1]))
        return [Prediction(*fields) for fields in zip(*columns, strict=True)]

    def entities(self, texts: Iterable[str | None], min_confidence: float = 0.0) -> list[list[Entity]]:
        """Find the entities in raw texts. A segmentation model finds words, and one of plain labels every token.

        Args:
            texts: the texts, each a document of any number of sentences. None and NaN count as empty texts.
            min_confidence: entities that are less probable are left out.

        Returns:
            For each text, its entities from left to right.
        """
        return self.annotate(self.split(texts), min_confidence).entities()

    def parse(self, texts: Iterable[str | None], min_confidence: float = 0.0) -> list[Record]:
        """Find the entities and any intent of raw texts. The arguments are those of `entities`.

        Returns:
            For each text, the record that `kerascrf tag` writes: `text`, `entities`, and `intent` if the model has any.
        """
        return self.annotate(self.split(texts), min_confidence).records()

    def highlight(self, texts: Iterable[str | None], min_confidence: float = 0.0) -> Tagged:
        """Tag raw texts, for a notebook to show with their entities marked. The arguments are those of `entities`."""
        return self.annotate(self.split(texts), min_confidence)

    def entities_column(self, column: Any, min_confidence: float = 0.0) -> Any:
        """Find the entities in a column of raw texts, a block at a time. An empty cell has none.

        Args:
            column: a pandas Series, or an Arrow array or chunked array.
            min_confidence: entities that are less probable are left out.

        Returns:
            A column of the same kind with a list of entities in each cell. A Series keeps the index.
        """
        return tag_column(column, partial(self.entities, min_confidence=min_confidence))

    def split(self, texts: Iterable[str | None]) -> Documents:
        """Split raw texts into sentences and tokens, as the model's training data was split.

        A match of a rule cuts the tokens at its edges, and no sentence ends inside it.

        Args:
            texts: the texts.

        Returns:
            A document for each text, which `annotate` takes.
        """
        documents = self._splitter(checked_texts(texts))
        return self._matcher.match_raw_text(documents, self._splitter) if self._matcher else documents

    def annotate(
        self,
        documents: Documents,
        min_confidence: float = 0.0,
        pins: np.ndarray | None = None,
        ids: Iterable[object] | None = None,
    ) -> Tagged:
        """Tag documents that are already split.

        Args:
            documents: as `split` gives them.
            min_confidence: entities that are less probable count as not found.
            pins: int [tokens]: 1 + the index in `metadata["states"]` of the state that a token must have, or else 0.
                Where a rule matches, it decides.
            ids: an id for each text, if a document has several. Neighbours with one id share their context and their
                intent, and None stands alone.

        Returns:
            The documents with their tags, to be read as entities or as labelled sentences.
        """
        if not 0 <= min_confidence <= 1:
            raise KerasCRFError(f"The minimum confidence must be from 0 to 1, such as 0.9, not {min_confidence:g}.")
        tokens = documents.normalized or self._normalized(documents.tokens)
        matches = self._match_tokens(documents.tokens) if documents.matches is None else documents.matches
        numbers = documents.firsts.searchsorted(tokens.bounds[:-1], "right") - 1  # the text of each sentence
        if (document_of_text := document_numbers(ids, len(documents.texts))) is not None:
            numbers = document_of_text.take(numbers, mode="clip")  # an empty last sentence lies past the last text
        outputs = self._run(tokens, ["tags", "span_confidence"], numbers, matches, pins, with_intents=True)
        tags, span_confidence = outputs.by_token["tags"], outputs.by_token["span_confidence"]
        is_space = np.zeros(len(tags), bool)
        if "spaces" in self.metadata:
            is_space[:] = list(map(str.isspace, documents.tokens.words()))
        intents = None
        if self.intents:
            by_sentence = self._intents(outputs)
            last_sentences = tokens.bounds[:-1].searchsorted(documents.firsts[1:]) - 1  # never an empty one
            has_tokens = documents.firsts[1:] > documents.firsts[:-1]
            texts = zip(last_sentences.tolist(), has_tokens.tolist(), strict=True)
            intents = [by_sentence[last] if is_filled else None for last, is_filled in texts]
        is_from_rule = outputs.by_token.get(_IS_FROM_RULE, np.zeros(len(tags), bool))
        return Tagged(documents, self._labels, tags, span_confidence, min_confidence, is_space, is_from_rule, intents)

    def _load_model(self, path: Path, model_bytes: bytes, threads: int | None) -> None:
        self.path = path
        self.threads = threads or min(MAX_DEFAULT_THREADS, len(cores()))
        self._asked_threads = threads
        self._model_bytes = model_bytes  # for a pickle: by then the file may be gone, or hold another model
        self._session = Session(path, model_bytes)
        self.metadata = self._session.metadata
        self.labels: list[str] = self.metadata["labels"]
        self.scheme: str = self.metadata["scheme"]
        self.task: str = self.metadata["task"]
        self.intents: list[str] = self.metadata.get("intents", [])
        self._splitter = Splitter(self.metadata)
        self._normalizer = self._splitter.normalizer

    def _use_rules(self, rules: RuleSet | None) -> None:
        if rules and "states" not in self.metadata:
            raise self._export_again_error("take rules")
        self.rules = rules
        self._matcher = Matcher(rules, self.metadata) if rules else None
        self._pinner = Pinner(self.metadata, rules.distinct_types()) if rules else None
        self._labels = self._pinner.labels if self._pinner else LabelTable(self.labels, self.scheme)
        self._pickled = None

    def _facts(self, max_listed: int) -> dict[str, str]:
        """Describe the tagger in a few words by topic, with at most so many of its types and of its intents."""
        types = [kind for kind in dict.fromkeys(self._labels.types) if kind]
        facts = {"model": str(self.path), "task": self.task}
        facts["labels" if self.scheme == "plain" else "types"] = listed(types, max_listed)
        facts["intents"] = listed(self.intents, max_listed)
        facts["rules"] = f"{len(self.rules):,}" if self.rules else ""
        return {name: value for name, value in facts.items() if value}

    def _match_tokens(self, tokens: Tokens) -> Matches | None:
        return self._matcher.match_tokens(tokens) if self._matcher else None

    def _tag_one(self, sentence: Sequence[str], matches: Matches | None = None) -> list[str]:
        """Label one sentence, without the arrays that many would need."""
        words = self._normalizer.tokens(sentence)
        if self._pinner and matches:
            matched = self._pinner.matched_tokens(matches)
            found = run_sentence(self._session, ["tags"], words, self._pinner.pins(matched, len(words)))
            tags, _ = self._pinner.label(matched, found["tags"])
        else:
            tags = run_sentence(self._session, ["tags"], words)["tags"]
        return self._labels.names[tags].tolist()

    def _normalized(self, tokens: Tokens) -> Tokens:
        """Normalise a caller's own tokens, unless the graph's lookup of single characters is enough."""
        if not self._normalizer.needs_more_than_lookup(tokens.text):
            return tokens
        return Tokens.of(cut(self._normalizer.tokens(tokens.words()), tokens.bounds))

    def _run(
        self,
        tokens: Tokens,
        outputs: Sequence[str],
        documents: np.ndarray | None,
        matches: Matches | None,
        pins: np.ndarray | None = None,
        with_intents: bool = False,
    ) -> Outputs:
        """Run the model around the pins of any `matches`, and write their labels over its results."""
        if pins is not None and "states" not in self.metadata:
            raise self._export_again_error("take pins")
        if not (self._pinner and matches):
            return run_documents(self._session, outputs, tokens, self.threads, documents, pins, with_intents)
        matched = self._pinner.matched_tokens(matches)
        rule_pins = self._pinner.pins(matched, len(tokens.starts))
        pins = rule_pins if pins is None else np.where(rule_pins == FREE, pins, rule_pins)
        results = run_documents(self._session, outputs, tokens, self.threads, documents, pins, with_intents)
        found = results.by_token
        found["tags"], found[_IS_FROM_RULE] = self._pinner.label(matched, found["tags"])
        for name in found.keys() & {"confidence", "span_confidence"}:
            found[name][found[_IS_FROM_RULE]] = 1
        return results

    def _intents(self, outputs: Outputs) -> list[Intent | None]:
        """Name the intent of each sentence."""
        confidences = outputs.intent_confidences.astype(float).round(CONFIDENCE_DECIMALS)
        return [
            None if intent == NO_INTENT else {"label": self.intents[intent], "confidence": confidence}
            for intent, confidence in zip(outputs.intents.tolist(), confidences.tolist(), strict=True)
        ]

    def _by_label(self, marginals: np.ndarray) -> np.ndarray:
        """Sum the probabilities [tokens, states] of the states that share a label: [tokens, labels]."""
        state_labels = Tagset(self.scheme, tuple(self.metadata["states"])).state_labels
        has_label = np.array(state_labels)[:, None] == np.array(self.labels)
        return marginals.reshape(-1, len(state_labels)) @ has_label.astype(np.float32)

    def _export_again_error(self, lacking: str) -> KerasCRFError:
        return KerasCRFError(
            printable(f"{self.path} cannot {lacking}, since it is an older or a rewritten file. ")
            + "Run `kerascrf export` on its run folder."
        )


def load(path: str | PathLike[str], threads: int | None = None, rules: RuleSources | None = None) -> Tagger:
    """Load an exported tagger. This does not import TensorFlow.

    Args:
        path: a run folder, or an .onnx file.
        threads: how many batches one call runs at once. The default is one a core, up to 8.
        rules: names and regular expressions that are always found. One of these, or a list of any: the path of a TSV,
            CSV or JSON Lines file; a tuple such as `("Acme", "ORG")`; a record such as
            `{"label": "ORG", "regex": "A.me"}`; a dict from names to types; a DataFrame.

    Returns:
        The tagger.

    Raises:
        KerasCRFError: the file is missing or damaged, is somebody else's model, or has a newer format. Or a rule is
            malformed, or the file is too old to take rules.
    """
    given = expanded(path)
    file = given / "model.onnx" if given.is_dir() else given
    if not file.is_file():
        folder, advice = RunFolder(given), "Check the path."
        if folder.is_run:
            advice = "Run `kerascrf export` on the folder." if folder.best.exists() else "No epoch has ended there."
        raise KerasCRFError(printable(f"There is no model at {file}. {advice}"))
    if file.suffix in (".keras", ".pb"):
        raise KerasCRFError(printable(f"{file} is not the ONNX model. Name the run folder, or its model.onnx."))
    return Tagger(file, threads, rules)


def _unpickle(pickled: PickledTagger) -> Tagger:
    """Give this process's tagger for a pickle. Pickles name this function."""
    return load_once(_from_pickled, pickled)


def _from_pickled(pickled: PickledTagger) -> Tagger:
    tagger = Tagger.__new__(Tagger)
    tagger._load_model(Path(pickled.path), pickled.model, pickled.threads)
    tagger._use_rules(None if pickled.rules is None else RuleSet.from_bytes(pickled.rules))
    tagger._pickled = pickled
    return tagger
