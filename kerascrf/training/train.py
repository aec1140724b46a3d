"""A whole run, in order: gather the settings, prepare the input, train, export, and score the exported model.

`preparing.py` has the reading of the input, and `loop.py` the training itself. TensorFlow is imported only once the
input has been accepted, so that a mistake is reported at once.
"""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

from kerascrf import teacher
from kerascrf._system import children
from kerascrf._system.files import expanded, write_text
from kerascrf._system.installed import require_training_libraries
from kerascrf._system.lean_import import import_tensorflow
from kerascrf._system.quiet import libraries_to, messages_to
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import argument, printable, show
from kerascrf.data.reading import Source
from kerascrf.data.writing import store
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.report import score_tagger
from kerascrf.evaluation.scores import Scores
from kerascrf.inference import Tagger, load
from kerascrf.settings import DEVICE_SETTINGS, SPLITS, Settings, gather_settings
from kerascrf.training.checkpoints import remove_checkpoints
from kerascrf.training.cluster import find_member
from kerascrf.training.host import host_preserved, keras_defaults
from kerascrf.training.plan import Outcome, Plan, PreparedRun
from kerascrf.training.preparing import prepare, with_vectors
from kerascrf.training.rendezvous import Rendezvous, rendezvous, reporting_refusal
from kerascrf.training.results import print_results, write_results
from kerascrf.training.resuming import check_unchanged, record_digests, settings_to_resume
from kerascrf.training.self_training import self_train
from kerascrf.training.teaching import derive_vectors, teach

if TYPE_CHECKING:  # they import TensorFlow
    from kerascrf.export.tagger_graphs import TaggerGraphs
    from kerascrf.training.trials import TrialResults

log = logging.getLogger(__name__)


def train(
    train: Source | Sequence[str | PathLike[str]] | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    *,
    out: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    resume: bool = False,
    **settings: Any,
) -> Tagger:
    """Train and export a tagger, print its scores, and return it.

    Each of `train`, `dev` and `test` is a labelled file in any supported format, or the sentences themselves:

    - (tokens, labels) pairs, such as `[(["Ada", "left"], ["B-PER", "O"])]`;
    - dictionaries as a JSON file would hold them, with tokens and labels, or with a text and its spans;
    - spaCy's (text, annotations) pairs, or its Docs;
    - a pandas DataFrame, or one split of a Hugging Face dataset.

    Sentences that are given so are stored in the run folder, so that its config.toml repeats the run.

    The caller's random generators, and its settings of Keras and TensorFlow, are left as they were and play no part.
    In a cluster only the chief has a model, so the other workers end with `SystemExit(0)`.

    Args:
        train: the training data, which may also be a list of files. By default, the demo corpus.
        dev: the data that scores each epoch. By default a tenth of `train` is held out, and if the corpus is small,
            the model is then trained again on all of it.
        test: data to score the exported model on.
        out: the run folder, new or empty. By default a fresh one under runs/.
        config: a TOML file of settings, such as an earlier run's config.toml.
        resume: go on with the run in `out`, if there is one.
        **settings: any of `kerascrf.settings.Settings`, such as `epochs=10`. They override `config`.

    Returns:
        The exported model, as `kerascrf.load(out)` would give it.

    Raises:
        KerasCRFError: if the input is refused, the folder cannot be written, or training diverges.
    """
    require_training_libraries("Training")
    given = dict(settings)
    in_memory: dict[str, Source] = {}
    for split, source in zip(SPLITS, (train, dev, test), strict=True):
        if source is None:
            continue
        if _is_paths(source):
            given[split] = source
        else:
            given[split] = f"{split}.jsonl"  # as which the run folder will store them
            in_memory[split] = source

    folder = RunFolder(expanded(out)) if out else None
    if resume and not folder:
        raise KerasCRFError("resume needs the folder of the run. Name it with --out.")
    with messages_to(sys.stderr), reporting_refusal(given.get("strategy", "auto")):
        chosen = settings_to_resume(folder, config, given) if resume and folder else gather_settings(config, given)
        member = find_member(chosen.strategy, chosen.workers)
    resumed = folder if resume and folder and folder.is_run else None
    finished = resumed if resumed and resumed.metrics.exists() else None

    with host_preserved(), messages_to(sys.stderr), rendezvous(member) as cluster:
        if cluster and (chosen.teacher or chosen.unlabeled):
            raise KerasCRFError(
                "A teacher trains on one machine, and so does self-training. "
                "Leave the cluster out; --workers can share the student."
            )
        if cluster and not cluster.member.is_chief:
            _assist_chief(chosen, in_memory, cluster, is_finished=bool(finished))
        if finished:
            if config or given.keys() - set(DEVICE_SETTINGS):
                check_unchanged(finished, prepare(chosen, in_memory).plan)
            log.info("The run in %s is finished already.", printable(str(finished.path)))
            _raise_if_diverged(finished)
            return load(finished.path)
        if folder and not resumed and not folder.is_free:
            raise folder.in_use_error()
        run = prepare(chosen, in_memory, given.keys())
        return _run(run, folder.path if folder else None, resumed, cluster)


