"""The cells of many lines at once, found by NumPy, so that only the cells that are wanted become strings."""

from dataclasses import dataclass

import numpy as np

from kerascrf.data.packing import ranges

_NEWLINE = ord("\n")
_SPACE = np.strings.isspace(np.arange(0x3002, dtype=np.uint32).view("U1"))  # no white space lies above U+3000
_CODEC = ("utf-32-le", "surrogatepass")


@dataclass(frozen=True)
class Column:
    """A stretch of each row of a text. What is asked of them is answered with a mask [rows]."""

    codes: np.ndarray  # the code points of the whole text
    starts: np.ndarray  # [rows]
    ends: np.ndarray  # [rows], exclusive

    def strings(self, chosen: np.ndarray) -> list[str]:
        """Those of some rows, given as a mask or as indices."""
        codes, _ = Column(self.codes, self.starts[chosen], self.ends[chosen])._as_lines()
        return codes.tobytes().decode(*_CODEC).split("\n")[:-1]

    def empty_or_padded(self) -> np.ndarray:
        return (self.starts == self.ends) | _is_space(self.codes[self.starts]) | _is_space(self.codes[self.ends - 1])

    def starts_with(self, prefix: str) -> np.ndarray:
        found = self.codes[self.starts] == ord(prefix[0])
        places = self.starts[found, None] + np.arange(len(prefix))  # [candidates, characters]
        found[found] = (self.codes.take(places, mode="clip") == list(map(ord, prefix))).all(1)
        return found

    def only_digits(self) -> np.ndarray:
        codes, starts = self._as_lines()
        return np.logical_and.reduceat((codes >= ord("0")) & (codes <= ord("9")) | (codes == _NEWLINE), starts)

    def _as_lines(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells copied end to end, each with a line feed after it, and where each starts in the copy."""
        sizes = self.ends + 1 - self.starts
        starts = np.cumsum(sizes) - sizes
        codes = self.codes[ranges(self.starts, sizes)]
        codes[starts + sizes - 1] = _NEWLINE
        return codes, starts


class Cells:
    """The rows are the lines that have `width` cells. A space for the delimiter stands for any run of white space."""

    def __init__(self, text: str, delimiter: str, width: int) -> None:
        self._codes = codes = np.frombuffer(f"\n{text}\n".encode(*_CODEC), "<u4")
        if delimiter == " ":
            edges = np.flatnonzero(np.diff(_is_space(codes))) + 1
            self._starts, self._ends = edges[::2], edges[1::2]  # [cells]
            breaks = np.flatnonzero(codes == _NEWLINE)  # [lines + 1]
            firsts = np.searchsorted(self._starts, breaks)
        else:
            edges = np.flatnonzero((codes == _NEWLINE) | (codes == ord(delimiter)))
            self._starts, self._ends = edges[:-1] + 1, edges[1:]
            firsts = np.flatnonzero(codes[edges] == _NEWLINE)
            breaks = edges[firsts]
        self.lines = Column(codes, breaks[:-1] + 1, breaks[1:])  # every line, whole
        self.is_row = np.diff(firsts) == width  # [lines]
        self._firsts = firsts[:-1][self.is_row]  # [rows], the index of each one's first cell

    def column(self, index: int) -> Column:
        cells = self._firsts + index
        return Column(self._codes, self._starts[cells], self._ends[cells])


def _is_space(codes: np.ndarray) -> np.ndarray:
    return _SPACE.take(codes, mode="clip")
