"""Parquet, with the names that Hugging Face stores for integer labels."""

import json
from typing import Any

from kerascrf.data.draft import Draft, Fault, counted_in
from kerascrf.data.formats.class_labels import name_class_labels
from kerascrf.data.formats.records import read_records
from kerascrf.data.formats.text import MAX_BYTES, TOO_LARGE
from kerascrf.data.options import ReadOptions


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and b"\0" in content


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
    if not options.label_names:
        records = _with_label_names(records, file.schema_arrow.metadata or {})
    with counted_in("row"):
        draft = read_records(enumerate(records, 1), "Parquet", options, pattern)
    draft.unit = "row"
    return draft


def _unpacked_bytes(metadata: Any) -> int:
    """At least four bytes a value, since Parquet stores a long run of one value in next to nothing."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)


def _with_label_names(records: list[Any], metadata: dict[bytes, bytes]) -> list[Any]:
    try:
        return name_class_labels(records, json.loads(metadata[b"huggingface"])["info"]["features"])
    except (LookupError, ValueError, TypeError, RecursionError):
        return records  # the labels stay numbers, and the user is asked for their names
