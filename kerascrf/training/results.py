"""The end of a run: the exported model's scores, on disk and on the terminal."""

import json
from collections.abc import Mapping

from kerascrf._system.files import write_text
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable, show, table
from kerascrf.data import Corpus
from kerascrf.evaluation.brackets import bracketed
from kerascrf.evaluation.reference import Reference
from kerascrf.evaluation.report import score_tagger
from kerascrf.evaluation.scores import Scores, units
from kerascrf.inference import Tagger
from kerascrf.inference.metadata import RUN_FORMAT_VERSION
from kerascrf.settings import Settings
from kerascrf.training.model_card import describe_overlap, model_card
from kerascrf.training.plan import Outcome
from kerascrf.training.preparing import Prepared


def conclude(
    tagger: Tagger,
    folder: RunFolder,
    settings: Settings,
    run: Prepared,
    outcome: Outcome,
    taught: Mapping[str, Scores],
) -> None:
    """Score the model, which finishes the run, and unless that failed, print the scores beside any teacher's."""
    scores = {split: score_tagger(tagger, corpus) for split, corpus in run.scored.items()}
    metrics = (
        {"format_version": RUN_FORMAT_VERSION} | {split: x.to_dict() for split, x in scores.items()} | outcome.figures
    )
    metrics |= {"in_training": run.overlaps}
    metrics |= {"failure": outcome.failure} if outcome.failure else {}
    metrics |= {"teacher": {split: x.to_dict() for split, x in taught.items()}} if taught else {}
    card = model_card(settings, run.summaries, tagger.metadata, metrics)
    write_text(folder.path / "README.md", card)
    write_text(folder.metrics, json.dumps(metrics, indent=2) + "\n")
    for path in [*folder.checkpoints(), folder.best_so_far]:
        path.unlink()
    if outcome.failure:
        return
    for split, figure in scores.items():
        show(f"\n{split}\n{figure.table()}")
        if run.overlaps[split]:
            show(describe_overlap(split, run.overlaps[split], run.summaries[split].sentences))
    if taught:
        rows = [[split, *(f"{100 * x[split].f1:.2f}" for x in (taught, scores))] for split in scores]
        show(f"\n{table([['F1', 'teacher', 'student'], *rows])}")
    _show_samples(tagger, run.scored.get("test", run.scored["dev"]))
    show(f"\nThe model is {printable(str(tagger.path))}")


def _show_samples(tagger: Tagger, corpus: Corpus, count: int = 6) -> None:
    """Print a few short sentences, spread over the corpus, as the exported model tags them."""
    every = Reference(corpus, tagger.metadata).sentences
    sentences = [tokens for tokens in every if 6 <= len(tokens) <= 30] or [tokens[:30] for tokens in every]
    sentences = sentences[:: max(1, len(sentences) // count)][:count]
    show("\nTagged by the exported model:")
    for tokens, labels in zip(sentences, tagger.tag(sentences), strict=True):
        show(f"  {bracketed(tokens, units(labels, tagger.scheme))}")
