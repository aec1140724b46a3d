"""A whole run: read and check the input, train, export, and score the exported model."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import Any, NoReturn

from kerascrf import teacher
from kerascrf._system.children import Lost
from kerascrf._system.files import expanded, write_text
from kerascrf._system.quiet import libraries_to, messages_to
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import argument, printable
from kerascrf.data.reading import Source
from kerascrf.data.writing import store
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.scores import Scores
from kerascrf.inference import Tagger, load
from kerascrf.settings import DEVICES, SPLITS, Settings, gather_settings
from kerascrf.training.cluster import find_member
from kerascrf.training.fitting import finish, fit
from kerascrf.training.host import host_preserved
from kerascrf.training.preparing import Prepared, prepare, with_vectors
from kerascrf.training.rendezvous import Rendezvous, rendezvous, reporting_refusal
from kerascrf.training.results import conclude
from kerascrf.training.resuming import check_unchanged, record_inputs, settings_to_resume
from kerascrf.training.teaching import derive_vectors, teach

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

    The caller's random generators, and its settings of Keras and TensorFlow, are left as they were and play no part.
    In a cluster only the chief has a model, so the other workers end with `SystemExit(0)`.

    Args:
        train, dev, test: each a file, or (tokens, labels) pairs; `train` may be several files. With none, the demo.
        out: the run folder, new or empty. By default a fresh one under runs/.
        config: a TOML file of settings, such as an earlier run's config.toml.
        resume: go on with the run in `out`, if there is one.
        settings: any of `kerascrf.settings.Settings`, on top of `config`.
    """
    sources: dict[str, Any] = {split: x for split, x in zip(SPLITS, (train, dev, test), strict=True) if x is not None}
    pairs = {split: source for split, source in sources.items() if not _names_files(source)}
    given = settings | sources | {split: f"{split}.jsonl" for split in pairs}
    place = RunFolder(expanded(out)) if out else None
    if resume and not place:
        raise KerasCRFError("resume needs the folder of the run. Name it with --out.")
    with messages_to(sys.stderr), reporting_refusal(given.get("strategy", "auto")):
        chosen = settings_to_resume(place, config, given) if resume and place else gather_settings(config, given)
        member = find_member(chosen.strategy, chosen.workers)
    begun = place if resume and place and place.is_run else None
    with host_preserved(), messages_to(sys.stderr), rendezvous(member) as cluster:
        if cluster and chosen.teacher:
            raise KerasCRFError(
                "A teacher trains on one machine. Leave the cluster out; --workers can share the student."
            )
        if cluster and cluster.member.rank:
            _assist(chosen, pairs, cluster, bool(begun and begun.metrics.exists()))
        if begun and begun.metrics.exists():
            if config or given.keys() - set(DEVICES):
                plan = prepare(chosen, pairs).plan
                check_unchanged(begun, plan.settings, plan.inputs)
            log.info("The run in %s is finished already.", printable(str(begun.path)))
            _raise_if_diverged(begun)
            return load(begun.path)
        if place and not (begun or place.is_free):
            raise place.occupied()
        return _lead(prepare(chosen, pairs, given.keys()), place, cluster, bool(begun))


def _names_files(source: object) -> bool:
    listed = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(x, str | PathLike) for x in listed)


def _assist(settings: Settings, pairs: Mapping[str, Source], cluster: Rendezvous, finished: bool) -> NoReturn:
    if not finished:
        plan = with_vectors(prepare(settings, pairs).plan, settings.vectors)
        if failure := fit(plan, None, cluster, None, sys.stderr).failure:
            raise KerasCRFError(failure)
    log.info("Training has ended. The chief has the model.")
    sys.exit(0)


def _lead(run: Prepared, place: RunFolder | None, cluster: Rendezvous | None, begun: bool) -> Tagger:
    plan, settings, taught = run.plan, run.plan.settings, dict[str, Scores]()
    if settings.teacher and not (begun and place and place.teacher.exists()):
        teacher.check(settings.teacher, plan.tagset)
    plan = with_vectors(plan, settings.vectors)
    with _explained(place):
        folder = place if begun and place else RunFolder.create(place.path if place else None)
    with _explained(folder), folder.locked(), libraries_to(folder.library_log) as terminal:
        check_unchanged(folder, settings, plan.inputs)
        settings = _with_lasting_paths(settings, run, folder)
        record_inputs(folder, plan.inputs)
        run.seen.save(folder.seen_sentences)
        write_text(folder.config, settings.to_toml(folder.path))
        plan = replace(plan, settings=settings)
        if run.training:
            plan, taught = teach(plan, run.training, run.scored, run.unlabeled, folder, terminal)
            if not settings.vectors and not settings.init_from:
                plan = with_vectors(plan, [derive_vectors(plan, folder, terminal)])
        log.info("Watch it with: tensorboard --logdir %s", argument(folder.logs))
        outcome = fit(plan, folder, cluster, folder.library_log, terminal)
        finish(plan, outcome, folder)
        conclude(tagger := load(folder.path), folder, settings, run, outcome, taught)
    _raise_if_diverged(folder)
    return tagger


def _raise_if_diverged(folder: RunFolder) -> None:
    """A run that has diverged is an error, however often it is resumed."""
    metrics = json.loads(folder.metrics.read_bytes())
    if failure := metrics.get("failure"):
        best = f"Epoch {metrics['best_epoch']}, the best so far, is exported in {folder.path}."
        raise KerasCRFError(printable(f"{failure} {best}"))


@contextmanager
def _explained(folder: RunFolder | None) -> Iterator[None]:
    """Say what has stopped a run that can go on, and how it can."""
    path = argument(folder.path if folder else "runs")
    again = f"Go on with: kerascrf train --resume --out {path}"
    try:
        yield
    except KeyboardInterrupt:
        log.info("%s", again)
        raise
    except Lost as error:
        raise Lost(f"{error} {again}") from error
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"{path} cannot be written: {(error.strerror or str(error)).lower()}."
        if folder and folder.is_run:
            raise KerasCRFError(f"{cause} What it holds is unharmed. Free space or mend that. {again}") from error
        raise KerasCRFError(f"{cause} Choose another folder with --out.") from error


def _with_lasting_paths(settings: Settings, run: Prepared, folder: RunFolder) -> Settings:
    """Settings that repeat the run from anywhere. Sentences given in Python are written into the folder for that.

    A link keeps its own name, since its suffix may tell the format.
    """
    written: dict[str, Any] = {split: folder.path / f"{split}.jsonl" for split in run.written}
    for split, path in written.items():
        store(run.written[split], path, settings.unknown_label)
    return replace(settings, **written).with_paths(lambda x: expanded(x).parent.resolve() / x.name)
