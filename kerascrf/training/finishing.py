"""Turning a trained network into the model that is exported: calibrating it, and adding its document context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean
from typing import Self

from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.text.encoded_corpus import Examples
from kerascrf.training.calibration import (
    apply_intent_temperature,
    apply_temperature,
    calibrate,
    calibrate_intents,
    opens_entity,
)
from kerascrf.training.context import learn_context
from kerascrf.training.loop import load_earlier_model
from kerascrf.training.plan import Plan


@dataclass(frozen=True)
class Calibration:
    """The numbers that are fitted on sentences which a network has not seen.

    Attributes:
        entity_bonus: is added to the score of each entity, before the temperature.
        temperature: of the CRF.
        intent_temperature: of any intent head.
        context_strength: of the document context, or None if the network's training data taught none.
    """

    entity_bonus: float
    temperature: float
    intent_temperature: float
    context_strength: float | None

    @classmethod
    def mean(cls, calibrations: Sequence[Self]) -> Self:
        """Average the calibrations of several folds."""
        strengths = [each.context_strength for each in calibrations if each.context_strength is not None]
        return cls(
            entity_bonus=fmean(each.entity_bonus for each in calibrations),
            temperature=geometric_mean(each.temperature for each in calibrations),
            intent_temperature=geometric_mean(each.intent_temperature for each in calibrations),
            context_strength=fmean(strengths) if strengths else None,
        )


@dataclass(frozen=True)
class Finished:
    """A model that lacks only its last adjustment, so that it can take another's calibration in place of its own.

    Attributes:
        model: with the calibration's bonus and temperatures, and with any context at full strength.
        calibration: what the model was given, and the strength that its context should have.
    """

    model: TaggerModel
    calibration: Calibration

    def adjusted(self, wanted: Calibration | None = None) -> TaggerModel:
        """Give the model, once, with the entity bonus and the context's strength of `wanted`, or else with its own."""
        own, wanted = self.calibration, wanted or self.calibration
        _add_entity_bonus(self.model, (wanted.entity_bonus - own.entity_bonus) / own.temperature)
        if own.context_strength is not None:
            strength = own.context_strength if wanted.context_strength is None else wanted.context_strength
            self.model.head.context.scale(strength)
        return self.model


def finish(network: TaggerModel, plan: Plan, entity_bonus: float = 0.0) -> Finished:
    """Calibrate a network on its plan's dev sentences, and give it any context that the plan can teach.

    Args:
        network: as it was trained.
        plan: the stage's.
        entity_bonus: the one that the training loop has given it.
    """
    assert plan.dev
    dev = plan.dev.corpus.sentences
    temperature = calibrate(network, dev)
    intent_temperature = calibrate_intents(network, dev) if network.intent_head else 1.0
    model, strength = _with_context(network, plan, Examples.of(dev, plan.tagset))
    return Finished(model, Calibration(entity_bonus, temperature, intent_temperature, strength))


def finish_refit(network: TaggerModel, plan: Plan, calibration: Calibration) -> TaggerModel:
    """Finish a network that has seen every sentence, with the calibration of its trials."""
    _add_entity_bonus(network, calibration.entity_bonus)
    apply_temperature(network, calibration.temperature)
    if network.intent_head:
        apply_intent_temperature(network, calibration.intent_temperature)
    model, usual_strength = _with_context(network, plan, None)
    if usual_strength is not None:
        strength = calibration.context_strength
        model.head.context.scale(usual_strength if strength is None else strength)
    return model


def _with_context(network: TaggerModel, plan: Plan, dev: Examples | None) -> tuple[TaggerModel, float | None]:
    """Learn any document context, as `learn_context` does, if the settings want one."""
    settings = plan.settings
    if not settings.document_context:
        return network, None
    earlier, examples = load_earlier_model(settings), plan.examples
    if earlier and earlier.head.context and examples.pools:  # learning it again would see none of the earlier documents
        examples = replace(examples, documents=None)
    return learn_context(network, examples, dev, settings.seed, earlier)


def _add_entity_bonus(model: TaggerModel, bonus: float) -> None:
    """Add to the score of every entity."""
    head = model.head
    head.bias.assign(head.bias.numpy() + bonus * opens_entity(head.tagset.states))
