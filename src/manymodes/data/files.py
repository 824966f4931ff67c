"""The rows of a local file, read by its extension."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from manymodes.data.delimited import read_delimited
from manymodes.data.roles import QUESTION_COLUMNS, Roles
from manymodes.data.rows import NoProblemsError, Row, is_prose
from manymodes.data.sheets import names_role
from manymodes.data.text_files import TEXT_SUFFIXES, read_text_file
from manymodes.data.workbooks import read_workbook
from manymodes.store import jsonl
from manymodes.store.jsonl import MAX_ROW_BYTES, TOO_LONG, blaming

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet")
PARQUET_ROWS_AT_ONCE = 64
"""Few, since a value that is stored once can fill every row."""


def read_file(path: Path, named: Roles, encoding: str) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES + TEXT_SUFFIXES:
        raise NoProblemsError(
            f"{path}: cannot read this type of file; save it as one of {', '.join(SUFFIXES)}"
        )
    with blaming(path):
        if suffix in (".xlsx", ".parquet"):
            yield from read_workbook(path, named) if suffix == ".xlsx" else _read_parquet(path)
            return
        try:
            with path.open(encoding=encoding) as file:
                yield from _read_text(path, file, named)
        except (UnicodeError, LookupError) as error:
            raise ValueError(
                f"cannot be read as {encoding} ({error}); save the file as UTF-8, or name its encoding with "
                "data.encoding (--encoding), such as cp1252 or utf-16"
            ) from error


def _read_text(path: Path, file: TextIO, named: Roles) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix in TEXT_SUFFIXES:
        return read_text_file(path, jsonl.read_whole(path, file))
    if suffix in (".csv", ".tsv"):
        return read_delimited(path, file, named)
    if suffix == ".json":
        try:
            return _json_rows(path, jsonl.parse_json(jsonl.read_whole(path, file), as_written=True), named)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":  # MedMCQA, for one, publishes JSON Lines as .json.
                raise
            file.seek(0)
    return (Row(number, cells) for number, cells in jsonl.parse_jsonl(path, file, as_written=True))


def _json_rows(path: Path, document: Any, named: Roles) -> Iterator[Row]:
    items = _items(document, named) if isinstance(document, dict) else document
    for number, item in enumerate(items if isinstance(items, list) else [items], start=1):
        with blaming(path, number):
            yield Row(number, jsonl.as_object(item))


def _items(document: dict[str, Any], named: Roles) -> list[Any]:
    """An object's problems: itself, its columns, its values by id, or the one list of objects in it."""
    if any(map(Row(0, document).has, (*QUESTION_COLUMNS, *named.get("question", ())))):
        return _from_columns(document) or [document]
    if all(isinstance(item, dict) for item in document.values()):
        by_id = [item if Row(0, item).has("id") else {"id": key} | item for key, item in document.items()]
        return (
            all(key.isdigit() for item in document.values() for key in item) and _from_columns(document)
        ) or by_id
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) > 1:
        lists = [items for items in lists if items and isinstance(items[0], dict)]
    if len(lists) != 1:
        return _from_columns(document) or [document]
    shared = {name: v for name, v in document.items() if names_role([name], "context", named) or is_prose(v)}
    return [shared | item if isinstance(item, dict) else item for item in lists[0]]


def _from_columns(document: dict[str, Any]) -> list[dict[str, Any]]:
    """`{"question": {"0": ...}, "answer": {"0": ...}}` as pandas writes by default, or a list a column."""
    columns = {name: dict(enumerate(c)) if isinstance(c, list) else c for name, c in document.items()}
    first = next(iter(columns.values()), {})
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
