"""Adjusting a trained CRF on dev: its temperature for honest confidences, and its entity bonus for recall."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np

from kerascrf.data import Sentence
from kerascrf.evaluation.scores import Scores
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.model.likelihood import intent_logits, log_probabilities

TEMPERATURES = tuple(1.1**power for power in range(-11, 12))
PRIOR_DEVIATION = 0.5  # of the log-temperature; without a prior, a few faultless sentences would ask for certainty
SAMPLE_TOKENS = 15_000  # of dev, about; enough to fit one number

MIN_RECALL_GAP = 0.05  # below precision; within it, a gain on dev would be mostly luck
BONUS_STEP = 0.5  # nats
MAX_BONUS_STEPS = 10
BONUS_PATIENCE = 2  # steps without a gain


class DevResult(NamedTuple):
    """The scores on the dev sentences, the labels that were predicted for them, and the loss for a token."""

    scores: Scores
    predicted: list[list[str]]
    loss: float | None = None


def calibrate(model: TaggerModel, dev: Sequence[Sentence]) -> float:
    """Apply temperature scaling: divide the CRF's weights by the most probable temperature, given dev's labels.

    A trained network is usually too sure of new text, and early on too unsure. No best path changes.

    Returns:
        The temperature.
    """
    dev_tokens = sum(len(sentence.tokens) for sentence in dev)
    sample = dev[:: max(1, dev_tokens // SAMPLE_TOKENS)]
    log_probs = log_probabilities(model, sample, TEMPERATURES)
    is_possible = np.isfinite(log_probs).all(axis=0)
    temperature = _most_probable_temperature(log_probs[:, is_possible].sum(axis=1))
    apply_temperature(model, temperature)
    return temperature


def apply_temperature(model: TaggerModel, temperature: float) -> None:
    """Divide all the CRF's scores by a temperature."""
    for weight in model.head.crf_weights:
        weight.assign(weight.numpy() / temperature)


def calibrate_intents(model: TaggerModel, dev: Sequence[Sentence]) -> float:
    """Apply temperature scaling to the model's intent head, as `calibrate` does to its CRF.

    Returns:
        The temperature.
    """
    assert model.intent_head
    ids = {intent: number for number, intent in enumerate(model.intents)}
    known = [sentence for sentence in dev if sentence.intent in ids]
    sample = known[:: max(1, sum(len(sentence.tokens) for sentence in known) // SAMPLE_TOKENS)]
    logits = intent_logits(model, [sentence.tokens for sentence in sample]) / np.array(TEMPERATURES)[:, None, None]
    log_probs = logits - np.logaddexp.reduce(logits, axis=2, keepdims=True)
    gold = np.array([ids[sentence.intent or ""] for sentence in sample], int)
    temperature = _most_probable_temperature(log_probs[:, np.arange(len(gold)), gold].sum(axis=1))
    apply_intent_temperature(model, temperature)
    return temperature


def apply_intent_temperature(model: TaggerModel, temperature: float) -> None:
    """Divide the logits of the model's intents by a temperature."""
    assert model.intent_head
    for weight in (model.intent_head.kernel, model.intent_head.bias):
        weight.assign(weight.numpy() / temperature)


def _most_probable_temperature(log_likelihoods: np.ndarray) -> float:
    """Choose among `TEMPERATURES`, given the log-likelihood of the dev labels at each."""
    log_priors = -0.5 * (np.log(TEMPERATURES) / PRIOR_DEVIATION) ** 2
    return TEMPERATURES[(log_likelihoods + log_priors).argmax()]


def opens_entity(states: Sequence[str]) -> np.ndarray:
    """Flag the BIOES states that an entity starts with, of which a path has one for each entity: bool [states]."""
    return np.array([state.startswith(("B-", "S-")) for state in states])


def tune_entity_bonus(
    bias: keras.Variable, states: Sequence[str], score_dev: Callable[[], DevResult], untuned: DevResult
) -> tuple[DevResult, float]:
    """Add a bonus to the score of every entity while precision is far above recall, and keep the best for dev F1.

    Where dev's entities are unlike training's, a network finds too few of them. The bonus is the same for an entity of
    any length: to lower the score of O instead would favour long entities, which are mostly false.

    Args:
        bias: the emissions' bias, [states], which takes the bonus.
        states: the CRF's.
        score_dev: tags and scores the dev sentences with the bias as it stands.
        untuned: its result before any change.

    Returns:
        The result with the bonus that is left in place, and that bonus.
    """
    initial_bias, gets_bonus = bias.numpy(), opens_entity(states)
    best = latest = untuned
    best_step = 0
    for step in range(1, MAX_BONUS_STEPS + 1):
        recall_gap = latest.scores.precision - latest.scores.recall
        if recall_gap < MIN_RECALL_GAP or step > best_step + BONUS_PATIENCE:
            break
        bias.assign(initial_bias + BONUS_STEP * step * gets_bonus)
        latest = score_dev()
        if latest.scores.f1 > best.scores.f1:
            best, best_step = latest, step
    bonus = BONUS_STEP * best_step
    bias.assign(initial_bias + bonus * gets_bonus)
    return best, bonus
