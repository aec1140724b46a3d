"""The mode in which the chain and the recurrent layers are traced: for ordinary use, a training step, or an export.

Keras gives a layer no argument for this, so the mode holds for the duration of a `with use_mode(...)` block. It
chooses the operators that go into a graph. With the exception of `tie_breaker`, it changes no result.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np


class NativeLoops(Protocol):
    """An exporter that writes each loop as an operator of its own format."""

    def scan(self, step: Any, state: Any, inputs: Any, like: Any, reverse: bool) -> Any:
        """Stand in for `kerascrf.crf.scan.scan`."""

    def recurrence(self, cell: Any, x: Any, mask: Any, weights: Any) -> Any:
        """Stand in for a recurrent layer on right-padded rows, given the weights of each direction."""


@dataclass(frozen=True)
class Mode:
    """How the chain and the recurrent layers are traced.

    Attributes:
        xla: they may compile their own loops with XLA. If false, plain operators go into the caller's graph.
        compiled_recurrences: a recurrent layer does so too, and not the chain alone. That is for a step which runs
            many times and is never saved: a SavedModel that holds XLA does not run in TensorFlow Serving.
        cudnn: a recurrent layer may use cuDNN on a GPU.
        right_padded: the caller promises that no mask has a hole, which saves the chain from moving tokens. It
            needs `xla=False`, because compiled functions are shared with callers that make no such promise.
        exporting: the graph is for inference, so it needs no backward pass.
        native_loops: the exporter that takes over every loop, if any.
        tie_breaker: maps the shape of the emissions to a small bonus for each, which counts in decoding alone.
            The check of an export uses it to learn whether two paths are tied.
        named_tensors: collects the tensors that layers pass to `name_tensor`, for an exporter.
    """

    xla: bool = True
    compiled_recurrences: bool = False
    cudnn: bool = True
    right_padded: bool = False
    exporting: bool = False
    native_loops: NativeLoops | None = None
    tie_breaker: Callable[[tuple[int, ...]], np.ndarray] | None = None
    named_tensors: dict[str, Any] | None = None


DEFAULT = Mode()
# The trainer decides itself which steps are worth compiling, and it packs its rows without holes.
TRAINING_STEP = Mode(xla=False, right_padded=True)
# An artifact must run anywhere.
EXPORT = Mode(xla=False, cudnn=False, exporting=True)

_current = ContextVar("mode", default=DEFAULT)


def current_mode() -> Mode:
    """Return the mode of the innermost `use_mode` block, or `DEFAULT` outside any."""
    return _current.get()


@contextmanager
def use_mode(mode: Mode) -> Iterator[None]:
    """Trace and run layers in `mode` for the duration of a `with` block, in this thread."""
    token = _current.set(mode)
    try:
        yield
    finally:
        _current.reset(token)


def name_tensor(name: str, tensor: Any) -> Any:
    """Tell any exporter that a tensor is to have this name in the artifact, and return the tensor."""
    named_tensors = current_mode().named_tensors
    if named_tensors is not None:
        named_tensors[name] = tensor
    return tensor


def without_xla() -> AbstractContextManager[None]:
    """Trace plain operators only inside a `with` block, for a runtime that has no XLA, such as TensorFlow Serving."""
    return use_mode(replace(current_mode(), xla=False, exporting=True))


def with_compiled_recurrences() -> AbstractContextManager[None]:
    """Let recurrent layers compile their loops inside a `with` block, where the mode allows XLA."""
    return use_mode(replace(current_mode(), compiled_recurrences=True))


def assume_right_padded() -> AbstractContextManager[None]:
    """Promise that no mask has a hole inside a `with` block. The chain makes use of it where the mode allows.

    The chain then reads a hole as the end of a sentence, by which `inference.batching` packs the rows that it decodes.
    """
    mode = current_mode()
    return use_mode(replace(mode, right_padded=not mode.xla))
