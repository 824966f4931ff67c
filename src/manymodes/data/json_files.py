"""The rows of a JSON or JSON Lines file, in the layouts that people and libraries write."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from manymodes.data.rows import CONTEXT_COLUMNS, QUESTION_COLUMNS, Row, column_key
from manymodes.data.text_files import read_whole
from manymodes.errors import InputError
from manymodes.store.jsonl import parse_json, read_jsonl


def read_json_lines(path: Path) -> Iterator[Row]:
    return (Row(number, cells) for number, cells in read_jsonl(path))


def read_json(path: Path) -> Iterator[Row]:
    text = read_whole(path)
    try:
        document = parse_json(text)
    except ValueError as error:
        if "(Extra data" in str(error):  # MedMCQA, for one, publishes JSON Lines as .json.
            return read_json_lines(path)
        raise InputError(f"{path}: {error}") from error
    return (_row(path, number, item) for number, item in enumerate(_items(document), start=1))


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


def _row(path: Path, number: int, item: Any) -> Row:
    if not isinstance(item, dict):
        raise InputError(f"{path}, row {number}: expected a JSON object, found {type(item).__name__}")
    return Row(number, item)
