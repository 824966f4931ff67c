"""Limits and traps that JSON and YAML share. A fault raises ValueError, for the caller to place."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any

MAX_DEPTH = 64
MAX_LITERAL_CHARACTERS = 100_000
TOO_DEEP = f"nested too deeply; the limit is {MAX_DEPTH} levels"
NOT_UTF8 = "not UTF-8 text; save the file as UTF-8 (in Excel: CSV UTF-8)"

_ESCAPED_COMMAND = re.compile(r"\f(?:rac|orall)|\x08(?:oxed|egin|eta|inom)|\t(?:imes|heta|ext\{)")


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


def parse_collection(cell: str) -> list[Any] | dict[str, Any] | None:
    """A list or object in a sheet's cell, written as JSON or as pandas does: `['red', 'blue']`."""
    value = None
    try:
        value = json.loads(cell, parse_int=str, parse_float=str)
    except ValueError:
        if cell.startswith("[") and len(cell) <= MAX_LITERAL_CHARACTERS:
            with suppress(ValueError, SyntaxError, TypeError, MemoryError):
                literal = ast.literal_eval(cell)
                # NumPy's `['red' 'blue']` also parses, but as one text, and 3.10 would become 3.1.
                value = literal if repr(literal).replace(" ", "") == cell.replace(" ", "") else None
    for text in nested_texts(value):
        check_backslashes(str(text))
    return value if isinstance(value, list | dict) else None


def is_missing(value: Any) -> bool:
    """NaN is what pandas has in an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))
