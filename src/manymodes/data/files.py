"""The rows of a local file, read by its extension."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from manymodes.data.rows import QUESTION_COLUMNS, NoProblemsError, Row, column_key
from manymodes.data.sheets import read_sheet
from manymodes.data.text_files import TEXT_SUFFIXES, read_text_file
from manymodes.errors import InputError
from manymodes.jsonl import read_jsonl


def read_file(path: Path) -> Iterator[Row]:
    suffix = path.suffix.lower()
    reader = read_text_file if suffix in TEXT_SUFFIXES else _READERS.get(suffix)
    if reader is None:
        raise NoProblemsError(
            f"{path}: cannot read this type of file; save it as one of {', '.join(_READERS)}"
        )
    try:
        yield from reader(path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def _read_json_lines(path: Path) -> Iterator[Row]:
    return (Row(number, cells) for number, cells in read_jsonl(path))


def _read_json(path: Path) -> Iterator[Row]:
    text = path.read_text(encoding="utf-8-sig")
    try:
        document = json.loads(text)
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error
    except ValueError as error:
        if str(error).startswith("Extra data"):  # MedMCQA, for one, publishes JSON Lines as .json.
            return _read_json_lines(path)
        raise InputError(f"{path}: not valid JSON ({error})") from error
    return (_json_row(path, number, item) for number, item in enumerate(_items(document), start=1))


def _items(document: Any) -> list[Any]:
    """The document's problems: itself, or its only list, as in `{"questions": [...]}`."""
    if isinstance(document, dict) and not any(column_key(name) in QUESTION_COLUMNS for name in document):
        lists = [value for value in document.values() if isinstance(value, list)]
        if len(lists) == 1:
            return lists[0]
    return document if isinstance(document, list) else [document]


def _json_row(path: Path, number: int, item: Any) -> Row:
    if not isinstance(item, dict):
        raise InputError(f"{path}, row {number}: expected a JSON object, found {type(item).__name__}")
    return Row(number, item)


def _read_parquet(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            records = (cells for batch in file.iter_batches(4096) for cells in batch.to_pylist())
            yield from (Row(number, cells) for number, cells in enumerate(records, start=1))
    except pyarrow.ArrowException as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from error


_READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json,
    ".csv": read_sheet,
    ".tsv": read_sheet,
    ".parquet": _read_parquet,
}
