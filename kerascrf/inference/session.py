"""Opening a model file, and making sure that it is one of ours."""

import re
from pathlib import Path
from typing import Any

import onnxruntime

from kerascrf.errors import KerasCRFError
from kerascrf.metadata import check_version, from_strings
from kerascrf.terminal import printable

OUTPUTS = ("tags", "confidence", "span_confidence")
_KEYS = {"labels": list, "scheme": str, "task": str, "max_chars": int, "max_tokens": int, "token_pattern": str}


def open_session(path: Path) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """The model's session and its metadata."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # whole batches side by side are faster than one batch shared
    options.enable_mem_pattern = False  # it keeps a plan for each shape that it has seen
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        raise damaged(path) from error
    strings = session.get_modelmeta().custom_metadata_map
    try:
        metadata = from_strings(strings) if "token_pattern" in strings else {}
        patterns = [value for key, value in metadata.items() if key.endswith("_pattern")]
        check_version(metadata, path)
        if any(re.compile(pattern).groups for pattern in patterns):
            raise damaged(path)
    except KerasCRFError:
        raise
    except (ValueError, re.error) as error:
        raise damaged(path) from error
    if not all(isinstance(metadata.get(key), kind) and metadata[key] for key, kind in _KEYS.items()):
        raise damaged(path)
    return session, metadata


def damaged(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is damaged, or is no ONNX model. Export it again."))
