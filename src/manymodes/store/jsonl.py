"""JSON and JSON Lines, read within limits and with errors that name the file and row."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self, TextIO

from manymodes.errors import InputError
from manymodes.runtime.parsing import MAX_DEPTH, NOT_UTF8, TOO_DEEP, nested_texts

MAX_ROW_BYTES = 8 * 2**20
MAX_WHOLE_FILE_BYTES = 2**30
TOO_LONG = f"longer than the limit of {MAX_ROW_BYTES // 2**20} MB"


class WrittenFloat(float):
    """Prints as it was written, since the option 3.10 is not the option 3.1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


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
    with blaming(path), path.open(encoding="utf-8", newline="\n") as file:
        yield from parse_jsonl(path, file)


def parse_jsonl(
    path: Path, file: TextIO, *, as_written: bool = False
) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(limited_lines(path, file), start=1):
        if text := line.removeprefix("\ufeff").strip():  # Files that were joined have a mark each.
            try:
                if text in ("[", "{"):
                    raise ValueError("not valid JSON; JSON Lines has one whole object on each line")
                yield number, as_object(parse_json(text, as_written=as_written))
            except (ValueError, RecursionError):
                with blaming(path, number):  # Entering it for every row is a measurable cost.
                    raise


def limited_lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, MAX_ROW_BYTES + 1), ""), start=1):
        if len(line) > MAX_ROW_BYTES:
            raise InputError(f"{path}, row {number}: {TOO_LONG}")
        yield line


def read_whole(path: Path, file: TextIO) -> str:
    """For the formats that are not read row by row."""
    if path.stat().st_size > MAX_WHOLE_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_WHOLE_FILE_BYTES // 2**30} GB; save it as .jsonl")
    return file.read().removeprefix("\ufeff")


def to_jsonl(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def parse_json(text: str, *, as_written: bool = False) -> Any:
    value = (_WRITTEN_DECODER if as_written else _DECODER).decode(text)
    if text.count("[") + text.count("{") > MAX_DEPTH:  # Most rows are spared the walk.
        nested_texts(value)
    return value


def as_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a JSON object, found {type(value).__name__}")
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if value is not found[name] and value != found[name]:
                raise ValueError(f"{name!r:.60} is given twice, with different values")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
_WRITTEN_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=WrittenFloat)
