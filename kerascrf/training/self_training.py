"""Self-training: a first model, trained on the labels alone, labels the unlabelled text for the exported one."""

import logging
from collections.abc import Callable
from dataclasses import replace

from kerascrf._system.run_folder import RunFolder
from kerascrf.errors import KerasCRFError
from kerascrf.text.encoded_corpus import Examples
from kerascrf.training.checkpoints import first_model_folder
from kerascrf.training.defaults import choose_defaults
from kerascrf.training.host import keras_defaults
from kerascrf.training.plan import Outcome, Plan
from kerascrf.training.unlabeled import UnlabeledText

log = logging.getLogger(__name__)


def self_train(
    plan: Plan, unlabeled: UnlabeledText, folder: RunFolder, fit: Callable[[Plan, RunFolder], Outcome]
) -> Plan:
    """Train the first model, and let it label the text.

    It sees no dev sentence, so that none reaches a trial through the labels that it gives.

    Args:
        plan: the run's, with its vectors.
        unlabeled: the text.
        folder: the run's. The first model's checkpoints lie within, so a resumed run does not train it again.
        fit: trains a plan, in a folder.

    Returns:
        The plan with a pool of the labelled text, for the exported model and for any trial.
    """
    first = _first_plan(plan)
    first_folder = first_model_folder(folder)
    first_folder.best_so_far.parent.mkdir(parents=True, exist_ok=True)
    log.info("A first model is trained on the labels alone.")
    if failure := fit(first, first_folder).failure:
        raise KerasCRFError(f"{failure} That was the first model of self-training, so there is none to export.")

    from kerascrf.model.storage import load_model
    from kerascrf.training.calibration import calibrate
    from kerascrf.training.pseudo_labels import pseudo_label

    assert first.dev
    with keras_defaults():
        model = load_model(first_folder.best_so_far)
        calibrate(model, first.dev.corpus.sentences)
        pool = pseudo_label(model, unlabeled)
    known_share = (pool.tags[1:] != plan.tagset.unknown).mean()
    log.info("It is sure of %.1f%% of the unlabelled tokens. A new model learns from those too.", 100 * known_share)

    def with_pool(examples: Examples) -> Examples:
        labelled_tokens = int(examples.own_text.lengths.sum())
        return examples.with_pool(pool, unlabeled.tokens_in_epoch(plan.settings, labelled_tokens), fades=True)

    trials = tuple(replace(trial, examples=with_pool(trial.examples)) for trial in plan.trials)
    return replace(plan, examples=with_pool(plan.examples), trials=trials)


def _first_plan(plan: Plan) -> Plan:
    """Give the plan of the stage that has the dev sentences, with the steps and epochs that its labels alone need."""
    stage = plan.stages()[plan.dev_stage]
    examples = stage.examples
    unset = replace(stage.settings, batch_size=None, epochs=None, patience=0)
    settings = choose_defaults(
        unset, examples.own_text, plan.metadata["task"], len(plan.tagset.states), examples.drawn_tokens
    )
    return replace(stage, settings=settings)
