"""From a plan to the artifacts: training, in this process or in a child, and then the export."""

import logging
from pathlib import Path
from typing import TextIO

from kerascrf._system import children
from kerascrf._system.run_folder import RunFolder
from kerascrf.errors import KerasCRFError
from kerascrf.training.host import keras_defaults
from kerascrf.training.plan import Outcome, Plan
from kerascrf.training.rendezvous import Rendezvous

log = logging.getLogger(__name__)
_WORK = "kerascrf.training.worker:work"


def fit(
    plan: Plan, folder: RunFolder | None, cluster: Rendezvous | None, noise: Path | None, terminal: TextIO
) -> Outcome:
    """Train, in this process on the default strategy, and in a child process on any other.

    A strategy must be made before any operator has run, and a cluster's process cannot leave it again.
    """
    settings = plan.settings
    if not cluster and settings.workers == 1 and settings.strategy != "mirrored":
        from kerascrf.training.worker import work

        return work(plan, folder, None, terminal)
    if cluster:
        cluster.wait_for_all()
    arguments = {"plan": plan, "folder": folder, "member": cluster.member if cluster else None}
    environment = {"CUDA_VISIBLE_DEVICES": ""} if settings.workers > 1 else {}
    outcome: Outcome = children.run([children.Call("The worker", _WORK, arguments, environment)], noise, terminal)
    return outcome


def finish(plan: Plan, outcome: Outcome, folder: RunFolder) -> None:
    """Calibrate the best epoch's model, and export it."""
    if not outcome.figures["best_epoch"]:
        raise KerasCRFError(f"{outcome.failure} No epoch had ended, so there is no model.")
    log.info("Exporting epoch %d.", outcome.figures["best_epoch"])
    from kerascrf.export.tagger import export_tagger
    from kerascrf.model.storage import disk_errors, load_model, save_model
    from kerascrf.training.calibration import calibrate

    with keras_defaults(), disk_errors():
        model = load_model(folder.best_so_far)
        calibrate(model, plan.dev.sentences)
        save_model(model, folder.keras)
        try:
            export_tagger(model, folder.path, [sentence.tokens for sentence in plan.dev.sentences])
        except KerasCRFError as error:
            raise KerasCRFError(
                f"{outcome.failure} {error} The best epoch is kept as {folder.keras}.".strip()
            ) from None
