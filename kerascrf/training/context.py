"""Teaching a trained tagger its document context.

The network stays as it is, so a lone sentence keeps its tags. Only the `DocumentContext` learns, from the network's
emissions for the training documents. The network knows those by heart, so it reads them as it would new text: with
dropout, and with many of each passage's words unknown at all their mentions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import keras
import numpy as np
import tensorflow as tf

from kerascrf.crf import without_xla
from kerascrf.crf.mode import TRAINING_STEP, use_mode
from kerascrf.crf.scan import Tensor
from kerascrf.layers.tagger_layers import CHAR_CNN_SITE, encode
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.text import packing
from kerascrf.text.codepoints import code_points
from kerascrf.text.encoded_corpus import Examples
from kerascrf.text.passages import passage_bounds
from kerascrf.training.adam import adam_step, corrected, flatten
from kerascrf.training.noise import hashed_dropout

MIN_TOKENS = 200  # in passages of several sentences; fewer teach nothing
# With fewer, only the vote's weight is learnt. The context's network would learn to trust emissions that are by heart.
MIN_NETWORK_TOKENS = 40_000
INITIAL_VOTE_WEIGHT = 0.3
TRAINING_TOKENS = 150_000  # are read, about; a smaller corpus is read several times, up to MAX_READINGS
MAX_READINGS = 4
DEV_TOKENS = 30_000
STEP_TOKENS = 2500  # a step holds whole passages, of about so many tokens
STEPS_PER_BATCH = 5
MIN_STEPS = 60
LEARNING_RATE = 0.015
# The rates of word dropout and of dropout. With pretrained vectors, it takes more to make a network err.
NOISE, PRETRAINED_NOISE = (0.5, 0.5), (0.9, 0.65)

# Training's noise is not that of new text, so a network's correction is scaled by the most probable of these on dev.
# None lies between 0 and a half: the likelihood may favour one, but dev F1 is lower there.
STRENGTHS = (0.0, 0.5, 0.75, 1.0, 1.25, 1.5)
PRIOR_STRENGTH, PRIOR_DEVIATION = 0.75, 0.25


@dataclass(frozen=True)
class Passages:
    """The passages of several sentences in a labelled text.

    Attributes:
        examples: the text.
        sentences: the indices of each passage's sentences.
    """

    examples: Examples
    sentences: list[np.ndarray]

    @classmethod
    def of(cls, examples: Examples, max_tokens: int) -> "Passages":
        """Find the passages. One with a label that the model lacks is left out."""
        lengths = examples.text.lengths
        if examples.documents is None or not len(lengths):
            return cls(examples, [])
        bounds = passage_bounds(lengths, examples.documents, max_tokens)
        lowest_tags = np.minimum.reduceat(examples.tags[1:], lengths.cumsum() - lengths)
        every = np.split(np.arange(len(lengths)), bounds[1:-1])
        return cls(examples, [each for each in every if len(each) > 1 and lowest_tags[each].min() >= 0])

    @property
    def tokens(self) -> int:
        """How many tokens they hold."""
        return sum(int(self.examples.text.lengths[each].sum()) for each in self.sentences)

    def batches(self, rng: np.random.Generator, tokens: int) -> Iterator[list[np.ndarray]]:
        """Yield batches of passages in a random order, again and again, until they hold so many tokens."""
        batch, batch_tokens = [], 0
        for index in cycle(rng.permutation(len(self.sentences))):
            batch.append(self.sentences[index])
            batch_tokens += self.examples.text.lengths[batch[-1]].sum()
            if batch_tokens >= min(STEP_TOKENS, tokens):
                yield batch
                tokens -= batch_tokens
                batch, batch_tokens = [], 0
            if tokens <= 0:
                return


def learn_context(
    model: TaggerModel, training: Examples, dev: Examples | None, seed: int, earlier: TaggerModel | None = None
) -> tuple[TaggerModel, float | None]:
    """Give a calibrated tagger document context, if its training data or an earlier model has any to teach.

    Args:
        model: a tagger without context.
        training: what it was trained on.
        dev: held-out sentences, whose documents choose the strength of the context.
        seed: of the noise and the order.
        earlier: the model that it started from, whose context is the start for this one. Few documents leave it as is.

    Returns:
        A tagger of the same layers with context, or else `model` itself. And if the context has learnt from
        `training`, the strength by which the caller is to `scale` it.
    """
    max_tokens, rng = model.head.metadata["max_tokens"], np.random.default_rng(seed)
    passages = Passages.of(training, max_tokens)
    earlier_context = earlier.head.context if earlier else None
    if passages.tokens < MIN_TOKENS and not earlier_context:
        return model, None

    model = model.with_context()
    context, trains_network = model.head.context, passages.tokens >= MIN_NETWORK_TOKENS
    if earlier and earlier_context:
        states = model.head.tagset.states
        context.copy_from(earlier_context, np.array(list(map(states.index, earlier.head.tagset.states))))
        if not trains_network:
            return model, None
    if not trains_network:
        context.vote_weight.assign([INITIAL_VOTE_WEIGHT])
    elif not context.own_kernel.numpy().any():  # it has never been trained
        context.draw_kernels(rng)

    learner = _Learner(model, context.weights if trains_network else [context.vote_weight], rng)
    tokens = min(TRAINING_TOKENS, MAX_READINGS * passages.tokens)
    learner.fit([learner.read(training, batch, noisy=True) for batch in passages.batches(rng, tokens)])
    if not trains_network:
        return model, 1.0
    return model, _choose_strength(learner, Passages.of(dev, max_tokens) if dev else None, rng)


def _choose_strength(learner: "_Learner", dev: Passages | None, rng: np.random.Generator) -> float:
    """Find the most probable of `STRENGTHS`, given the labels of dev's passages."""
    log_posteriors = -0.5 * ((np.array(STRENGTHS) - PRIOR_STRENGTH) / PRIOR_DEVIATION) ** 2
    if dev and dev.sentences:
        for passages in dev.batches(rng, min(DEV_TOKENS, dev.tokens)):
            batch = learner.read(dev.examples, passages, noisy=False)
            log_posteriors -= [learner.loss(batch, strength) for strength in STRENGTHS]
    return STRENGTHS[log_posteriors.argmax()]


