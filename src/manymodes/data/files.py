"""The rows of a local file, read by its extension."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from manymodes.data.rows import CONTEXT_COLUMNS, QUESTION_COLUMNS, NoProblemsError, Row, column_key
from manymodes.data.sheets import read_sheet
from manymodes.data.text_files import TEXT_SUFFIXES, read_text_file, read_whole
from manymodes.data.workbooks import read_workbook
from manymodes.store.jsonl import MAX_ROW_BYTES, TOO_LONG, as_object, blaming, parse_json, read_jsonl

PARQUET_ROWS_AT_ONCE = 64
"""Few, since a value that is stored once can fill every row."""


def read_file(path: Path) -> Iterator[Row]:
    suffix = path.suffix.lower()
    reader = read_text_file if suffix in TEXT_SUFFIXES else _READERS.get(suffix)
    if reader is None:
        raise NoProblemsError(
            f"{path}: cannot read this type of file; save it as one of {', '.join(_READERS)}"
        )
    with blaming(path):
        yield from reader(path)


def _read_json_lines(path: Path) -> Iterator[Row]:
    return (Row(number, cells) for number, cells in read_jsonl(path))


def _read_json(path: Path) -> Iterator[Row]:
    try:
        document = parse_json(read_whole(path))
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        yield from _read_json_lines(path)  # MedMCQA, for one, publishes JSON Lines as .json.
        return
    for number, item in enumerate(_items(document), start=1):
        with blaming(path, number):
            yield Row(number, as_object(item))


def _items(document: Any) -> list[Any]:
    """The document's problems: itself, its columns, or the one list of objects in `{"questions": [...]}`."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if any(map(Row(0, document).has, QUESTION_COLUMNS)):
        return _from_columns(document) or [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) > 1:
        lists = [items for items in lists if items and isinstance(items[0], dict)]
    if len(lists) != 1:
        return [document]
    shared = {name: value for name, value in document.items() if column_key(name) in CONTEXT_COLUMNS}
    return [shared | item if isinstance(item, dict) else item for item in lists[0]]


def _from_columns(document: dict[str, Any]) -> list[dict[str, Any]]:
    """`{"question": {"0": ...}, "answer": {"0": ...}}` as pandas writes by default, or a list a column."""
    columns = {name: dict(enumerate(c)) if isinstance(c, list) else c for name, c in document.items()}
    first = next(iter(columns.values()))
    if not all(isinstance(column, dict) and column.keys() == first.keys() for column in columns.values()):
        return []
    return [{name: column[index] for name, column in columns.items()} for index in first]


def _read_parquet(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            for group in map(file.metadata.row_group, range(file.num_row_groups)):
                if group.total_byte_size > max(group.num_rows, 1) * MAX_ROW_BYTES:
                    raise ValueError(f"a row is {TOO_LONG}")
            batches = file.iter_batches(PARQUET_ROWS_AT_ONCE)
            records = (cells for batch in batches for cells in _records(batch))
            yield from (Row(number, cells) for number, cells in enumerate(records, start=1))
    except (pyarrow.ArrowException, KeyError, OverflowError) as error:
        raise ValueError(f"not a readable Parquet file ({error})") from error


def _records(batch: Any) -> list[dict[str, Any]]:
    if len(set(batch.column_names)) < batch.num_columns:
        raise KeyError("two columns have one name")
    for index, field in enumerate(batch.schema):
        if field.type == "float32":  # Widened directly, 0.1 would become 0.10000000149011612.
            batch = batch.set_column(index, field.name, batch[index].cast("string").cast("float64"))
    return batch.to_pylist(maps_as_pydicts="strict")


_READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json,
    ".csv": read_sheet,
    ".tsv": read_sheet,
    ".xlsx": read_workbook,
    ".parquet": _read_parquet,
}
