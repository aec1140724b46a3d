"""`kerascrf.evaluate`: from a model and labelled data, in any of their forms, to a report."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from kerascrf._system.files import expanded, is_stream, refuse_overwriting
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import quote
from kerascrf.data import ReadOptions
from kerascrf.data.reading import Source
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.labelled_file import read_for, training_corpus
from kerascrf.evaluation.page import write_page
from kerascrf.evaluation.report import Report
from kerascrf.evaluation.report import evaluate as evaluate_corpus
from kerascrf.evaluation.robustness import robustness as robustness_scores
from kerascrf.evaluation.robustness import robustness_table
from kerascrf.inference import Tagger, load
from kerascrf.settings import READING_SETTINGS, Settings, nearest_name

_HTML_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class RobustnessReport(Report):
    """A report that also gives the F1 on the same text in lower case, wrapped and so on."""

    robustness: dict[str, float]  # by the name of the change

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"robustness": self.robustness}

    def text(self) -> str:
        return f"{super().text()}\n\n{robustness_table(self.robustness)}"


def evaluate(
    model: str | PathLike[str] | Tagger,
    data: Source,
    *,
    train: Source | None = None,
    robustness: bool = False,
    html: str | PathLike[str] | None = None,
    **options: Any,
) -> Report:
    """Score a model on labelled data, as `kerascrf evaluate` does. It needs no TensorFlow.

    Args:
        model: a run folder, an .onnx file, or the `Tagger` that `kerascrf.load` or `kerascrf.train` gave.
        data: a labelled file in any supported format and scheme, or the sentences themselves: (tokens, labels) pairs,
            dictionaries as a JSON file would hold them, spaCy's (text, annotations) pairs or Docs, a DataFrame or a
            Hugging Face dataset.
        train: the training data in any of those forms, for the recall on unseen entities. By default, the run's.
        robustness: also score the text in lower case, wrapped and so on, as the report's `robustness`.
        html: where to write a page that shows the mistakes: an .html file, or "-" for standard output.
        **options: how to read ambiguous data, such as `encoding="gbk"` or `label_column=2`.

    Returns:
        The report. `scores.f1`, `scores.precision` and `scores.recall` are from 0 to 1, `to_dict()` gives what
        `--json` prints, and `text()` the tables.

    Raises:
        KerasCRFError: if the model or the data cannot be read, or the data is labelled for another task.
    """
    read_options = _read_options(options)
    if not isinstance(model, str | PathLike | Tagger):
        raise KerasCRFError(f"The model must be a run folder, an .onnx file or a Tagger, not {quote(model)}.")
    model_path = model.path if isinstance(model, Tagger) else expanded(model)
    page = expanded(html) if html else None
    if page:
        _check_page(page, inputs=[model_path, data, train])

    tagger = model if isinstance(model, Tagger) else load(model_path)
    corpus = read_for(tagger.metadata, data, read_options)
    corpus.report()
    if train is None:
        training = training_corpus(_run_folder_of(model), tagger.metadata)
    else:
        training = read_for(tagger.metadata, train, read_options)

    report = evaluate_corpus(tagger, corpus, training)
    if page:
        write_page(report, str(model_path), page)
    if robustness:
        return RobustnessReport(**vars(report), robustness=robustness_scores(tagger, corpus))
    return report


def _read_options(options: dict[str, Any]) -> ReadOptions:
    """Validate the options for reading, as `kerascrf.train` does."""
    for name in options:
        if name not in READING_SETTINGS:
            nearest = nearest_name(name, [*READING_SETTINGS, "train", "robustness", "html"])
            raise KerasCRFError(f"There is no option {quote(name)}. Did you mean {nearest}?")
    return Settings(**options)


def _run_folder_of(model: str | PathLike[str] | Tagger) -> Path:
    """Give the run folder that a tagger was loaded from, or else the model's own path."""
    if not isinstance(model, Tagger):
        return expanded(model)
    folder = RunFolder(model.path.parent)
    return folder.path if folder.is_run else model.path


def _check_page(page: Path, inputs: list[Any]) -> None:
    """Refuse a page that cannot be written, or that would replace one of the inputs, before any work is done."""
    is_html_file = page.suffix.lower() in _HTML_SUFFIXES and not page.is_dir() and page.parent.is_dir()
    if not is_html_file and not is_stream(page):
        raise KerasCRFError("--html needs the name of an .html file, in a folder that exists, or -.")
    refuse_overwriting(page, [expanded(source) for source in inputs if isinstance(source, str | PathLike)])
