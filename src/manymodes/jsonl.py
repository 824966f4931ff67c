"""JSON and JSON Lines, read within limits and with errors that name the file and row."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from manymodes.errors import InputError

MAX_ROW_BYTES = 8 * 2**20
MAX_DEPTH = 64

TOO_LONG = f"longer than the limit of {MAX_ROW_BYTES // 2**20} MB"
TOO_DEEP = f"nested too deeply; the limit is {MAX_DEPTH} levels"
NOT_UTF8 = "not UTF-8 text; save the file as UTF-8 (in Excel: CSV UTF-8)"

_ESCAPED_COMMAND = re.compile(r"\f(?:rac|orall)|\x08(?:oxed|egin|eta|inom)|\t(?:imes|heta|ext\{)")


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


def nested_texts(value: Any) -> list[str | bytes]:
    """The texts in lists and objects, at every level. Raises ValueError if there are too many levels."""
    texts: list[str | bytes] = []
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        texts += [each for each in level if isinstance(each, str | bytes)]
        containers = [each for each in level if isinstance(each, list | dict)]
        if not containers:
            return texts
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(TOO_DEEP)


def check_backslashes(text: str) -> None:
    r"""Between double quotes, JSON and YAML read the start of \frac as a form feed, and do not complain."""
    if found := _ESCAPED_COMMAND.search(text):
        command = json.dumps(found[0]).strip('"{')
        raise ValueError(f"{command} was read as a control character; double its backslash: \\{command}")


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
