"""A row of any file format, whose columns are found whatever their case and spacing."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import Any

from manymodes.errors import InputError
from manymodes.runtime.parsing import is_missing

# A short sentence, a longer phrase, or a stretch of a script that has no spaces.
_PROSE = re.compile(r"\S\s+\S++\s+\S+[.?!]$|\S(?:\s++\S++){4}|[\u0e00-\u0eff\u3000-\u9fff]{8}")


class NoProblemsError(InputError):
    """The file is something else than a set of problems. In a folder, it is passed over."""


class UnclearCell(str):
    """A cell that may not read as it looks. It will do as a further column, but not as part of a problem."""

    doubt: str


class Row:
    """Readers take the columns that they understand; the rest become the problem's fields."""

    def __init__(self, number: int, cells: Mapping[str, Any], *, decimal_commas: bool = False) -> None:
        self.number = number
        self.cells = cells
        self.untaken = dict(cells)
        self.decimal_commas = decimal_commas
        self._names = _names_by_key(tuple(cells))

    def has(self, *columns: str) -> bool:
        return all(map(self._has, columns))

    def _has(self, column: str) -> bool:
        return column_key(column) in self._names or ("." in column and self.peek(column) is not None)

    def name_of(self, column: str) -> str:
        name, *others = self._names.get(column_key(column), [column])
        if others:
            raise ValueError(f"the columns {name!r} and {others[0]!r} mean the same; remove one")
        return name

    def peek(self, column: str) -> Any:
        """Dots lead into nested objects and lists, as in `messages.0.content`."""
        if names := self._names.get(column_key(column)):
            return self.cells[names[0]]
        outer, *steps = column.split(".")
        return reduce(_step_into, steps, self.peek(outer)) if steps else None

    def take(self, *synonyms: str) -> Any:
        """The first of these columns that the row has, or None."""
        for column in filter(self._has, synonyms):
            self.untaken.pop(self.name_of(column), None)
            return self.peek(column)
        return None

    def take_text(self, *synonyms: str) -> str:
        return as_text(self.take(*synonyms), synonyms[0])

    def require_text(self, *synonyms: str) -> str:
        if text := self.take_text(*synonyms):
            return text
        raise ValueError(f"{synonyms[0]!r} is missing")

    def require_objects(self, column: str) -> list["Row"]:
        """The rows that are nested in a column, under this row's number."""
        items = self.take(column)
        if not (items and isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise ValueError(f"{column!r} must be a list of objects, not {items!r:.60}")
        return [Row(self.number, item) for item in items]

    def rest(self) -> dict[str, Any]:
        """As JSON values, though Parquet also has dates and decimals."""
        present = {name: None if is_missing(value) else value for name, value in self.untaken.items()}
        return json.loads(json.dumps(present, default=str))


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    # "Question #" is not the question.
    numbered = re.sub(r"^(\W*(?:question|problem))\s*#\s*$", r"\1 number", name.casefold())
    return re.sub(r"[\W_]", "", numbered)


def as_text(value: Any, what: str) -> str:
    """A single value as it was typed; empty if it is missing."""
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"the {what} must be text or a number, not a {type(value).__name__}")
    if isinstance(value, UnclearCell):
        raise ValueError(f"the {what} {value!r:.60} {value.doubt}")
    return "" if is_missing(value) else str(value).replace("\r\n", "\n").strip()


def is_prose(value: object) -> bool:
    return isinstance(value, str) and bool(_PROSE.search(value.strip()))


def _step_into(value: Any, step: str) -> Any:
    if not isinstance(value, list):
        return Row(0, value).peek(step) if isinstance(value, dict) else None
    if re.fullmatch(r"-?\d+", step):
        return value[int(step)] if -len(value) <= int(step) < len(value) else None
    return [found for item in value if (found := _step_into(item, step)) is not None] or None


@lru_cache(maxsize=64)
def _names_by_key(names: tuple[str, ...]) -> dict[str, list[str]]:
    by_key: dict[str, list[str]] = {}
    for name in names:
        by_key.setdefault(column_key(name), []).append(name)
    return by_key