def _is_paths(source: object) -> bool:
    """Tell a path, or a list of paths, from sentences that are given in memory."""
    if isinstance(source, list | tuple) and source:
        return all(isinstance(item, str | PathLike) for item in source)
    return isinstance(source, str | PathLike)


def _run(run: PreparedRun, out: Path | None, resumed: RunFolder | None, cluster: Rendezvous | None) -> Tagger:
    """Take a prepared run to its exported and scored model, as the only worker or as a cluster's chief.

    Args:
        run: the accepted input.
        out: where the user wants the run folder, if anywhere.
        resumed: that folder, if the run has begun there already.
        cluster: the other workers, if there are any.
    """
    settings = run.plan.settings

    # The last checks of the input. Up to here, a refusal leaves nothing on disk.
    has_own_teacher = resumed and resumed.teacher.exists()
    if settings.teacher and not has_own_teacher:
        teacher.check(settings.teacher, run.plan.tagset)
    plan = with_vectors(run.plan, settings.vectors)

    with _advice_on_failure(RunFolder(out) if out else None):
        folder = resumed or RunFolder.create(out)
    with _advice_on_failure(folder), folder.locked(), libraries_to(folder.library_log) as terminal:
        check_unchanged(folder, plan)
        plan = _record_input(run, plan, folder)

        teacher_scores: dict[str, Scores] = {}
        if settings.teacher:
            plan, teacher_scores = teach(plan, run, folder, terminal)
            if not settings.vectors and not settings.init_from:
                plan = with_vectors(plan, [derive_vectors(plan, folder, terminal)])
        elif settings.self_trains:
            fit_within = partial(fit, cluster=None, log_file=folder.library_log, terminal=terminal)
            plan = self_train(plan, run.unlabeled, folder, fit_within)

        log.info("Watch it with: tensorboard --logdir %s", argument(folder.logs))
        outcome, trials = _fit_and_export(plan, run, folder, cluster, terminal)

        return _report(plan, outcome, run, folder, trials, teacher_scores)


def _assist_chief(
    settings: Settings, in_memory: Mapping[str, Source], cluster: Rendezvous, is_finished: bool
) -> NoReturn:
    """Train as one of a cluster's other workers, which write no files, and then end the process."""
    if not is_finished:
        plan = with_vectors(prepare(settings, in_memory).plan, settings.vectors)
        outcome = fit(plan, None, cluster, None, sys.stderr)
        if outcome.failure:
            raise KerasCRFError(outcome.failure)
    log.info("Training has ended. The chief has the model.")
    sys.exit(0)


def _record_input(run: PreparedRun, plan: Plan, folder: RunFolder) -> Plan:
    """Write what is needed to resume or repeat the run from anywhere, and give the plan with the paths as written."""

    def absolute(path: Path) -> Path:
        return expanded(path).parent.resolve() / path.name  # a link keeps its name, whose suffix may tell the format

    stored: dict[str, Any] = {}
    for split, corpus in run.in_memory.items():
        stored[split] = folder.path / f"{split}.jsonl"
        store(corpus, stored[split], plan.settings.unknown_label)
    settings = replace(plan.settings, **stored).with_paths(absolute)
    record_digests(folder, plan.inputs)
    if not folder.keras.exists():  # whose own record is there already
        run.seen.save(folder.seen_sentences)
    write_text(folder.config, settings.to_toml(folder.path))
    return replace(plan, settings=settings)


def _fit_and_export(
    plan: Plan, run: PreparedRun, folder: RunFolder, cluster: Rendezvous | None, terminal: TextIO
) -> tuple[Outcome, "TrialResults | None"]:
    """Train and export. If this process trains, it meanwhile makes the graphs of the artifacts."""
    if not _trains_here(plan.settings, cluster):
        outcome = fit(plan, folder, cluster, folder.library_log, terminal)
        return outcome, _export(plan, outcome, run, folder, None)

    import_tensorflow()
    from kerascrf.training.head_start import head_start
    from kerascrf.training.worker import work

    with head_start(plan) as ahead:
        outcome = work(plan, folder, None, terminal, ahead.begin)
        return outcome, _export(plan, outcome, run, folder, ahead.graphs)


def _trains_here(settings: Settings, cluster: Rendezvous | None) -> bool:
    """Tell whether the training loop can run in this process, which takes the default strategy.

    Any other must be made before any operator has run, and a cluster's process cannot leave it again.
    """
    return not cluster and settings.workers == 1 and settings.strategy != "mirrored"


