"""The model that puts a CRF on top of another, and trains both. Like the original, it trains on TensorFlow."""

import inspect
from typing import Any

import keras
from keras import ops

from kerascrf._system.private_api import nested_layers
from kerascrf.compat.tfa import layers
from kerascrf.compat.tfa.text.crf import crf_log_likelihood
from kerascrf.crf.scan import Tensor
from kerascrf.layers.fit_checks import refuse_class_weight
from kerascrf.layers.masking import read_mask


@keras.saving.register_keras_serializable(package="kerascrf.tfa")
class CRFModelWrapper(keras.Model):
    """Puts a `tfa.layers.CRF` on top of a model, and trains both with the CRF's loss. A call returns the best tags.

    Args:
        base_model: maps the inputs to features [batch, tokens, features].
        units: the number of labels. Any further arguments are those of `tfa.layers.CRF`.
    """

    def __init__(self, base_model: keras.Model, units: int, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        self.crf_layer = layers.CRF(units, *args, **kwargs)
        self.base_model = base_model
        self.supports_masking = True
        self._crf_loss = keras.metrics.Mean(name="crf_loss")

    def build(self, input_shape: Any) -> None:
        if not self.base_model.built:
            self.base_model.build(input_shape)
        if not self.crf_layer.built:
            self.crf_layer.build(self.base_model.compute_output_shape(input_shape))

    def call(
        self, inputs: Any, training: bool | None = None, mask: Any = None, return_crf_internal: bool = False
    ) -> Any:
        has_mask = any(x is not None for x in keras.tree.flatten(mask))
        mask_argument = {"mask": mask} if has_mask else {}
        features = self.base_model(inputs, training=training, **mask_argument)
        if read_mask(features) is None and _loses_its_mask(self.base_model):
            raise ValueError(
                "base_model: expected its mask to reach the CRF, but got none. Keras 3's recurrent layers drop it; "
                "kerascrf.layers.Bidirectional keeps it, and has the same weights."
            )
        tags, *internals = self.crf_layer(features)
        return (tuple(internals), tags) if return_crf_internal else tags

    def unpack_training_data(self, data: Any) -> tuple[Any, Tensor, Tensor | None]:
        """Split a batch into the inputs, the tags, and the sample weights or None."""
        return keras.utils.unpack_x_y_sample_weight(data)

    def compute_crf_loss(
        self, potentials: Tensor, sequence_length: Tensor, kernel: Tensor, y: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        """Average the negative log-likelihood of the tags `y` over the rows. `kernel` holds the transitions."""
        log_likelihoods, _ = crf_log_likelihood(potentials, y, sequence_length, kernel)
        losses = -log_likelihoods
        if sample_weight is not None:
            losses = losses * ops.cast(sample_weight, losses.dtype)
        return ops.mean(losses)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Train as Keras does, but raise for `class_weight`."""
        call = inspect.signature(super().fit).bind(*args, **kwargs)
        refuse_class_weight(call.arguments.get("class_weight"))
        return super().fit(*args, **kwargs)

    def train_step(self, *arguments: Any) -> dict[str, Tensor]:
        return self._step(arguments[-1], training=True)

    def test_step(self, *arguments: Any) -> dict[str, Tensor]:
        return self._step(arguments[-1], training=False)

    def get_config(self) -> dict[str, Any]:
        return self.crf_layer.get_config() | {"base_model": keras.saving.serialize_keras_object(self.base_model)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "CRFModelWrapper":
        base_model = keras.saving.deserialize_keras_object(config["base_model"])
        return cls(**config | {"base_model": base_model})

    def _step(self, data: Any, training: bool) -> dict[str, Tensor]:
        if keras.backend.backend() != "tensorflow":
            raise NotImplementedError("CRFModelWrapper trains on TensorFlow; kerascrf.layers.CRFModel on any backend")
        import tensorflow as tf

        x, y, sample_weight = self.unpack_training_data(data)
        with tf.GradientTape() as tape:
            (potentials, lengths, kernel), tags, *_ = self(x, training=training, return_crf_internal=True)
            crf_loss = self.compute_crf_loss(potentials, lengths, kernel, y, sample_weight)
            loss = crf_loss + sum(ops.cast(ops.sum(extra), crf_loss.dtype) for extra in self.losses)
            scaled = self.optimizer.scale_loss(loss) if training else loss
        if training:
            self.optimizer.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)
        rows = ops.shape(tags)[0]
        loss_tracker = next(metric for metric in self.metrics if metric.name == "loss")
        loss_tracker.update_state(loss, sample_weight=rows)
        self._crf_loss.update_state(crf_loss, sample_weight=rows)
        return self.compute_metrics(x, y, tags)


def _loses_its_mask(model: keras.Model) -> bool:
    """Return whether a model makes a mask and has a recurrent layer, which drops it in Keras 3 but kept it in 2."""
    parts = nested_layers(model)
    makes_mask = any(isinstance(part, keras.layers.Masking) or getattr(part, "mask_zero", False) for part in parts)
    return makes_mask and any(isinstance(part, keras.layers.RNN) and part.return_sequences for part in parts)