class _Learner:
    """Trains some `weights` of a model's context, on batches of packed rows that hold the network's emissions."""

    def __init__(self, model: TaggerModel, weights: Sequence[keras.Variable], rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        self._weights = [weight.value for weight in weights]
        by_token = tf.TensorSpec([None, None], tf.int32)
        tokens = tf.TensorSpec([None, None, None], tf.int32)
        emissions = tf.TensorSpec([None, None, model.head.units], tf.float32)
        batch = dict.fromkeys(("words", "passages", "tags", "starts"), by_token) | {"emissions": emissions}
        scalar = tf.TensorSpec([], tf.float32)
        trace = partial(tf.function, autograph=False)
        with without_xla():
            self._emissions = trace(self._read_sentences).get_concrete_function(tokens, by_token, by_token, scalar)
        self._loss_and_gradient = {  # each is traced when it is first called
            unknown: trace(partial(self._differentiate, unknown), input_signature=[batch, scalar])
            for unknown in (False, True)
        }

    def read(self, examples: Examples, passages: list[np.ndarray], noisy: bool) -> dict[str, Tensor]:
        """Run the network on some passages, and pack their tokens' emissions, words and tags into rows."""
        text, sentences = examples.text, np.concatenate(passages)
        lengths = text.lengths[sentences]
        numbers = packing.ranges((1 + text.lengths.cumsum() - text.lengths)[sentences], lengths)
        passage_numbers = np.repeat(np.arange(len(passages)), list(map(len, passages))).repeat(lengths)
        seeds = self._rng.integers(1, 2**31, len(passages))[passage_numbers]
        spellings = [text.spellings[form] for form in text.forms[numbers].tolist()]
        codes = code_points(spellings, self._model.parts.keys.max_chars)

        firsts = lengths.cumsum() - lengths
        emissions, words = np.zeros((len(numbers), self._model.head.units), np.float32), np.zeros_like(numbers)
        for members in packing.batch_by_length(lengths, STEP_TOKENS // 2):
            indices, mask = packing.padded_indices(firsts[members], lengths[members])
            token_seeds = self._rng.integers(2**31, size=mask.shape)
            inputs = [tf.constant(x, tf.int32) for x in (codes[indices], seeds[indices] * mask, token_seeds)]
            found = self._emissions(*inputs, tf.constant(float(noisy)))
            emissions[indices[mask]], words[indices[mask]] = (values.numpy()[mask] for values in found)

        slots = packing.pack_rows(lengths)  # token numbers from 1, and 0 where empty
        starts = np.isin(np.arange(len(numbers)), firsts)
        columns = {"words": words, "passages": passage_numbers + 1, "tags": examples.tags[numbers], "starts": starts}
        batch = {name: tf.constant(np.append(0, values)[slots], tf.int32) for name, values in columns.items()}
        return batch | {"emissions": tf.constant(emissions[slots - 1])}

    def fit(self, batches: list[dict[str, Tensor]]) -> None:
        """Train with Adam, at a rate that falls linearly to 0."""
        sizes = [weight.shape.num_elements() for weight in self._weights]

        @tf.function(autograph=False)
        def update(mean: Tensor, square: Tensor, gradient: Tensor, rate: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
            mean, square, direction = adam_step(mean, square, gradient)
            for weight, part in zip(self._weights, tf.split(corrected(rate, step) * direction, sizes), strict=True):
                weight.assign_sub(tf.reshape(part, weight.shape))
            return mean, square

        moments = [tf.zeros(sum(sizes))] * 2
        steps = max(MIN_STEPS, STEPS_PER_BATCH * len(batches))
        for step in range(steps):
            _, gradient = self._differentiated(batches[step % len(batches)], 1.0)
            moments = update(*moments, gradient, np.float32(LEARNING_RATE * (1 - step / steps)), np.float32(step + 1))

    def loss(self, batch: dict[str, Tensor], strength: float) -> float:
        """Compute the negative log-likelihood of a batch's labels, with the correction times `strength`."""
        return float(self._differentiated(batch, strength)[0])

    def _differentiated(self, batch: dict[str, Tensor], strength: float) -> list[Tensor]:
        """Run `_differentiate`. It is half the work if all the batch's labels are known."""
        has_unknown_labels = bool(batch["tags"].numpy().max() >= self._model.head.units)
        with use_mode(TRAINING_STEP):
            return self._loss_and_gradient[has_unknown_labels](batch, tf.constant(strength))

    def _read_sentences(self, tokens: Tensor, passage_seeds: Tensor, token_seeds: Tensor, noise: Tensor) -> Tensor:
        """Compute the emissions and the words' hashes of padded sentences. `passage_seeds` is 0 in the padding."""
        parts, mask = self._model.parts, passage_seeds > 0
        keys, characters, owners = parts.keys(tokens, mask)
        words, rows = keys[:, :, 0, 0], parts.lookup(keys)

        word_rate, usual_rate = PRETRAINED_NOISE if parts.word_vectors else NOISE

        def dropout(values: Tensor, site: int, rate: float = usual_rate, seeds: Tensor = token_seeds) -> Tensor:
            if site > CHAR_CNN_SITE:  # after the recurrent layers, it would only blur the emissions
                return values
            return values + noise * (hashed_dropout(values, site, rate, tf.cast(seeds, tf.uint32)) - values)

        one_each = tf.ones_like(rows[:, :, :1], tf.float32)
        is_known = dropout(one_each, CHAR_CNN_SITE, word_rate, (words ^ passage_seeds) & (2**31 - 1)) > 0
        rows = tf.concat([tf.where(is_known, rows[:, :, :1], 0), rows[:, :, 1:]], 2)
        char_features = parts.char_cnn(characters, owners, mask) if parts.char_cnn else None
        pretrained = dropout(parts.word_vectors(keys, mask), -rows.shape[2] - 1) if parts.word_vectors else None
        inputs = parts.embedding(rows), char_features, pretrained
        hidden = encode(parts.recurrent_layers, parts.keys.features, *inputs, mask, None, dropout)
        return parts.head.emissions(hidden, mask), words

    def _differentiate(self, has_unknown_labels: bool, batch: dict[str, Tensor], strength: Tensor) -> list[Tensor]:
        """Compute the loss of a batch, and its gradient for the trained weights, end to end."""
        head, mask = self._model.head, batch["passages"] > 0
        with tf.GradientTape() as tape:
            correction = head.context(batch["emissions"], batch["words"], batch["passages"] - 1)
            tags = tf.gather(head.tagset.choices, batch["tags"]) if has_unknown_labels else batch["tags"]
            emissions = batch["emissions"] + strength * correction
            loss = tf.reduce_sum(head.loss(emissions, tags, mask, batch["starts"] > 0))
        return [loss, flatten(tape.gradient(loss, self._weights))]