def fit(
    plan: Plan, folder: RunFolder | None, cluster: Rendezvous | None, log_file: Path | None, terminal: TextIO
) -> Outcome:
    """Run the training loop: in this process on the default strategy, and in a child process on any other.

    Args:
        plan: what to train, and on what.
        folder: takes the checkpoints and the best model. Only the chief has one.
        cluster: the other workers, if there are any.
        log_file: takes what a child's libraries print.
        terminal: takes the progress bar.

    Returns:
        The figures of the training, and why it ended too soon if it did.
    """
    settings = plan.settings
    if _trains_here(settings, cluster):
        import_tensorflow()
        from kerascrf.training.worker import work

        return work(plan, folder, None, terminal)

    if cluster:
        cluster.wait_for_all()
    arguments = {"plan": plan, "folder": folder, "member": cluster.member if cluster else None}
    environment = {"CUDA_VISIBLE_DEVICES": ""} if settings.workers > 1 else {}  # local workers are CPU devices
    call = children.Call("The worker", "kerascrf.training.worker:work", arguments, environment)
    outcome: Outcome = children.run(call, log_file, terminal)
    return outcome


def _export(
    plan: Plan, outcome: Outcome, run: PreparedRun, folder: RunFolder, graphs: "TaggerGraphs | None"
) -> "TrialResults | None":
    """Score any trials, finish the trained model, and write model.keras, model.onnx and saved_model/.

    Of a run that has diverged, the model is that of the stage which is scored on the dev sentences.
    """
    if not outcome.figures["best_epoch"]:
        raise KerasCRFError(f"{outcome.failure} No epoch had ended, so there is no model.")
    import_tensorflow()
    from kerascrf.export.tagger import export_tagger
    from kerascrf.model.storage import disk_errors, load_model, save_model
    from kerascrf.training.finishing import finish, finish_refit
    from kerascrf.training.trials import score_trials

    with keras_defaults(), disk_errors():
        has_trials = plan.trials and not outcome.failure
        trials = score_trials(plan, outcome.entity_bonuses, folder, graphs) if has_trials else None
        log.info("Exporting epoch %d.", outcome.figures["best_epoch"])
        scored_stage = plan.stages()[plan.dev_stage]
        if trials and not plan.dev:
            model = finish_refit(load_model(plan.network_file(folder, len(plan.trials))), plan, trials.calibration)
            run.finally_seen.save(folder.seen_sentences)
        else:
            model = finish(load_model(folder.best_so_far), scored_stage).adjusted()
        if model.head.context:
            log.info("The model reads documents: a word's mentions in one inform each other.")
        save_model(model, folder.keras)
        try:
            assert scored_stage.dev
            sentences = [sentence.tokens for sentence in scored_stage.dev.corpus.sentences]
            export_tagger(model, folder.path, sentences, graphs=graphs)
        except KerasCRFError as error:
            message = f"{outcome.failure} {error} The best epoch is kept as {folder.keras}."
            raise KerasCRFError(message.strip()) from None
    return trials


def _report(
    plan: Plan,
    outcome: Outcome,
    run: PreparedRun,
    folder: RunFolder,
    trials: "TrialResults | None",
    teacher_scores: Mapping[str, Scores],
) -> Tagger:
    """Score the exported model, write the results, which marks the run as finished, print them, and give the model."""
    tagger = load(folder.path)
    of_trials = {"dev": trials.pooled} if trials and not plan.dev else {}  # a refit has learnt from those sentences
    scores = {split: of_trials.get(split) or score_tagger(tagger, corpus) for split, corpus in run.scored.items()}
    figures, remarks = dict(outcome.figures), []
    if run.old_score:
        figures["earlier_types"], comparison = run.old_score.compare(tagger)
        remarks.append(comparison)
    if trials:
        figures |= trials.figures(plan)
        remarks.append(trials.describe(plan))

    write_results(folder, plan.settings, run, tagger, replace(outcome, figures=figures), scores, teacher_scores)
    remove_checkpoints(folder)
    _raise_if_diverged(folder)
    for remark in remarks:
        show(f"\n{remark}")
    print_results(run, tagger, scores, teacher_scores)
    return tagger


def _raise_if_diverged(folder: RunFolder) -> None:
    """Raise if a finished run's loss had stopped being finite, however often that run is resumed."""
    metrics = json.loads(folder.metrics.read_bytes())
    if failure := metrics.get("failure"):
        best = f"Epoch {metrics['best_epoch']}, the best so far, is exported in {folder.path}."
        raise KerasCRFError(printable(f"{failure} {best}"))


@contextmanager
def _advice_on_failure(folder: RunFolder | None) -> Iterator[None]:
    """Tell the user how to go on if the block is interrupted, loses a worker, or cannot write the folder."""
    path = argument(folder.path if folder else "runs")
    how_to_resume = f"Go on with: kerascrf train --resume --out {path}"
    try:
        yield
    except KeyboardInterrupt:
        log.info("%s", how_to_resume)
        raise
    except children.ProcessLost as error:
        raise children.ProcessLost(f"{error} {how_to_resume}") from error
    except BrokenPipeError:  # standard output's, and no fault of the folder
        raise
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        remedy = "Choose another folder with --out."
        if folder and folder.is_run:
            remedy = f"What it holds is unharmed. Free space or mend that. {how_to_resume}"
        raise KerasCRFError(f"{path} cannot be written: {cause}. {remedy}") from error
