"""Scoring a run's trials, each on the sentences that it held out, and pooling their scores and calibrations."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import table
from kerascrf.evaluation.scores import MAIN_SCORE, aligned
from kerascrf.evaluation.tagged_corpus import TaggedCorpus, TaggerScores, tag_corpus
from kerascrf.export.tagger import as_tagger
from kerascrf.export.tagger_graphs import TaggerGraphs
from kerascrf.model.storage import load_model
from kerascrf.training.finishing import Calibration, finish
from kerascrf.training.plan import Plan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrialResults:
    """What the trials of a run have found.

    Attributes:
        pooled: the scores over all their held-out sentences.
        each: the scores of each trial.
        calibration: the mean of theirs.
    """

    pooled: TaggerScores
    each: list[TaggerScores]
    calibration: Calibration

    def figures(self, plan: Plan) -> dict[str, Any]:
        """Give what metrics.json says of the trials, beside any `dev` scores that are theirs."""
        figures: dict[str, Any] = {"refit": not plan.dev}
        if plan.settings.folds:
            figures["cross_validation"] = self.pooled.to_dict() | {"folds": [each.to_dict() for each in self.each]}
        return figures

    def describe(self, plan: Plan) -> str:
        """Say whose the dev scores are, or give the folds' scores if a dev file has its own."""
        if not plan.settings.folds:
            return (
                "The dev scores are of a trial that had not seen those sentences. "
                "The exported model has learnt from them too."
            )
        task = plan.metadata["task"]
        rows = [[plan.stage_name(number), aligned(each.estimate())] for number, each in enumerate(self.each)]
        rows.append(["cross-validated", aligned(self.pooled.estimate())])
        if plan.dev:
            rows += [[name, aligned(value)] for name, value in self.pooled.further_estimates(task).items()]
            remark = f"By type:\n{self.pooled.table()}"
        else:
            remark = "The dev scores are those of all folds together. The exported model has learnt from every fold."
        return f"{table([['', MAIN_SCORE[task]], *rows])}\n{remark}"


def score_trials(
    plan: Plan, entity_bonuses: Sequence[float], folder: RunFolder, graphs: TaggerGraphs | None = None
) -> TrialResults:
    """Finish each trial's network as the exported one is finished, and tag its held-out sentences as `evaluate` would.

    A fold is scored with the calibration of the other folds, so that its own labels have no say in its tags.

    Args:
        plan: the whole run's.
        entity_bonuses: the one that the training loop has given each trial.
        folder: holds the trials' networks.
        graphs: those of the final model's artifacts, which serve the trials too.
    """
    log.info("Scoring the held-out sentences.")
    finished = [
        finish(load_model(plan.network_file(folder, number)), stage, bonus)
        for number, (stage, bonus) in enumerate(zip(plan.stages()[:-1], entity_bonuses, strict=True))
    ]
    calibrations = [each.calibration for each in finished]
    tagged = []
    for number, trial in enumerate(plan.trials):
        others = calibrations[:number] + calibrations[number + 1 :]
        model = finished[number].adjusted(Calibration.mean(others) if others else None)
        tagged.append(tag_corpus(as_tagger(model, graphs), trial.dev.given, lone_sentences=True))
    return TrialResults(_pooled(tagged).scores(), [each.scores() for each in tagged], Calibration.mean(calibrations))


def _pooled(parts: Sequence[TaggedCorpus]) -> TaggedCorpus:
    """Join tagged corpora end to end."""
    intents = lone_labels = None
    if any(part.intents for part in parts):
        intents = list(chain.from_iterable(part.intents or [""] * len(part.labels) for part in parts))
    if any(part.lone_labels for part in parts):
        lone_labels = list(chain.from_iterable(part.lone_labels or part.labels for part in parts))
    sentences = [sentence for part in parts for sentence in part.corpus.sentences]
    return TaggedCorpus(
        corpus=replace(parts[0].corpus, sentences=sentences),
        labels=list(chain.from_iterable(part.labels for part in parts)),
        confidences=list(chain.from_iterable(part.confidences for part in parts)),
        intents=intents,
        lone_labels=lone_labels,
    )
