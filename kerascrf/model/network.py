"""The layers of a tagger, which the Keras model and the packed training step both call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
from keras import ops

from kerascrf.crf.scan import Tensor
from kerascrf.data.tagset import Tagset
from kerascrf.layers.decoder import Decoder, LengthMask
from kerascrf.layers.recurrent import Bidirectional, Unidirectional
from kerascrf.layers.spelling import Spelling
from kerascrf.model.lexicon import Lexicon
from kerascrf.model.pretrained import Pretrained
from kerascrf.settings import Settings

CELLS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}


class Network:
    """`model` goes from `tokens` and `lengths` to the artifacts' outputs, and is what a run saves."""

    def __init__(
        self, settings: Settings, lexicon: Lexicon, tagset: Tagset, metadata: dict[str, Any], vectors: Pretrained | None
    ) -> None:
        self.embedding = keras.layers.Embedding(lexicon.lookup.keys.shape[0], settings.feature_dim, name="embedding")
        self.spelling, self.vectors = None, vectors
        if settings.char_filters:
            self.spelling = Spelling(lexicon.alphabet.rows, settings.char_dim, settings.char_filters, name="spelling")
        self.recurrent = [_recurrent(settings, f"recurrent_{depth + 1}") for depth in range(settings.layers)]
        self.decoder = Decoder(tagset, metadata, learn_transitions=settings.head == "crf", name="crf")

        tokens = keras.Input((None, None), dtype="int32", name="tokens")
        lengths = keras.Input((), dtype="int32", name="lengths")
        mask = LengthMask(name="mask")(tokens, lengths)
        keys, characters, owners = lexicon.keys(tokens, mask)
        embedded = self.embedding(lexicon.lookup(keys))
        spelt = self.spelling(characters, owners, mask) if self.spelling else None
        hidden = self.encode(embedded, spelt, vectors.layer(keys, mask) if vectors else None, mask)
        self.model = keras.Model({"tokens": tokens, "lengths": lengths}, self.decoder(hidden, mask=mask), name="tagger")
        self.weights = self.model.trainable_weights + (vectors.projections if vectors else [])  # all that is learnt

    def encode(
        self,
        embedded: Tensor,
        spelt: Tensor | None,
        pretrained: Tensor | None,
        mask: Tensor,
        starts: Tensor | None = None,
        drop: Callable[[Tensor, int], Tensor] = lambda x, place: x,
    ) -> Tensor:
        """The CRF's input. `embedded` is [batch, tokens, features, dim], and the next two [batch, tokens, width].

        A token's vectors are added, not put side by side: a wide input would be most of the recurrent layer's work.
        """
        x, *terms = (drop(x, -1 - n) for n, x in enumerate(ops.unstack(embedded, axis=2)))
        x = sum([*terms, *([] if pretrained is None else [pretrained])], x)
        if spelt is not None:
            spelt = drop(spelt, 0)
            x = x + spelt if spelt.shape[2] == x.shape[2] else ops.concatenate([x, spelt], axis=2)
        for depth, layer in enumerate(self.recurrent, 1):
            x = layer(x, mask=mask, starts=starts)
            x = drop(x if x.dtype == "float32" else ops.cast(x, "float32"), depth)
        return x

    @contextmanager
    def computing_in(self, policy: str) -> Iterator[None]:
        """The recurrent layers have this policy for the time of the block, so it never reaches a saved model."""
        inner = [
            getattr(x, name, None) for x in self.recurrent for name in ("forward_layer", "backward_layer", "layer")
        ]
        layers = [*self.recurrent, *filter(None, inner), *(layer.cell for layer in filter(None, inner))]
        try:
            for layer in layers:
                layer.dtype_policy = policy
            yield
        finally:
            for layer in layers:
                layer.dtype_policy = "float32"


def _recurrent(settings: Settings, name: str) -> keras.layers.Layer:
    layer = CELLS[settings.cell](settings.units, return_sequences=True, name=f"{name}_{settings.cell}")
    return (
        Bidirectional(layer, right_padded=True, name=name)
        if settings.bidirectional
        else Unidirectional(layer, name=name)
    )
