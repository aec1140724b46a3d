"""From a plan to the artifacts: training, in this process or in workers' own, and then the export."""

import logging
from pathlib import Path
from typing import TextIO

from kerascrf import children
from kerascrf.cluster import Member, cores, local_members
from kerascrf.errors import KerasCRFError
from kerascrf.plan import Outcome, Plan
from kerascrf.run_folder import RunFolder

log = logging.getLogger(__name__)
_WORK = "kerascrf.training.worker:work"


def fit(plan: Plan, folder: RunFolder | None, member: Member | None, noise: Path | None, terminal: TextIO) -> Outcome:
    """A strategy must be made before any operator has run, and a cluster's process cannot leave it: hence children."""
    workers, every = plan.settings.workers, cores()
    if workers > 1:
        environment = {"CUDA_VISIBLE_DEVICES": "", "no_grpc_proxy": "127.0.0.1"}
        calls = [
            children.Call(
                f"Worker {local.rank}",
                _WORK,
                {"plan": plan, "folder": None if local.rank else folder, "member": local},
                environment,
                every[local.rank * (len(every) // workers) :][: len(every) // workers],
            )
            for local in local_members(workers)
        ]
    elif member or plan.settings.strategy == "mirrored":
        calls = [children.Call("The worker", _WORK, {"plan": plan, "folder": folder, "member": member})]
    else:
        from kerascrf.training.worker import work

        return work(plan, folder, None, terminal)
    outcome: Outcome = children.run(calls, noise, terminal)
    return outcome


def finish(plan: Plan, outcome: Outcome, folder: RunFolder) -> None:
    """Calibrate the best epoch's model, and export it."""
    if not outcome.figures["best_epoch"]:
        raise KerasCRFError(f"{outcome.failure} No epoch had ended, so there is no model.")
    log.info("Exporting epoch %d.", outcome.figures["best_epoch"])
    from kerascrf.export.tagger import export_tagger
    from kerascrf.model.storage import disk_errors, load_model, save_model
    from kerascrf.training.calibration import calibrate

    with disk_errors():
        model = load_model(folder.best_so_far)
        calibrate(model, plan.dev.sentences)
        save_model(model, folder.keras)
        try:
            export_tagger(model, folder.path, [sentence.tokens for sentence in plan.dev.sentences])
        except KerasCRFError as error:
            raise KerasCRFError(
                f"{outcome.failure} {error} The best epoch is kept as {folder.keras}.".strip()
            ) from None
