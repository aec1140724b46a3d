"""Opening a model file, and making sure that it is one of ours."""

import re
import zlib
from pathlib import Path
from typing import Any

import onnxruntime

from kerascrf.errors import KerasCRFError
from kerascrf.metadata import TAGS_FIRST, check_version, from_strings
from kerascrf.terminal import printable

OUTPUTS = ("tags", "confidence", "span_confidence")


def open_sessions(
    path: Path, both: bool
) -> tuple[onnxruntime.InferenceSession, onnxruntime.InferenceSession, dict[str, Any]]:
    """A session for all outputs, a faster one for the tags alone if `both` are wanted, and the model's metadata."""
    content = path.read_bytes()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # whole batches side by side are faster than one batch shared
    options.enable_mem_pattern = False  # it keeps a plan for each shape that it has seen
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        strings = session.get_modelmeta().custom_metadata_map
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        raise damaged(path) from error
    version = strings.get("format_version", "")  # first, since a newer file may hold anything else
    check_version(strings | {"format_version": int(version)} if version.isdecimal() else {}, path)
    try:
        metadata = from_strings(strings)
        sound = _is_sound(metadata)
    except (KeyError, TypeError, ValueError, re.error):
        sound = False
    if not sound:
        raise damaged(path)
    claim = metadata.pop(TAGS_FIRST, "")
    start = content[: int(size)] if both and (size := claim.partition(" ")[0]).isdecimal() else b""
    if claim != f"{len(start)} {zlib.crc32(start)}":  # also if another tool has saved the file again
        return session, session, metadata
    return session, onnxruntime.InferenceSession(start, options, providers=["CPUExecutionProvider"]), metadata


def damaged(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is damaged, or is no ONNX model. Export it again."))


def _is_sound(metadata: dict[str, Any]) -> bool:
    names = [metadata["task"], metadata["scheme"], metadata["token_pattern"], *metadata["labels"]]
    return (
        all(isinstance(name, str) and name for name in names)
        and all(isinstance(metadata[key], int) and metadata[key] > 0 for key in ("max_chars", "max_tokens"))
        and all(re.compile(value) for key, value in metadata.items() if key.endswith("_pattern"))
    )
