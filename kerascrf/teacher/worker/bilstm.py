"""The BiLSTM that stands between a frozen encoder and the teacher's CRF."""

import numpy as np
import torch

from kerascrf.text.packing import padded_indices

UNITS = 128  # in each direction
DROPOUT = 0.15
_MIN_DEVIATION = 1e-3  # of a feature, since a constant one cannot be scaled


class BiLSTM(torch.nn.Module):
    """Standardises an encoder's token features, projects them, and reads each sentence in both directions.

    Args:
        features: how many the encoder gives a token.
        units: the width of each direction.
    """

    def __init__(self, features: int, units: int = UNITS) -> None:
        super().__init__()
        self.units = units
        self.width = 2 * units  # of the projection, and of the output
        self.mean = torch.nn.Buffer(torch.zeros(features))
        self.deviation = torch.nn.Buffer(torch.ones(features))
        self.projection = torch.nn.Linear(features, self.width)
        # Two LSTMs, since a bidirectional one would read the padding first, or need slow packed sequences.
        self.left_to_right = torch.nn.LSTM(self.width, units, batch_first=True)
        self.right_to_left = torch.nn.LSTM(self.width, units, batch_first=True)
        self.dropout = torch.nn.Dropout1d(DROPOUT)

    def adapt(self, sample: torch.Tensor) -> None:
        """Measure each feature's mean and deviation on a sample [tokens, features]. A few dwarf all the others."""
        self.mean.copy_(sample.mean(0))
        self.deviation.copy_(sample.std(0, correction=0).clamp(min=_MIN_DEVIATION))

    def forward(self, features: torch.Tensor, lengths: np.ndarray) -> torch.Tensor:
        """Read sentences of these lengths, which lie end to end: [tokens, features] to [tokens, width]."""
        indices, mask = padded_indices(lengths.cumsum() - lengths, lengths)
        sentences = np.arange(len(lengths))[:, None]
        mirrored = np.where(mask, lengths[:, None] - 1 - np.arange(mask.shape[1]), 0)  # the padding stays at the end

        standardised = (features - self.mean) / self.deviation
        inputs = self._drop(self.projection(self._drop(standardised[indices])))  # [sentences, longest, width]
        from_left, _ = self.left_to_right(inputs)
        from_right, _ = self.right_to_left(inputs[sentences, mirrored])
        outputs = torch.cat([from_left, from_right[sentences, mirrored]], dim=-1)
        return self._drop(outputs)[mask]

    def _drop(self, values: torch.Tensor) -> torch.Tensor:
        """Apply variational dropout to [sentences, tokens, features]: a sentence loses a feature at all its tokens."""
        return self.dropout(values.transpose(1, 2)).transpose(1, 2)
