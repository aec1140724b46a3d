"""A frozen encoder's features for the training text, computed once and kept on disk so that memory stays bounded."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError
from kerascrf.teacher.worker import ProgressBars
from kerascrf.teacher.worker.rows import EncoderRow, sentence_lengths

_DTYPE = np.dtype(np.float16)
_LARGEST = np.finfo(_DTYPE).max
_MEGABYTE = 10**6


@dataclass(frozen=True)
class FeatureFile:
    """A bare float16 array [tokens, features], which holds the tokens of some batches end to end."""

    path: Path
    features: int

    @property
    def _token_bytes(self) -> int:
        return self.features * _DTYPE.itemsize

    def fill(
        self, batches: list[list[EncoderRow]], encode: Callable[[list[EncoderRow]], np.ndarray], bars: ProgressBars
    ) -> None:
        """Append the features of each batch, going on after the last whole batch of an earlier call.

        Args:
            batches: the rows of the training text.
            encode: gives a batch's features, [tokens, features].
            bars: show the progress.

        Raises:
            KerasCRFError: at once, if the disk lacks the room.
        """
        starts = np.cumsum([0, *(sentence_lengths(batch).sum() for batch in batches)]).tolist()  # in tokens
        with self.path.open("ab") as file:
            stored_tokens = file.tell() // self._token_bytes
            first_missing = int(np.searchsorted(starts, stored_tokens, "right")) - 1
            file.truncate(starts[first_missing] * self._token_bytes)
            self._require_room(starts[-1] - starts[first_missing])
            bars.begin("The frozen encoder reads", starts[-1], "token", starts[first_missing])
            for index in range(first_missing, len(batches)):
                features = encode(batches[index]).clip(-_LARGEST, _LARGEST)
                file.write(features.astype(_DTYPE).tobytes())
                bars.progress(starts[index + 1])

    def read(self, firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Read the sentences that start at the tokens `firsts`: float32 [tokens, features], end to end."""
        sentences = []
        with self.path.open("rb") as file:
            for first, length in zip(firsts.tolist(), lengths.tolist(), strict=True):
                file.seek(first * self._token_bytes)
                sentences.append(np.frombuffer(file.read(length * self._token_bytes), _DTYPE))
        return np.concatenate(sentences, dtype=np.float32).reshape(-1, self.features)

    def _require_room(self, tokens: int) -> None:
        needed, free = tokens * self._token_bytes, shutil.disk_usage(self.path.parent).free
        if needed > free:
            raise KerasCRFError(
                f"The teacher needs {needed / _MEGABYTE:,.0f} MB in {printable(str(self.path.parent))} while it "
                f"trains, and {free / _MEGABYTE:,.0f} MB are free. Make room, or give an --out on another disk."
            )
