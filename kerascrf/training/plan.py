"""The values that pass between the parts of a run: from preparing, to the training loop, to the results."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from kerascrf._system.run_folder import RunFolder
from kerascrf.data import Corpus
from kerascrf.data.seen import SeenSentences
from kerascrf.data.tagset import Tagset
from kerascrf.evaluation.reference import Reference
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import Examples
from kerascrf.text.resplitting import as_tagged
from kerascrf.text.vectors import Vectors
from kerascrf.training.splits import CorpusSummary
from kerascrf.training.unlabeled import UnlabeledText

if TYPE_CHECKING:  # its module needs this one
    from kerascrf.training.old_types import OldScore


@dataclass(frozen=True)
class DevSet:
    """The sentences on which a model is scored while it trains, and calibrated afterwards.

    Attributes:
        given: as the file has them.
        corpus: what the model is calibrated on, in the sentences and tokens that it reads.
        reference: scores the model's labels for those sentences against the given ones.
    """

    given: Corpus
    corpus: Corpus
    reference: Reference

    @classmethod
    def of(cls, given: Corpus, metadata: dict[str, Any]) -> Self:
        """Prepare labelled sentences for the model that has this metadata."""
        return cls(given, as_tagged(given, metadata), Reference(given, metadata))


@dataclass(frozen=True)
class Trial:
    """The data of a model that is trained only to be scored: a part of the training sentences, and the rest."""

    examples: Examples
    dev: DevSet


@dataclass(frozen=True)
class Plan:
    """All that the training loop needs. It is compact and can be pickled, for a worker in a child process.

    Attributes:
        settings: with a value for each one that depends on the corpus.
        examples: the training sentences and their tags, as arrays.
        dev: None for a refit, which trains on every sentence, and takes its calibration from the trials.
        tagset: the CRF's states, and the transitions that are allowed.
        metadata: what the artifacts tell their clients, such as the labels and the rules for raw text.
        inputs: a digest of each input by its name, by which other workers and a resumed run know theirs are the same.
        vectors: the pretrained vectors, if there are any.
        trials: one before a refit, or one for each fold.
    """

    settings: Settings
    examples: Examples
    dev: DevSet | None
    tagset: Tagset
    metadata: dict[str, Any]
    inputs: dict[str, str]
    vectors: Vectors | None = None
    trials: tuple[Trial, ...] = ()

    def stages(self) -> list[Self]:
        """List the plans that are trained in turn: one for each trial, and then this one."""
        settings = self.settings
        if settings.folds:  # the score of a fold that had chosen its own epoch would be too high
            settings = replace(settings, keep_best_epoch=False, patience=0)
        trials = [replace(self, settings=settings, examples=x.examples, dev=x.dev, trials=()) for x in self.trials]
        return [*trials, self]

    @property
    def dev_stage(self) -> int:
        """The index of the stage that is scored on the run's dev sentences. A run that fails keeps its model."""
        return len(self.trials) if self.dev else 0

    def stage_name(self, stage: int) -> str:
        """Name a stage for the progress lines and for TensorBoard. A run's only stage has the name ""."""
        if stage < len(self.trials):
            return f"fold-{stage + 1}" if self.settings.folds else "trial"
        return "final" if self.trials else ""

    def network_file(self, folder: RunFolder, stage: int) -> Path:
        """Name the file that takes a stage's trained network, which is not yet calibrated."""
        if stage == self.dev_stage:
            return folder.best_so_far
        return folder.best_so_far.with_stem(self.stage_name(stage))


@dataclass(frozen=True)
class PreparedRun:
    """A run's accepted input: the plan, and what the steps before and after training need.

    Attributes:
        plan: as yet without vectors or a teacher's targets.
        scored: the dev corpus, and the test corpus if there is one, by split.
        summaries: the size and the labels of each split.
        in_memory: the splits that were given in Python, which the run folder is to store.
        training: the training corpus, only if there is a teacher: it takes ten times the memory of the examples.
        unlabeled: further sentences for a teacher, or the model itself, to label.
        seen: fingerprints of the sentences of the model that is scored on dev.
        finally_seen: those of the exported model, which differ after a refit.
        overlaps: how many sentences of each scored split are also in the training data.
        old_score: of a warm start, what its new model is compared with.
    """

    plan: Plan
    scored: dict[str, Corpus]
    summaries: dict[str, CorpusSummary]
    in_memory: dict[str, Corpus]
    training: Corpus | None
    unlabeled: UnlabeledText
    seen: SeenSentences
    finally_seen: SeenSentences
    overlaps: dict[str, int]
    old_score: "OldScore | None"


@dataclass(frozen=True)
class Outcome:
    """What the training loop gives back.

    Attributes:
        figures: the best epoch, the speed and the like, for metrics.json.
        failure: why training ended too soon, or "" if it did not.
        entity_bonuses: for each trial, the entity bonus that its held-out sentences have chosen.
    """

    figures: dict[str, Any]
    failure: str
    entity_bonuses: list[float] = field(default_factory=list)
