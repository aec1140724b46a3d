"""A functional model that trains and predicts through the CRF layers among its outputs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
from keras import ops, tree
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask
from keras.src.backend.common.symbolic_scope import in_symbolic_scope

from kerascrf.crf.scan import Tensor
from kerascrf.layers.crf import CRF
from kerascrf.layers.fit_checks import ForbiddenPathCheck, refuse_class_weight


class Decoded(NamedTuple):
    tags: Tensor
    mask: Tensor


@keras.saving.register_keras_serializable(package="kerascrf")
class CRFModel(keras.Model):
    """`keras.Model(inputs, outputs)`, where an output that comes straight from a `CRF` brings its loss and decoder.

    Calling the model gives emissions, and `predict` gives Viterbi tags. The loss is the mean over rows of the negative
    log-likelihood. Metrics see the Viterbi tags, one-hot and masked. `compile(loss=...)` is for the other outputs.

    >>> words = keras.Input((None,), dtype="int32")
    >>> model = CRFModel(words, CRF(3)(keras.layers.Embedding(10, 4, mask_zero=True)(words)))
    >>> model.compile("adam")
    >>> model.predict(ops.ones((2, 5), "int32"), verbose=0).shape
    (2, 5)
    """

    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(inputs, outputs, name=name, **kwargs)
        if tree.is_nested(outputs) and len(outputs) != len(self.outputs):
            raise ValueError(f"outputs: expected one tensor, or a flat list or dict of them, but got {outputs}")
        if not any(self._crfs()):
            raise ValueError(f"outputs: expected that of a CRF layer among them, but got those of {self.output_names}")

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, loss_weights: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        crfs = self._crfs()
        if isinstance(loss, list | tuple) and len(loss) == crfs.count(None):
            others = iter(loss)
            loss = [None if crf else next(others) for crf in crfs]
        elif not tree.is_nested(loss) and None in crfs:
            loss = [None if crf else loss for crf in crfs]
        losses = self._by_output("loss", loss, None)
        for crf, given in zip(crfs, losses, strict=True):
            if crf and given is not None and not isinstance(given, ChainLoss):
                raise ValueError(f"loss: expected none for {crf.name!r}, which has its own, but got {given!r}")
        losses = [ChainLoss(crf) if crf else given for crf, given in zip(crfs, losses, strict=True)]
        if loss_weights is not None:
            loss_weights = self._packed(self._by_output("loss_weights", loss_weights, 1.0))
        super().compile(optimizer, self._packed(losses), loss_weights, *args, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves a loaded model uncompiled if its class overrides `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Train as Keras does, but raise for `class_weight`, and for a gold path that a CRF forbids."""
        call = inspect.signature(super().fit).bind(*args, **kwargs)
        refuse_class_weight(call.arguments.get("class_weight"))
        callbacks, check = call.arguments.get("callbacks"), self._forbidden_path_check()
        if isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = callbacks.callbacks
        call.arguments["callbacks"] = [check, *tree.flatten(callbacks or [])]
        return super().fit(*call.args, **call.kwargs)

    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """Take one step, with the checks of `fit`."""
        refuse_class_weight(class_weight)
        results = super().train_on_batch(x, y, sample_weight, return_dict=return_dict)
        self._forbidden_path_check().check(self.get_metrics_result(), "this batch")
        return results

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Tensor]:
        if self._compile_metrics is not None:
            y_pred = self._map(_one_hot, y_pred)
            if sample_weight is not None:  # one a row, to broadcast over its tokens
                weights = zip(self._crfs(), self._by_output("sample_weight", sample_weight, None), strict=True)
                sample_weight = [ops.reshape(w, (-1, 1)) if crf and w is not None else w for crf, w in weights]
                sample_weight = self._packed(sample_weight)
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def predict_step(self, *arguments: Any) -> Any:
        outputs = super().predict_step(*arguments)
        if keras.backend.backend() != "jax":
            return self._map(_tags, outputs)
        with self._holding(*arguments[0]):
            return self._map(_tags, outputs[0]), outputs[1]

    def compute_loss_and_updates(self, trainable: Any, fixed: Any, *args: Any, **kwargs: Any) -> Any:
        """On JAX, metrics are updated where neither weights nor masks reach, so the tags are found here."""
        loss, (unscaled, outputs, *state) = super().compute_loss_and_updates(trainable, fixed, *args, **kwargs)
        with self._holding(trainable, fixed):
            return loss, (unscaled, self._map(_decoded, outputs), *state)

    def _forbidden_path_check(self) -> ForbiddenPathCheck:
        keys = ["loss"] if len(self.outputs) == 1 else [f"{name}_loss" for name in self._output_keys()]
        return ForbiddenPathCheck({key: crf.name for key, crf in zip(keys, self._crfs(), strict=True) if crf})

    def _output_keys(self) -> list[str]:
        """The name by which arguments and logs know each output: its key in a dict, or else its layer's name."""
        structure = self._outputs_struct
        keyed = isinstance(structure, dict)
        return [key for (key,), _ in tree.flatten_with_path(structure)] if keyed else self.output_names

    def _holding(self, trainable: Any, fixed: Any) -> keras.StatelessScope:
        variables = [*self.trainable_variables, *self.non_trainable_variables]
        return keras.StatelessScope(list(zip(variables, [*trainable, *fixed], strict=True)))

    def _crfs(self) -> list[CRF | None]:
        sources = [output._keras_history.operation for output in self.outputs]
        return [source if isinstance(source, CRF) else None for source in sources]

    def _map(self, function: Callable[[CRF, Tensor], Any], outputs: Any) -> Any:
        """The outputs, with `function` applied to those of CRF layers."""
        crfs = self._packed(self._crfs())
        if isinstance(crfs, CRF):
            return function(crfs, outputs)
        places = tree.flatten_with_path(crfs)
        return self._packed([function(crf, outputs[key]) if crf else outputs[key] for (key,), crf in places])

    def _packed(self, flat: list[Any]) -> Any:
        """In the structure that a call returns, which is no list if there is one output."""
        structure = self._outputs_struct
        return flat[0] if len(flat) == 1 and not isinstance(structure, dict) else tree.pack_sequence_as(structure, flat)

    def _by_output(self, argument: str, given: Any, default: Any) -> list[Any]:
        """One value an output, from one for all, a list, or a dict by name that may leave some out."""
        if not tree.is_nested(given):
            return [given] * len(self.outputs)
        names = self._output_keys()
        if isinstance(given, Mapping) and set(given) <= set(names):
            return [given.get(name, default) for name in names]
        if not isinstance(given, Mapping) and len(given) == len(names):
            return list(given)
        raise ValueError(f"{argument}: expected values for the outputs {names}, but got {given!r}")


