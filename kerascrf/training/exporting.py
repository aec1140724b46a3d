"""`kerascrf export`: writing a run's artifacts again, and a quantised copy of its ONNX file."""

import logging
from dataclasses import replace
from pathlib import Path

from kerascrf._system.installed import require_training_libraries
from kerascrf._system.lean_import import import_tensorflow
from kerascrf._system.quiet import libraries_to
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable, show
from kerascrf.data import Corpus, read
from kerascrf.data.seen import SeenSentences
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.comparison import compare_tagged
from kerascrf.evaluation.scores import percent
from kerascrf.evaluation.tagged_corpus import tag_corpus
from kerascrf.inference import load
from kerascrf.settings import stored_settings
from kerascrf.text.resplitting import as_tagged
from kerascrf.training.splits import DEMO, read_splits

log = logging.getLogger(__name__)


def export(path: Path, quantized: bool = False) -> None:
    """Export a run folder's model. Of a run that was killed, that is its best epoch so far, calibrated here.

    Args:
        path: the run folder, which takes the artifacts.
        quantized: also write model.int8.onnx.
    """
    require_training_libraries("Exporting")
    folder = RunFolder.open(path)
    source = folder.best
    calibrated = source == folder.keras
    dev = _read_dev(folder, calibrated)
    with libraries_to(folder.library_log):
        import_tensorflow()
        from kerascrf.export.artifacts import ONNX_FILE, QUANTIZED_FILE
        from kerascrf.export.tagger import export_tagger
        from kerascrf.model.storage import disk_errors, load_model
        from kerascrf.training.calibration import calibrate, calibrate_intents

        with disk_errors():
            model = load_model(source)
            checked = as_tagged(dev or read(DEMO / "dev.txt"), model.get_layer("crf").metadata)
            if dev and not calibrated:
                calibrate(model, checked.sentences)
                if model.intent_head:
                    calibrate_intents(model, checked.sentences)
            export_tagger(model, folder.path, [sentence.tokens for sentence in checked.sentences], quantized)
    show(printable(f"Exported {folder.path / ONNX_FILE} and {folder.path / 'saved_model'}"))
    if (folder.path / QUANTIZED_FILE).exists():
        _report_quantized(folder, folder.path / ONNX_FILE, folder.path / QUANTIZED_FILE, dev)


def _report_quantized(folder: RunFolder, original: Path, quantized: Path, dev: Corpus | None) -> None:
    """Print what quantising has saved in size, and what it has cost in dev F1."""
    before, after = original.stat().st_size, quantized.stat().st_size
    show(printable(f"Exported {quantized}: {after / 1e6:.2f} MB, {after / before:.0%} of {before / 1e6:.2f} MB"))
    if dev:
        change = compare_tagged(tag_corpus(load(original), dev), tag_corpus(load(quantized), dev))
        is_learnt = folder.seen_sentences.exists() and SeenSentences.load(folder.seen_sentences).trained_on(dev).all()
        name = "F1 on sentences that the model has learnt from" if is_learnt else "Dev F1"
        show(f"{name} goes from {percent(change.a.f1)} to {percent(change.b.f1)}: {change.overall}")


def _read_dev(folder: RunFolder, calibrated: bool) -> Corpus | None:
    """Read the run's dev sentences, or else warn of what the export lacks without them."""
    try:
        seen = SeenSentences.load(folder.seen_sentences) if folder.seen_sentences.exists() else None
        settings = stored_settings(folder.config)
        if settings.folds and seen and not calibrated:  # the model is the first fold's, which the record holds out
            settings = replace(settings, folds=0)
        return read_splits(settings, {}, seen).scored["dev"]
    except (KerasCRFError, OSError) as error:
        lacking = "dev F1 is unknown" if calibrated else "the confidences are not calibrated"
        log.warning(
            "The run's data cannot be read: %s\nSo the export is checked on the demo corpus, and %s. If the data has "
            "moved, mend its paths in %s and export again.",
            error,
            lacking,
            printable(str(folder.config)),
        )
        return None
