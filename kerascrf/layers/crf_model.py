"""A functional model that trains and predicts through the CRF layers among its outputs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
from keras import ops, tree

from kerascrf._system.older_keras import functional_constructor
from kerascrf._system.private_api import in_keras_dry_run
from kerascrf.crf.mode import with_compiled_recurrences
from kerascrf.crf.scan import Tensor
from kerascrf.layers.crf import CRF
from kerascrf.layers.fit_checks import ForbiddenPathCheck, refuse_class_weight
from kerascrf.layers.masking import attach_mask, read_mask


class Decoded(NamedTuple):
    """The Viterbi tags of a CRF's output, with its mask."""

    tags: Tensor  # [batch, tokens]
    mask: Tensor  # [batch, tokens]


@keras.saving.register_keras_serializable(package="kerascrf")
class CRFModel(keras.Model):
    """A functional model in which each output that comes straight from a `CRF` brings its own loss and decoder.

    Calling the model gives emissions, and `predict` gives Viterbi tags. The loss is the mean over rows of the negative
    log-likelihood. Metrics see the Viterbi tags, one-hot and masked. `compile(loss=...)` is for the other outputs.

    Args:
        inputs: the model's `keras.Input`s, as for `keras.Model`.
        outputs: a tensor, or a flat list or dict of them. At least one is the output of a `CRF`.
        name: the model's name.

    Examples:
        >>> words = keras.Input((None,), dtype="int32")
        >>> model = CRFModel(words, CRF(3)(keras.layers.Embedding(10, 4, mask_zero=True)(words)))
        >>> model.compile("adam")
        >>> model.predict(ops.ones((2, 5), "int32"), verbose=0).shape
        (2, 5)
    """

    @functional_constructor
    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(inputs, outputs, name=name, **kwargs)
        if tree.is_nested(outputs) and len(outputs) != len(self.outputs):
            raise ValueError(f"outputs: expected one tensor, or a flat list or dict of them, but got {outputs}")
        if not any(self._crf_by_output()):
            raise ValueError(f"outputs: expected that of a CRF layer among them, but got those of {self.output_names}")
        self._has_metrics = False

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """Configure the model for training as Keras does, with each CRF's own loss for its output.

        Args:
            optimizer: as for `keras.Model.compile`, as are any further arguments.
            loss: for the outputs that no CRF makes: one loss for all of them, a list, or a dict by name.
            loss_weights: a list with one weight for each output, or a dict by name in which 1 is the default.
            metrics: those of a CRF's output see its Viterbi tags, one-hot and masked.
            weighted_metrics: the same, weighted by `sample_weight`.
        """
        if loss_weights is not None:
            loss_weights = self._pack(self._one_per_output("loss_weights", loss_weights, 1.0))
        losses = self._pack(self._losses_by_output(loss))
        super().compile(optimizer, losses, loss_weights, metrics, weighted_metrics, *args, **kwargs)
        self._has_metrics = metrics is not None or weighted_metrics is not None

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Compile a loaded model. Keras' own method skips a class that overrides `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Train as Keras does, but raise for `class_weight`, and for a gold path that a CRF forbids."""
        call = inspect.signature(super().fit).bind(*args, **kwargs)
        refuse_class_weight(call.arguments.get("class_weight"))
        callbacks = call.arguments.get("callbacks")
        if isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = callbacks.callbacks
        call.arguments["callbacks"] = [self._forbidden_path_check(), *tree.flatten(callbacks or [])]
        return super().fit(*call.args, **call.kwargs)

    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """Take one training step as Keras does, with the checks of `fit`."""
        refuse_class_weight(class_weight)
        results = super().train_on_batch(x, y, sample_weight, return_dict=return_dict)
        self._forbidden_path_check().check(self.get_metrics_result(), "this batch")
        return results

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Tensor]:
        """Update the metrics as Keras does, with one-hot Viterbi tags in place of each CRF's emissions."""
        if self._has_metrics:
            y_pred = self._map_crf_outputs(_one_hot_tags, y_pred)
            if sample_weight is not None:
                sample_weight = self._weights_over_tokens(sample_weight)
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def train_step(self, *arguments: Any) -> Any:
        """Train on one batch as Keras does, with the recurrent layers' loops compiled."""
        with with_compiled_recurrences():
            return super().train_step(*arguments)

    def test_step(self, *arguments: Any) -> Any:
        """Evaluate one batch as Keras does, with the recurrent layers' loops compiled."""
        with with_compiled_recurrences():
            return super().test_step(*arguments)

    def predict_step(self, *arguments: Any) -> Any:
        """Predict one batch as Keras does, with Viterbi tags in place of each CRF's emissions."""
        if keras.backend.backend() != "jax":
            with with_compiled_recurrences():
                return self._map_crf_outputs(_viterbi_tags, super().predict_step(*arguments))
        # On JAX the step is stateless: it takes the variables' values, and returns the non-trainable ones.
        trainable_values, non_trainable_values = arguments[0]
        outputs, updated_values = super().predict_step(*arguments)
        with self._stateless_scope(trainable_values, non_trainable_values):
            return self._map_crf_outputs(_viterbi_tags, outputs), updated_values

    def compute_loss_and_updates(self, trainable: Any, non_trainable: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the loss on JAX, and decode too, since neither weights nor masks reach the metrics there."""
        loss, (unscaled, outputs, *state) = super().compute_loss_and_updates(trainable, non_trainable, *args, **kwargs)
        with self._stateless_scope(trainable, non_trainable):
            return loss, (unscaled, self._map_crf_outputs(_decode, outputs), *state)

    def _losses_by_output(self, loss: Any) -> list[Any]:
        """Return a loss for each output: a CRF's own, or else the one that `compile` was given."""
        crfs = self._crf_by_output()
        if isinstance(loss, list | tuple) and len(loss) == crfs.count(None):  # one for each of the other outputs
            remaining = iter(loss)
            loss = [None if crf else next(remaining) for crf in crfs]
        elif not tree.is_nested(loss) and None in crfs:  # one for all of the other outputs
            loss = [None if crf else loss for crf in crfs]
        losses = []
        for crf, given in zip(crfs, self._one_per_output("loss", loss, None), strict=True):
            if crf and given is not None and not isinstance(given, ChainLoss):
                raise ValueError(f"loss: expected none for {crf.name!r}, which has its own, but got {given!r}")
            losses.append(ChainLoss(crf) if crf else given)
        return losses

    def _weights_over_tokens(self, sample_weight: Any) -> Any:
        """Reshape the weights of each CRF's rows to [batch, 1], so that a metric broadcasts them over the tokens."""
        weights = self._one_per_output("sample_weight", sample_weight, None)
        for index, crf in enumerate(self._crf_by_output()):
            if crf and weights[index] is not None:
                weights[index] = ops.reshape(weights[index], (-1, 1))
        return self._pack(weights)

    def _forbidden_path_check(self) -> ForbiddenPathCheck:
        log_keys = ["loss"] if len(self.outputs) == 1 else [f"{name}_loss" for name in self._output_keys()]
        crfs = zip(log_keys, self._crf_by_output(), strict=True)
        return ForbiddenPathCheck({key: crf.name for key, crf in crfs if crf})

    def _output_keys(self) -> list[str]:
        """Return the name by which arguments and logs know each output: its key in a dict, or else its layer's name."""
        if isinstance(self.output, dict):
            return [key for (key,), _ in tree.flatten_with_path(self.output)]
        return list(self.output_names)

    def _stateless_scope(self, trainable_values: Any, non_trainable_values: Any) -> keras.StatelessScope:
        """Return a scope in which the model's variables have these values."""
        variables = [*self.trainable_variables, *self.non_trainable_variables]
        values = [*trainable_values, *non_trainable_values]
        return keras.StatelessScope(list(zip(variables, values, strict=True)))

    def _crf_by_output(self) -> list[CRF | None]:
        """Return the CRF that makes each output, or None where another layer does."""
        crfs = {layer.name: layer for layer in self.layers if isinstance(layer, CRF)}
        return [crfs.get(name) for name in self.output_names]

    def _map_crf_outputs(self, function: Callable[[CRF, Tensor], Any], outputs: Any) -> Any:
        """Apply `function` to each output that a CRF makes, and leave the others as they are."""
        crfs = self._pack(self._crf_by_output())
        if isinstance(crfs, CRF):
            return function(crfs, outputs)
        crfs_by_key = tree.flatten_with_path(crfs)
        return self._pack([function(crf, outputs[key]) if crf else outputs[key] for (key,), crf in crfs_by_key])

    def _pack(self, values: list[Any]) -> Any:
        """Put one value for each output into the structure that a call returns. A lone output is in no list."""
        if len(values) == 1 and not isinstance(self.output, dict):
            return values[0]
        return tree.pack_sequence_as(self.output, values)

    def _one_per_output(self, argument: str, given: Any, default: Any) -> list[Any]:
        """List a value for each output, given one for all, a list, or a dict by name that may leave some out."""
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
    """Wraps `CRF.loss` as a loss that Keras weights, averages and logs. `CRFModel.compile` binds it to the layer."""

    def __init__(self, crf: CRF | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.crf = crf

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        assert self.crf is not None
        losses = self.crf.loss(y_pred, y_true, _mask_of(y_pred))  # [batch]
        if sample_weight is not None:
            if tuple(sample_weight.shape[1:]) not in ((), (1,)):
                shape = tuple(sample_weight.shape)
                raise ValueError(f"sample_weight: expected one for each row, [batch], but got shape {shape}")
            # A weight of 0 drops a row, even one whose loss is infinite.
            dropped = ops.equal(ops.reshape(sample_weight, (-1,)), 0)
            losses = ops.where(dropped, 0, losses)
        # Keras only weights and averages them. Given the emissions, it would apply their mask of tokens to the rows.
        return super().__call__(losses, losses, sample_weight)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_pred


def _mask_of(emissions: Tensor) -> Tensor | None:
    """Return the mask of a CRF's output. Keras' dry run for shapes carries none, so there every token counts."""
    if in_keras_dry_run():
        return ops.ones_like(emissions[..., 0], "bool")
    return read_mask(emissions)


def _decode(crf: CRF, emissions: Tensor) -> Decoded:
    mask = _mask_of(emissions)
    return Decoded(crf.decode(emissions, mask), mask)


def _viterbi_tags(crf: CRF, emissions: Tensor) -> Tensor:
    return _decode(crf, emissions).tags


def _one_hot_tags(crf: CRF, output: Tensor | Decoded) -> Tensor:
    """Return the Viterbi tags as [batch, tokens, labels], with the mask attached. On JAX they are decoded already."""
    tags, mask = output if isinstance(output, Decoded) else _decode(crf, output)
    return attach_mask(ops.one_hot(tags, crf.units), mask)
