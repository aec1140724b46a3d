"""The task of fine-tuning. The rate falls to 0, so the last weights are the ones kept, and dev decides nothing."""

import logging
import time
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch

from kerascrf._system import stopping
from kerascrf._system.files import digest
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.scores import score
from kerascrf.teacher.folder import TeacherFolder
from kerascrf.teacher.worker import pretrained, recipe
from kerascrf.teacher.worker.bars import Bars
from kerascrf.teacher.worker.checkpoint import Checkpoint
from kerascrf.teacher.worker.network import Teacher

log = logging.getLogger(__name__)
Pairs = list[tuple[list[str], list[str]]]

GLIMPSE = 2000  # tokens of dev that are scored for the progress bar
GLIMPSE_STEPS = 200


def run(
    bars: Bars,
    name: str,
    folder: str,
    tagset: dict[str, Any],
    seed: int,
    epochs: int | None,
    train: Pairs,
    dev: Pairs,
    checkpoint_seconds: float,
) -> None:
    torch.manual_seed(seed)
    teacher = Teacher(pretrained.load(name, bars), Tagset.from_dict(tagset))
    model = teacher.model
    text, allowed = teacher.split([tokens for tokens, _ in train]), teacher.tagset.allowed([x for _, x in train])
    epochs = epochs or recipe.default_epochs(len(text.ids))
    steps = recipe.plan(text, model.width, epochs, seed)
    fixed = recipe.freeze(model.encoder)
    optimiser = recipe.adam(model.encoder, teacher.head)
    job = digest([model.path.resolve().name, tagset, train, steps, seed, [x["peak"] for x in optimiser.param_groups]])
    checkpoint = Checkpoint(TeacherFolder(Path(folder)).unfinished / "checkpoint.safetensors", optimiser, job)
    resumed = checkpoint.restore()
    if resumed:
        log.info("The teacher goes on from step %d of %d.", resumed, len(steps))
    elif checkpoint.path.exists():
        log.warning("The teacher starts anew: its checkpoint is damaged, or is of other data or settings.")
    checkpoint.path.parent.mkdir(parents=True, exist_ok=True)

    remark, saved = "", time.monotonic()
    with stopping.held() as stop:
        bars.begin(f"Fine-tuning the teacher, {epochs} epoch{'s' * (epochs > 1)}", len(steps), "step", resumed)
        for step in range(resumed, len(steps)):
            torch.manual_seed((seed << 32 | step) % 2**63)  # so that a resumed run drops out the same units
            model.encoder.train()
            for module in fixed:
                module.eval()
            recipe.set_rates(optimiser, step, len(steps))
            _descend(teacher.loss(text, steps[step], allowed) / recipe.STEP, checkpoint.weights, optimiser)
            done = step + 1
            if (asked := stop.is_set()) or time.monotonic() - saved >= checkpoint_seconds:
                checkpoint.save(done)
                saved = time.monotonic()
            if asked:
                bars.close()
                log.info("The teacher is saved at step %d of %d.", done, len(steps))
                return
            if done % GLIMPSE_STEPS == 0 or done == len(steps):
                remark = _glimpse(teacher, dev)
            bars.progress(done, remark)
        teacher.save(Path(folder), model=name, epochs=epochs, steps=len(steps), seed=seed, resumed_from_step=resumed)


def _descend(loss: torch.Tensor, weights: list[Any], optimiser: Any) -> None:
    loss.backward()
    if not torch.nn.utils.clip_grad_norm_(weights, recipe.CLIP).isfinite():
        raise KerasCRFError("The teacher's gradients are no longer finite. Try another seed, or another model.")
    optimiser.step()
    optimiser.zero_grad()


def _glimpse(teacher: Teacher, dev: Pairs) -> str:
    ends = accumulate(len(tokens) for tokens, _ in dev)
    sample = [pair for pair, end in zip(dev, ends, strict=True) if end <= GLIMPSE]
    if not sample:
        return ""
    text = teacher.split([tokens for tokens, _ in sample])
    found = teacher.tagset.decode(teacher.label(text)[1], (len(tokens) for tokens, _ in sample))
    return f"F1 {100 * score([x for _, x in sample], found, teacher.tagset.scheme).f1:.1f} on a sample of dev"
