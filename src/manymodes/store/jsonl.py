"""JSON and JSON Lines, read within limits and with errors that name the file and row."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from manymodes.errors import InputError
from manymodes.runtime.parsing import MAX_DEPTH, NOT_UTF8, TOO_DEEP, nested_texts

MAX_ROW_BYTES = 8 * 2**20
TOO_LONG = f"longer than the limit of {MAX_ROW_BYTES // 2**20} MB"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its line number, passing over blank lines."""
    try:
        with path.open("rb") as file:
            lines = iter(partial(file.readline, MAX_ROW_BYTES + 1), b"")
            for number, line in enumerate(lines, start=1):
                if line.removeprefix(BOM_UTF8).strip():
                    yield number, _parse_row(line, f"{path}, row {number}")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def to_jsonl(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def parse_json(text: str) -> Any:
    """Raises ValueError with the cause."""
    try:
        value = _DECODER.decode(text)
    except RecursionError as error:
        raise ValueError(TOO_DEEP) from error
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error})") from error
    if text.count("[") + text.count("{") > MAX_DEPTH:  # Most rows are spared the walk.
        nested_texts(value)
    return value


def _parse_row(line: bytes, place: str) -> dict[str, Any]:
    if len(line) > MAX_ROW_BYTES:
        raise InputError(f"{place}: {TOO_LONG}")
    try:
        row = parse_json(line.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: {NOT_UTF8}") from error
    except ValueError as error:
        spans_lines = line.removeprefix(BOM_UTF8).strip() in (b"[", b"{")
        advice = "; JSON Lines has one whole object on each line" if spans_lines else ""
        raise InputError(f"{place}: {error}{advice}") from error
    if not isinstance(row, dict):
        raise InputError(f"{place}: expected a JSON object, found {type(row).__name__}")
    return row


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if value is not found[name] and value != found[name]:
                raise ValueError(f"{name!r:.60} is given twice, with different values")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
