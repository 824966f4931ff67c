"""JSON Lines, read with errors that name the file and row."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from manymodes.errors import InputError

MAX_ROW_BYTES = 8 * 2**20


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its line number, passing over blank lines."""
    try:
        with path.open("rb") as file:
            lines = iter(partial(file.readline, MAX_ROW_BYTES + 1), b"")
            for number, line in enumerate(lines, start=1):
                if line.strip():
                    yield number, _parse(line, f"{path}, row {number}")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def to_jsonl(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def _parse(line: bytes, place: str) -> dict[str, Any]:
    if len(line) > MAX_ROW_BYTES:
        raise InputError(f"{place}: longer than the limit of {MAX_ROW_BYTES // 2**20} MB")
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: not UTF-8 text; save the file as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{place}: nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{place}: not valid JSON ({error})") from error
    if not isinstance(row, dict):
        raise InputError(f"{place}: expected a JSON object, found {type(row).__name__}")
    return row
