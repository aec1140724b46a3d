"""Loading a tagger's ONNX file, checking it, and running it on ONNX Runtime.

ONNX Runtime runs every node of a model, whichever outputs are fetched. So the graph is cut, at tensors that the export
has named, into three stages that run as models of their own:

- `features`: from `tokens` and `lengths` to the first recurrent layer's input, and the mask.
- `tags`: from those to the tags. It skips the confidences, which are half the time of one sentence.
- `all`: from those to all outputs.

A file that cannot be cut there, because it is older or another tool has rewritten its graph, runs whole.
"""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from google.protobuf.message import DecodeError

from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError
from kerascrf.inference.integrity import is_damaged
from kerascrf.inference.metadata import CHECKSUMS, NEIGHBOURS, check_version, from_strings
from kerascrf.inference.onnx_graph import CannotExtract, Extractor, ModelProto, SerialisedModel, metadata_strings

INPUTS = ("tokens", "lengths")
OUTPUTS = ("tags", "confidence", "span_confidence")

# The tensors at which the graph is cut. The graph pads an empty axis of its inputs, and its last step slices that
# padding off the outputs. Stages get no empty axis, so they end before that step.
FEATURES, MASK = "cut/features", "cut/mask"
UNSLICED = {output: f"cut/{output}" for output in OUTPUTS}
CUTS = (FEATURES, MASK, *UNSLICED.values())

STAGE_ENDS = {  # the inputs and the outputs of each stage
    "features": (INPUTS, (FEATURES, MASK)),
    "tags": ((FEATURES, MASK), (UNSLICED["tags"],)),
    "all": ((FEATURES, MASK), tuple(UNSLICED.values())),
}
WHOLE = "whole"  # the only stage of a file that is not cut
LOG_FATAL_ONLY = 4


class Session:
    """A tagger's ONNX file, ready to run. No input may have an empty axis.

    Args:
        path: the file.

    Attributes:
        metadata: what the file says about itself.
        is_cut: whether the file runs in stages. Only then can `features` and `decode` be called.
        has_word_features: whether it does, and a token's features depend on that token alone, so that they may be
            computed once for each distinct word.

    Raises:
        KerasCRFError: the file is damaged, is somebody else's model, or has a newer format.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            strings, models = _read_stages(path)
        except KerasCRFError:
            raise
        except (DecodeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise _damaged(path) from error
        self._stages = {name: _Stage(model, path) for name, model in models.items()}
        self.is_cut = WHOLE not in models
        self._stages["features" if self.is_cut else WHOLE].load()
        self.metadata = _checked_metadata(strings, path)
        self.has_word_features = self.is_cut and self.metadata.get(NEIGHBOURS) == 0

    def run(self, outputs: Sequence[str], tokens: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
        """Compute some of the model's outputs.

        Args:
            outputs: names from `OUTPUTS`.
            tokens: int32 [batch, tokens, chars], code points.
            lengths: int32 [batch].

        Returns:
            Each output, as [batch, tokens].
        """
        if not self.is_cut:
            return self._stages[WHOLE].run(outputs, {"tokens": tokens, "lengths": lengths})
        features, mask = self.features(tokens, lengths)
        return self.decode(outputs, features, mask)

    def features(self, tokens: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
        """Compute the first recurrent layer's input [batch, tokens, width] and the mask [batch, tokens]."""
        return self._stages["features"].run((FEATURES, MASK), {"tokens": tokens, "lengths": lengths})

    def decode(self, outputs: Sequence[str], features: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
        """Compute `outputs`, each [batch, tokens], from the results of `features`."""
        stage = "tags" if tuple(outputs) == ("tags",) else "all"
        return self._stages[stage].run([UNSLICED[name] for name in outputs], {FEATURES: features, MASK: mask})


class _Stage:
    """One stage, which ONNX Runtime loads when it is first needed. Most callers need only two of the three."""

    def __init__(self, model: SerialisedModel, path: Path) -> None:
        self._model, self._path = model, path
        self._session: onnxruntime.InferenceSession | None = None
        self._loading = threading.Lock()

    def load(self) -> onnxruntime.InferenceSession:
        with self._loading:
            if self._session is None:
                try:
                    self._session = _inference_session(self._model)
                except Exception as error:  # ONNX Runtime's errors have no base class of their own
                    raise _damaged(self._path) from error
                del self._model  # the runtime has copied its weights
        return self._session

    def run(self, outputs: Sequence[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        session = self._session or self.load()
        try:
            return session.run(outputs, inputs)
        except Exception as error:  # no input makes a sound model fail
            raise _damaged(self._path) from error


def _inference_session(model: SerialisedModel) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # whole batches side by side are faster than one batch shared
    options.enable_mem_pattern = False  # it keeps a plan for each shape that it has seen
    options.log_severity_level = LOG_FATAL_ONLY
    if model.external_data:
        locations, buffers = list(model.external_data), list(model.external_data.values())
        options.add_external_initializers_from_files_in_memory(locations, buffers, list(map(len, buffers)))
    return onnxruntime.InferenceSession(model.content, options, ["CPUExecutionProvider"])


def _read_stages(path: Path) -> tuple[dict[str, str], dict[str, SerialisedModel]]:
    """Read and check a file, and return its metadata with one serialised model for each stage."""
    content = path.read_bytes()
    model = ModelProto.FromString(content)
    if is_damaged(model, content):
        remedy = "Copy or export it again."
        if CHECKSUMS in metadata_strings(model):
            remedy += f" If it was changed on purpose, remove the entry {CHECKSUMS!r} from its metadata."
        raise KerasCRFError(printable(f"{path} is damaged: its checksum fails. {remedy}"))
    extractor = Extractor(model)
    try:
        stages = {name: extractor.extract(inputs, outputs) for name, (inputs, outputs) in STAGE_ENDS.items()}
    except CannotExtract:
        stages = {WHOLE: SerialisedModel(content, {})}
    return metadata_strings(model), stages


def _checked_metadata(strings: dict[str, str], path: Path) -> dict[str, Any]:
    """Parse a file's metadata, and refuse it unless it is that of a tagger in a format that we read."""
    version = strings.get("format_version", "")  # first, since a newer file may hold anything else
    check_version(strings | {"format_version": int(version)} if version.isdecimal() else {}, path)
    with suppress(KeyError, TypeError, ValueError, re.error):
        metadata = from_strings(strings)
        if _is_valid(metadata):
            return metadata
    raise _damaged(path)


def _is_valid(metadata: dict[str, Any]) -> bool:
    names = [metadata["task"], metadata["scheme"], metadata["token_pattern"], *metadata["labels"]]
    limits = [metadata["max_chars"], metadata["max_tokens"]]
    patterns = [value for key, value in metadata.items() if key.endswith("_pattern")]
    return (
        all(isinstance(name, str) and name for name in names)
        and all(isinstance(limit, int) and limit > 0 for limit in limits)
        and all(map(re.compile, patterns))
    )


def _damaged(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is damaged, or is no ONNX model. Copy or export it again."))
