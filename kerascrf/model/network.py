"""The layers of a tagger, which the Keras model and the packed training step both call."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerascrf.data.tagset import Tagset
from kerascrf.layers.decoder import Decoder, LengthMask
from kerascrf.layers.recurrent import Bidirectional, Unidirectional
from kerascrf.layers.spelling import Spelling
from kerascrf.model.lexicon import Lexicon
from kerascrf.scan import Tensor
from kerascrf.settings import Settings

CELLS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}


class Network:
    """`model` goes from `tokens` and `lengths` to the artifacts' outputs, and is what a run saves."""

    def __init__(self, settings: Settings, lexicon: Lexicon, tagset: Tagset, metadata: dict[str, Any]) -> None:
        self.embedding = keras.layers.Embedding(lexicon.lookup.keys.shape[0], settings.feature_dim, name="embedding")
        self.spelling = None
        if settings.char_filters:
            self.spelling = Spelling(lexicon.alphabet.rows, settings.char_dim, settings.char_filters, name="spelling")
        self.recurrent = [_recurrent(settings, f"recurrent_{depth + 1}") for depth in range(settings.layers)]
        self.decoder = Decoder(tagset, metadata, learn_transitions=settings.head == "crf", name="crf")

        tokens = keras.Input((None, None), dtype="int32", name="tokens")
        lengths = keras.Input((), dtype="int32", name="lengths")
        mask = LengthMask(name="mask")(tokens, lengths)
        keys, characters = lexicon.keys(tokens, mask)
        embedded = self.embedding(lexicon.lookup(keys))
        hidden = self.encode(embedded, self.spelling(characters) if self.spelling else None, mask)
        self.model = keras.Model({"tokens": tokens, "lengths": lengths}, self.decoder(hidden, mask=mask), name="tagger")

    def encode(
        self,
        embedded: Tensor,
        spelt: Tensor | None,
        mask: Tensor,
        starts: Tensor | None = None,
        drop: Callable[[Tensor, int], Tensor] = lambda x, depth: x,
    ) -> Tensor:
        """From `embedded` [batch, tokens, features, dim] and `spelt` [batch, tokens, filters] to the CRF's input."""
        x = ops.concatenate([*ops.unstack(embedded, axis=2), *([] if spelt is None else [spelt])], axis=2)
        for depth, layer in enumerate(self.recurrent):
            x = layer(drop(x, depth), mask=mask, starts=starts)
        return drop(x, len(self.recurrent))


def _recurrent(settings: Settings, name: str) -> keras.layers.Layer:
    layer = CELLS[settings.cell](settings.units, return_sequences=True, name=f"{name}_{settings.cell}")
    return (
        Bidirectional(layer, right_padded=True, name=name)
        if settings.bidirectional
        else Unidirectional(layer, name=name)
    )
