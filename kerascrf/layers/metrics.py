"""Entity F1 as a Keras metric."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kerascrf._system.private_api import mark_higher_is_better
from kerascrf.crf.indexing import column, following, previous
from kerascrf.crf.lattice import SlotMap, map_slots
from kerascrf.crf.scan import Tensor
from kerascrf.data.constraints import read_labels
from kerascrf.data.schemes import entity_type, in_one_entity
from kerascrf.layers.crf import check_label_names
from kerascrf.layers.masking import read_mask

NO_TYPE = -1  # of a token outside any entity


class EntityTokens(NamedTuple):
    """The entities along a path, token by token: [tokens, batch] each."""

    types: Tensor  # an id for the entity's type, or `NO_TYPE`
    opens: Tensor  # an entity starts at this token
    continues: Tensor  # the token belongs to the same entity as the one before


@keras.saving.register_keras_serializable(package="kerascrf")
class EntityF1(keras.metrics.Metric):
    """Computes micro-averaged F1 over entities, counted as conlleval counts them, or accuracy if the labels are plain.

    Args:
        labels: the name of each label, by id.
        scheme: BIO, IOB1, IO, BIOES, BILOU, BMES or "plain". By default it is recognised from the names.
        name: the metric's key in the logs.

    Examples:
        >>> f1 = EntityF1(["O", "B-PER", "I-PER"])
        >>> float(f1(np.array([[1, 2, 0, 1]]), np.array([[1, 0, 0, 1]])))
        0.5
    """

    def __init__(
        self, labels: Sequence[str], scheme: str | None = None, name: str = "entity_f1", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        mark_higher_is_better(self)
        self.labels = check_label_names(labels, "labels")
        self.scheme = scheme
        self._type_of_tag, self._pair_continues = _entity_tables(self.labels, scheme)
        self.correct = self.add_variable((), "zeros", name="correct")
        self.counted = self.add_variable((), "zeros", name="counted")  # gold and predicted entities together

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        """Count the entities of a batch. Tokens that the mask of `y_pred` hides are skipped.

        Args:
            y_true: [batch, tokens], the gold tags. A token with a negative one is skipped.
            y_pred: [batch, tokens], the predicted tags, or [batch, tokens, labels], a score for each label.
            sample_weight: [batch], a weight for each row.
        """
        mask = read_mask(y_pred)
        y_true, y_pred = ops.cast(y_true, "int32"), ops.convert_to_tensor(y_pred)
        if len(y_true.shape) != 2 or tuple(y_pred.shape[2:]) not in ((), (len(self.labels),)):
            raise ValueError(
                f"y_true and y_pred: expected tags [batch, tokens], or for y_pred [batch, tokens, {len(self.labels)}], "
                f"but got shapes {tuple(y_true.shape)} and {tuple(y_pred.shape)}"
            )
        if len(y_pred.shape) == 3:
            y_pred = ops.argmax(y_pred, -1)
        scored = y_true >= 0 if mask is None else ops.cast(mask, "bool") & (y_true >= 0)
        slots = map_slots(scored)
        gold = self._find_entities(slots, y_true)
        predicted = self._find_entities(slots, ops.cast(y_pred, "int32"))

        weights = 1.0
        if sample_weight is not None:
            weights = ops.reshape(ops.cast(sample_weight, self.dtype), ops.shape(y_true)[:1])

        def count(flags: Tensor) -> Tensor:
            return ops.sum(ops.cast(flags, self.dtype) * weights)

        self.correct.assign_add(count(_opens_correct_entity(gold, predicted)))
        self.counted.assign_add(count(gold.opens) + count(predicted.opens))

    def result(self) -> Tensor:
        """Return the F1 of all batches so far, between 0 and 1."""
        return ops.divide_no_nan(2 * self.correct, self.counted)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"labels": list(self.labels), "scheme": self.scheme}

    def _find_entities(self, slots: SlotMap, tags: Tensor) -> EntityTokens:
        tags, labels = slots.to_lattice(tags), len(self.labels)
        is_label = slots.real & (tags >= 0) & (tags < labels)
        tags = ops.where(is_label, tags, 0)
        types = ops.where(is_label, ops.take(self._type_of_tag, tags), NO_TYPE)
        pair_ids = previous(tags) * labels + tags
        continues = is_label & previous(is_label) & ops.take(self._pair_continues, pair_ids)
        return EntityTokens(types, (types > NO_TYPE) & ~continues, continues)


def _entity_tables(labels: Sequence[str], scheme: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate how the scorer reads each label and each pair of labels.

    Returns:
        The id of each label's type, [labels], and for each pair whether it lies within one entity, [labels * labels].
    """
    scheme, names = read_labels(labels, scheme)
    types = [entity_type(name, scheme) for name in names]
    type_ids = [NO_TYPE if kind is None else types.index(kind) for kind in types]
    pair_continues = [in_one_entity(first, second, scheme) for first in names for second in names]
    return np.array(type_ids, "int32"), np.array(pair_continues)


def _opens_correct_entity(gold: EntityTokens, predicted: EntityTokens) -> Tensor:
    """Flag the first token of each gold entity that was predicted exactly: bool [tokens, batch]."""
    # At each of the entity's tokens, both paths must agree on the type, and on the links to either neighbour.
    link_differs = ops.not_equal(gold.continues, predicted.continues)
    differs = ops.not_equal(gold.types, predicted.types) | link_differs | following(link_differs)
    is_error = (gold.types > NO_TYPE) & differs

    def row_by_row(flags: Tensor) -> Tensor:
        return ops.reshape(ops.cast(ops.transpose(flags), "int32"), (-1,))  # [batch * tokens]

    entity_ids = ops.cumsum(row_by_row(gold.opens))
    errors_by_entity = ops.scatter(column(entity_ids), row_by_row(is_error), (ops.shape(entity_ids)[0] + 1,))
    tokens, batch = ops.shape(is_error)
    errors = ops.reshape(ops.take(errors_by_entity, entity_ids), (batch, tokens))
    return gold.opens & ops.equal(ops.transpose(errors), 0)
