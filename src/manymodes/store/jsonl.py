"""JSON and JSON Lines, read within limits and with errors that name the file and row."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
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


@contextmanager
def blaming(source: str | Path, row: int | None = None) -> Iterator[None]:
    """Turns a fault that knows only its cause into an `InputError` that names the file and row too."""
    place = f"{source}, row {row}" if row else source
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: {NOT_UTF8}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: not valid JSON ({error})") from error
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{place}: {TOO_DEEP}") from error
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from error


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its line number, passing over blank lines."""
    with blaming(path), path.open("rb") as file:
        lines = iter(partial(file.readline, MAX_ROW_BYTES + 1), b"")
        for number, line in enumerate(lines, start=1):
            if line.removeprefix(BOM_UTF8).strip():
                with blaming(path, number):
                    yield number, _parse_row(line)


def to_jsonl(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def parse_json(text: str) -> Any:
    value = _DECODER.decode(text)
    if text.count("[") + text.count("{") > MAX_DEPTH:  # Most rows are spared the walk.
        nested_texts(value)
    return value


def as_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a JSON object, found {type(value).__name__}")
    return value


def _parse_row(line: bytes) -> dict[str, Any]:
    if len(line) > MAX_ROW_BYTES:
        raise ValueError(TOO_LONG)
    text = line.decode("utf-8-sig")
    if text.strip() in ("[", "{"):
        raise ValueError("not valid JSON; JSON Lines has one whole object on each line")
    return as_object(parse_json(text))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if value is not found[name] and value != found[name]:
                raise ValueError(f"{name!r:.60} is given twice, with different values")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
