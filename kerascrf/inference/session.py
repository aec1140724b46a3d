"""Opening a model file, making sure that it is one of ours, and running it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError
from kerascrf.inference.integrity import verified_index
from kerascrf.inference.metadata import NEIGHBOURS, check_version, from_strings

OUTPUTS = ("tags", "confidence", "span_confidence")


class Session:
    """The stages that `kerascrf.export.stages` wrote, or the whole graph if another tool has saved the file again."""

    def __init__(self, path: Path) -> None:
        self.path, content = path, path.read_bytes()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # whole batches side by side are faster than one batch shared
        options.enable_mem_pattern = False  # it keeps a plan for each shape that it has seen
        options.log_severity_level = 4
        try:
            models = _stages(content)
        except (LookupError, RecursionError, TypeError, ValueError) as error:
            raise _damaged(path) from error
        del content  # large tables would otherwise be held three times over
        try:
            providers = ["CPUExecutionProvider"]
            self._stages = {name: onnxruntime.InferenceSession(x, options, providers) for name, x in models.items()}
            strings = self._stages["all"].get_modelmeta().custom_metadata_map
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            raise _damaged(path) from error
        self.metadata = _metadata(strings, path)
        self._staged, last = "features" in self._stages, self._stages["all"]
        self.by_word = self._staged and self.metadata.get(NEIGHBOURS) == 0  # features depend on the token alone
        self._inputs = [x.name for x in last.get_inputs()]
        self._outputs = dict(zip(OUTPUTS, (x.name for x in last.get_outputs()), strict=False))

    def run(self, outputs: Sequence[str], tokens: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
        """These outputs, for inputs without an empty axis."""
        if self._staged:
            return self.finish(outputs, *self.begin(tokens, lengths))
        return self._run("all", outputs, {"tokens": tokens, "lengths": lengths})

    def begin(self, tokens: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
        """The features [tokens, batch, width] that the first recurrent layer reads, and the mask [batch, tokens]."""
        return self._run("features", self._inputs, {"tokens": tokens, "lengths": lengths})

    def finish(self, outputs: Sequence[str], *begun: np.ndarray) -> list[np.ndarray]:
        names, inputs = [self._outputs[x] for x in outputs], dict(zip(self._inputs, begun, strict=True))
        return self._run("tags" if len(outputs) == 1 else "all", names, inputs)

    def _run(self, stage: str, outputs: Sequence[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        try:
            return self._stages[stage].run(outputs, inputs)
        except Exception as error:  # no input makes a sound model fail
            raise _damaged(self.path) from error


def _stages(content: bytes) -> dict[str, bytes]:
    """Check the file, and split it into one ONNX model for each stage."""
    index = verified_index(content)
    if index is None:
        return {"all": content}
    view, models = memoryview(content), {}
    for stage in ("features", "tags", "all"):
        parts = [view[start:end] for start, end in index[stage]["parts"]]
        models[stage] = b"".join([*parts, bytes.fromhex(index[stage]["ends"])])
    return models


def _metadata(strings: dict[str, str], path: Path) -> dict[str, Any]:
    version = strings.get("format_version", "")  # first, since a newer file may hold anything else
    check_version(strings | {"format_version": int(version)} if version.isdecimal() else {}, path)
    with suppress(KeyError, TypeError, ValueError, re.error):
        if _is_sound(metadata := from_strings(strings)):
            return metadata
    raise _damaged(path)


def _damaged(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is damaged, or is no ONNX model. Copy or export it again."))


def _is_sound(metadata: dict[str, Any]) -> bool:
    names = [metadata["task"], metadata["scheme"], metadata["token_pattern"], *metadata["labels"]]
    return (
        all(isinstance(name, str) and name for name in names)
        and all(isinstance(metadata[key], int) and metadata[key] > 0 for key in ("max_chars", "max_tokens"))
        and all(re.compile(value) for key, value in metadata.items() if key.endswith("_pattern"))
    )
