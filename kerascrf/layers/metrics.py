"""Entity F1 as a Keras metric."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.src.backend.common.masking import get_keras_mask

from kerascrf.crf.indexing import following, previous
from kerascrf.crf.lattice import Layout, lay_out
from kerascrf.crf.scan import Tensor
from kerascrf.data.constraints import read_labels
from kerascrf.evaluation.scores import units


@keras.saving.register_keras_serializable(package="kerascrf")
class EntityF1(keras.metrics.Metric):
    """Micro-averaged F1 over entities, counted as conlleval counts them; accuracy if the labels are plain.

    `y_true` holds tags, and `y_pred` tags or a score for each label. Masked tokens and negative gold tags are skipped.
    A sample weight applies to a row.

    >>> f1 = EntityF1(["O", "B-PER", "I-PER"])
    >>> float(f1(np.array([[1, 2, 0, 1]]), np.array([[1, 0, 0, 1]])))
    0.5
    """

    def __init__(
        self, labels: Sequence[str], scheme: str | None = None, name: str = "entity_f1", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        if isinstance(labels, str | set | Mapping):
            raise ValueError(f"labels: expected a list of names by id, but got {labels!r}")
        self.labels, self.scheme = list(labels), scheme
        self._direction = "up"
        scheme, names = read_labels(self.labels, scheme)
        kinds = [next((kind for _, _, kind in units([name], scheme)), None) for name in names]
        self._kinds = np.array([-1 if kind is None else kinds.index(kind) for kind in kinds], "int32")
        self._continues = np.array(
            [any(end - start == 2 for start, end, _ in units([a, b], scheme)) for a in names for b in names]
        )
        self.correct = self.add_variable((), "zeros", name="correct")
        self.counted = self.add_variable((), "zeros", name="counted")  # gold and predicted entities together

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        mask, gold, found = get_keras_mask(y_pred), ops.cast(y_true, "int32"), ops.convert_to_tensor(y_pred)
        if len(gold.shape) != 2 or tuple(found.shape[2:]) not in ((), (len(self.labels),)):
            raise ValueError(
                f"y_true and y_pred: expected tags [batch, tokens], or for y_pred [batch, tokens, {len(self.labels)}], "
                f"but got shapes {tuple(gold.shape)} and {tuple(found.shape)}"
            )
        found = ops.cast(ops.argmax(found, -1) if len(found.shape) == 3 else found, "int32")
        layout = lay_out(gold >= 0 if mask is None else ops.cast(mask, "bool") & (gold >= 0), None)
        (kinds, opens, continues), other = self._read(layout, gold), self._read(layout, found)
        # A gold entity is found if, at each of its tokens, both paths agree on the type and on the links either side.
        links = ops.not_equal(continues, other[2])
        wrong = (kinds >= 0) & (ops.not_equal(kinds, other[0]) | links | following(links))
        opens_by_row, wrong = (ops.reshape(ops.cast(ops.transpose(x), "int32"), (-1,)) for x in (opens, wrong))
        entity = ops.cumsum(opens_by_row)
        faults = ops.take(ops.scatter(entity[:, None], wrong, (ops.shape(entity)[0] + 1,)), entity)
        right = opens & ops.equal(ops.transpose(ops.reshape(faults, ops.shape(gold))), 0)

        weights = (
            1.0 if sample_weight is None else ops.reshape(ops.cast(sample_weight, self.dtype), ops.shape(gold)[:1])
        )
        correct, support, predicted = (ops.sum(ops.cast(x, self.dtype) * weights) for x in (right, opens, other[1]))
        self.correct.assign_add(correct)
        self.counted.assign_add(support + predicted)

    def result(self) -> Tensor:
        return ops.divide_no_nan(2 * self.correct, self.counted)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"labels": list(self.labels), "scheme": self.scheme}

    def _read(self, layout: Layout, tags: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """[tokens, batch] each: the entity's type or -1, whether it opens here, and whether it continues here."""
        tags, size = layout.inward(tags), len(self.labels)
        known = layout.real & (tags >= 0) & (tags < size)
        tags = ops.where(known, tags, 0)
        kinds = ops.where(known, ops.take(self._kinds, tags), -1)
        continues = known & previous(known) & ops.take(self._continues, previous(tags) * size + tags)
        return kinds, (kinds >= 0) & ~continues, continues
