"""Parquet, with the names that Hugging Face stores for integer labels."""

import json
from typing import Any

from kerascrf.data.draft import Draft, Fault, counted_in
from kerascrf.data.formats.records import read_records
from kerascrf.data.formats.text import MAX_BYTES, TOO_LARGE
from kerascrf.data.options import ReadOptions


def read_parquet(content: bytes, options: ReadOptions, pattern: str) -> Draft:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        if _unpacked_bytes(file.metadata) > MAX_BYTES:
            raise Fault(f"unpacked, {TOO_LARGE}")
        records = file.read(use_threads=False).to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise Fault(f"it is not a whole Parquet file ({str(error).strip()}). Download or export it again.") from None
    with counted_in("row"):
        label_names = _label_names(file.schema_arrow.metadata)
        draft = read_records(list(enumerate(records, 1)), "Parquet", options, pattern, label_names)
    draft.unit = "row"
    return draft


def _unpacked_bytes(metadata: Any) -> int:
    """At least four bytes a value, since Parquet stores a long run of one value in next to nothing."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)


def _label_names(metadata: dict[bytes, bytes] | None) -> dict[str, list[str]]:
    """The names of each column that is a list of ClassLabel."""
    try:
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        items = {key: kind[0] if isinstance(kind, list) else kind.get("feature", {}) for key, kind in features.items()}
        return {key: [str(name) for name in item["names"]] for key, item in items.items() if "names" in item}
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
        return {}  # the labels stay numbers, and the user is asked for their names
