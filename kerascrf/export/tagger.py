"""Exporting a run's tagger as an ONNX file and a SavedModel."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kerascrf.export.artifacts import ONNX_FILE, write_artifacts
from kerascrf.export.onnx_file import serialise
from kerascrf.export.tagger_graphs import SIGNATURE, TaggerGraphs, artifact_metadata, serve
from kerascrf.inference import Tagger
from kerascrf.inference.batches import BATCH_TOKENS
from kerascrf.inference.metadata import SENTENCE_SEPARATOR
from kerascrf.layers.rows import SplitRows, to_sentences
from kerascrf.layers.tagger_layers import TaggerLayers
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.text.codepoints import pad
from kerascrf.text.passages import as_row

# The artifacts are checked on these edge cases, and on the first tokens of so many of the run's sentences.
EDGE_CASES = [[], ["a"], ["Ｚoë", "", "\0", "🙂", "北", "京", "3,141.59", "x" * 100]]
CHECKED_SENTENCES, CHECKED_TOKENS = 100, 40
CHECKED_DOCUMENT = 4  # sentences, each twice, make one more row where rows may hold several


def export_tagger(
    model: TaggerModel,
    folder: Path,
    sentences: Sequence[list[str]],
    quantized: bool = False,
    graphs: TaggerGraphs | None = None,
) -> None:
    """Write a tagger's artifacts, once they agree with the Keras model.

    Args:
        model: the tagger. Its layers are connected anew, so that a stored model gets all that artifacts have today.
        folder: gets model.onnx, and the next version under saved_model/.
        sentences: tokenised sentences, on a sample of which the artifacts are checked.
        quantized: write model.int8.onnx too. One that is there already is written again in any case.
        graphs: made ahead in the model's run. They are used if they fit.
    """
    parts, metadata = model.parts, artifact_metadata(model)
    stride = max(1, len(sentences) // CHECKED_SENTENCES)
    sample = EDGE_CASES + [tokens[:CHECKED_TOKENS] for tokens in sentences[::stride][:CHECKED_SENTENCES]]
    documents = [[tokens] for tokens in sample]
    if parts.reads_documents:
        documents.append([tokens[:CHECKED_TOKENS] for tokens in sentences[:CHECKED_DOCUMENT] if tokens] * 2 or [[]])
    example = pad([as_row(document, SENTENCE_SEPARATOR) for document in documents], parts.keys.max_chars)

    write_artifacts(
        model,
        partial(serve, parts),
        SIGNATURE,
        example,
        folder,
        metadata,
        quantized=quantized,
        graphs=graphs if graphs and graphs.fits(model) else TaggerGraphs(model),
        run_in_stages=partial(_run_in_stages, documents),
        states_of_tags=partial(_states_of_tags, parts, example),
    )


def as_tagger(model: TaggerModel, graphs: TaggerGraphs | None = None) -> Tagger:
    """Make the `Tagger` that exporting the model would give, for use within a run. It is not checked or kept.

    Args:
        model: the tagger.
        graphs: those of its run's final model, whose vocabulary may be larger. They are used if they fit.
    """
    if not graphs or not graphs.fits(model, smaller_tables=True):
        graphs = TaggerGraphs(model)
    with TemporaryDirectory() as folder:
        path = Path(folder, ONNX_FILE)
        path.write_bytes(serialise(graphs.to_onnx(model)))
        return Tagger(path)


def _states_of_tags(parts: TaggerLayers, inputs: dict[str, np.ndarray], tags: np.ndarray) -> np.ndarray:
    """Flag the states that an artifact's `tags` for `inputs` may stand for: bool [sentences, width, states]."""
    if parts.reads_documents:
        sentences = SplitRows()(inputs["tokens"], inputs["lengths"])
        tags = to_sentences(tags, sentences["places"], sentences["mask"]).numpy()
    tagset = parts.head.tagset
    return np.array(tagset.labels)[tags][..., None] == np.array(tagset.state_labels)


def _run_in_stages(documents: list[list[list[str]]], path: Path) -> dict[str, np.ndarray]:
    """Tag documents with an ONNX file as `Tagger` runs it, and return the graph's outputs, a document a row."""
    tagger = Tagger(path)
    rows = [as_row(document, SENTENCE_SEPARATOR) for document in documents]
    repeated = documents * (1 + BATCH_TOKENS // sum(map(len, rows)))  # so that each word's features are computed once
    sentences = [tokens for document in repeated for tokens in document]
    predictions = iter(tagger.predict(sentences, [number for number, each in enumerate(repeated) for _ in each]))

    shape = len(rows), max(map(len, rows))
    tags, confidence, span_confidence = np.zeros(shape, int), np.zeros(shape), np.zeros(shape)
    for number, (document, row) in enumerate(zip(documents, rows, strict=True)):
        found = list(islice(predictions, len(document)))
        tags[number, : len(row)] = as_row([list(map(tagger.labels.index, each.labels)) for each in found], 0)
        confidence[number, : len(row)] = as_row([each.confidence for each in found], 0)
        span_confidence[number, : len(row)] = as_row([each.span_confidence for each in found], 0)
    return {"tags": tags, "confidence": confidence, "span_confidence": span_confidence}
