"""Exporting a run again, and its smaller copy."""

import logging
from pathlib import Path

from kerascrf.data import read
from kerascrf.errors import KerasCRFError
from kerascrf.inference import load
from kerascrf.job.results import score_tagger
from kerascrf.job.splits import DEMO, read_splits
from kerascrf.quiet import libraries_to
from kerascrf.run_folder import RunFolder
from kerascrf.settings import gather_settings
from kerascrf.terminal import printable

log = logging.getLogger(__name__)


def export(path: Path, quantized: bool = False) -> None:
    """Export a run folder's model. Of a run that was killed, that is its last checkpoint."""
    folder = RunFolder.open(path)
    with libraries_to(folder.library_log):
        from kerascrf.export.quantize import quantize
        from kerascrf.export.tagger import export_tagger
        from kerascrf.model.storage import disk_errors, load_model

        with disk_errors():
            export_tagger(load_model(folder.best), folder.path, [s.tokens for s in read(DEMO / "dev.txt").sentences])
    whole, small = folder.path / "model.onnx", folder.path / "model.int8.onnx"
    print(printable(f"Exported {whole} and {folder.path / 'saved_model'}"))
    if not quantized:
        return
    quantize(whole, small)
    before, after = whole.stat().st_size, small.stat().st_size
    print(printable(f"Exported {small}: {after / 1e6:.2f} MB, {after / before:.0%} of {before / 1e6:.2f} MB"))
    try:
        dev = read_splits(gather_settings(folder.config, {}), {}).scored["dev"]
    except KerasCRFError as error:
        log.warning("The change in dev F1 is unknown, since the run's data cannot be read: %s", error)
        return
    exact, rounded = (100 * score_tagger(load(file), dev).f1 for file in (whole, small))
    print(f"Dev F1 goes from {exact:.2f} to {rounded:.2f} ({rounded - exact:+.2f})")
