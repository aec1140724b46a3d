"""Scoring how probable a saved model finds given labels."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from kerascrf.crf import LinearChain, without_xla
from kerascrf.crf.mode import TRAINING_STEP, use_mode
from kerascrf.crf.scan import Tensor
from kerascrf.data import Sentence
from kerascrf.inference.metadata import SENTENCE_SEPARATOR
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.text import packing
from kerascrf.text.codepoints import pad
from kerascrf.text.passages import as_row, passage_bounds

BATCH_TOKENS = 2048


def log_probabilities(
    model: TaggerModel,
    sentences: Sequence[Sentence],
    temperatures: Sequence[float] = (1.0,),
    documents: np.ndarray | None = None,
) -> np.ndarray:
    """Compute the log-probability of each sentence's labels. Unknown labels are summed over.

    Args:
        model: the tagger.
        sentences: with their labels.
        temperatures: numbers by which all the CRF's scores are divided, one at a time.
        documents: int [sentences], ascending: each one's document, for a model that reads those. Else each is alone.

    Returns:
        [temperatures, sentences]; minus infinity where the model lacks one of the labels.
    """
    tagset, max_chars = model.head.tagset, model.get_layer("keys").max_chars
    has_unknown_labels = (tagset.encode([sentence.labels for sentence in sentences]) >= len(tagset.states)).any()

    @tf.function(autograph=False)
    def score_batch(tokens: Tensor, lengths: Tensor, choices: Tensor) -> Tensor:
        emissions, mask = model.emissions({"tokens": tokens, "lengths": lengths})
        chain = model.head.chain(emissions, mask)

        def score_at(temperature: Tensor) -> Tensor:
            scores = (chain.emissions, chain.transitions, chain.start, chain.end)
            emissions, transitions, start, end = (tf.convert_to_tensor(part) / temperature for part in scores)
            with use_mode(TRAINING_STEP):  # whose graph of the chain a run has traced already
                scaled = LinearChain(emissions, transitions, mask, start, end)
                if has_unknown_labels:
                    return scaled.partial_log_prob(tf.gather(tagset.choices, choices))
                return scaled.log_prob(choices)

        return tf.map_fn(score_at, tf.constant(temperatures, tf.float32))

    with without_xla():
        graph = score_batch.get_concrete_function(*(tf.TensorSpec([None] * rank, tf.int32) for rank in (3, 1, 2)))
    results = np.zeros((len(temperatures), len(sentences)))
    lengths = np.array([len(sentence.tokens) for sentence in sentences], int)
    bounds = np.arange(len(sentences) + 1)  # of the sentences in each row
    if documents is not None and sentences and model.parts.reads_documents:
        bounds = passage_bounds(lengths, documents, model.head.metadata["max_tokens"])
    passages = packing.cut([sentence.tokens for sentence in sentences], bounds)
    rows = [as_row(passage, SENTENCE_SEPARATOR) for passage in passages]
    for members in packing.batch_by_length(np.array(list(map(len, rows)), int), BATCH_TOKENS):
        inputs = pad([rows[member] for member in members], max_chars)
        batch = packing.ranges(bounds[members], np.diff(bounds)[members])  # the model splits the rows into these
        mask = np.arange(lengths[batch].max()) < lengths[batch, None]
        choices = np.zeros(mask.shape, np.int32)  # rows of the tagset's `choices`
        choices[mask] = tagset.encode([sentences[index].labels for index in batch])
        lacks_a_label = (choices < 0).any(axis=1)
        scores = graph(*map(tf.constant, (inputs["tokens"], inputs["lengths"], np.maximum(choices, 0))))
        results[:, batch] = np.where(lacks_a_label, -np.inf, scores)
    return results


def intent_logits(model: TaggerModel, sentences: Sequence[Sequence[str]]) -> np.ndarray:
    """Compute the logits of a model's intents for the tokens of each sentence: [sentences, intents]."""
    head = model.intent_head
    assert head

    @tf.function(autograph=False)
    def score_batch(tokens: Tensor, lengths: Tensor) -> Tensor:
        encoded = model.encode({"tokens": tokens, "lengths": lengths})
        return head.sentence_logits(encoded.hidden, encoded.mask)

    with without_xla():
        graph = score_batch.get_concrete_function(*(tf.TensorSpec([None] * rank, tf.int32) for rank in (3, 1)))
    logits = np.zeros((len(sentences), len(head.intents)))
    for batch in packing.batch_by_length(np.array(list(map(len, sentences)), int), BATCH_TOKENS):
        inputs = pad([sentences[index] for index in batch], model.parts.keys.max_chars)
        logits[batch] = graph(tf.constant(inputs["tokens"]), tf.constant(inputs["lengths"]))
    return logits