@keras.saving.register_keras_serializable(package="kerascrf")
class ChainLoss(keras.losses.Loss):
    """A layer's own loss, in the form that Keras weights, averages and logs. `compile` binds it to the layer."""

    def __init__(self, crf: CRF | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.crf = crf

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        assert self.crf is not None
        rows = self.crf.loss(y_pred, y_true, _mask(y_pred))
        if sample_weight is not None:
            if tuple(sample_weight.shape[1:]) not in ((), (1,)):
                shape = tuple(sample_weight.shape)
                raise ValueError(f"sample_weight: expected one for each row, [batch], but got shape {shape}")
            # A weight of 0 drops a row, even one whose loss is infinite.
            rows = ops.where(ops.equal(ops.reshape(sample_weight, (-1,)), 0), 0, rows)
        return super().__call__(rows, rows, sample_weight)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_pred


def _mask(emissions: Tensor) -> Tensor | None:
    """Keras' own mask. Its dry run for shapes has none, and needs none."""
    return ops.ones_like(emissions[..., 0], "bool") if in_symbolic_scope() else get_keras_mask(emissions)


def _tags(crf: CRF, emissions: Tensor) -> Tensor:
    return crf.decode(emissions, _mask(emissions))


def _decoded(crf: CRF, emissions: Tensor) -> Decoded:
    return Decoded(_tags(crf, emissions), _mask(emissions))


def _one_hot(crf: CRF, output: Tensor | Decoded) -> Tensor:
    tags, mask = output if isinstance(output, Decoded) else _decoded(crf, output)
    one_hot = ops.one_hot(tags, crf.units)
    set_keras_mask(one_hot, mask)
    return one_hot
