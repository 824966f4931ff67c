"""The rows of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from manymodes.data.rows import Row
from manymodes.errors import InputError
from manymodes.store.jsonl import MAX_ROW_BYTES, TOO_LONG

ROWS_AT_ONCE = 64
"""Few, since a value that is stored once can fill every row."""


def read_parquet(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            for group in map(file.metadata.row_group, range(file.num_row_groups)):
                if group.total_byte_size > max(group.num_rows, 1) * MAX_ROW_BYTES:
                    raise InputError(f"{path}: a row is {TOO_LONG}")
            records = (cells for batch in file.iter_batches(ROWS_AT_ONCE) for cells in _records(batch))
            yield from (Row(number, cells) for number, cells in enumerate(records, start=1))
    except (pyarrow.ArrowException, KeyError, OverflowError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from error


def _records(batch: Any) -> list[dict[str, Any]]:
    if len(set(batch.column_names)) < batch.num_columns:
        raise KeyError("two columns have one name")
    for index, field in enumerate(batch.schema):
        if field.type == "float32":  # Widened directly, 0.1 would become 0.10000000149011612.
            batch = batch.set_column(index, field.name, batch[index].cast("string").cast("float64"))
    return batch.to_pylist(maps_as_pydicts="strict")
