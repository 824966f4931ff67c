"""A row of any file format, whose columns are found whatever their case and spacing."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

from manymodes.errors import InputError
from manymodes.runtime.parsing import is_missing, nested_texts

QUESTION_COLUMNS = ("question", "problem", "question text")
QUESTION_HEADERS = (*QUESTION_COLUMNS, "questions")
"""In JSON the plural names a list of problems."""
CONTEXT_COLUMNS = ("context", "passage")


class NoProblemsError(InputError):
    """The file is something else than a set of problems. In a folder, it is passed over."""


class UnclearCell(str):
    """A cell that may not read as it looks. It will do as a further column, but not as part of a problem."""

    doubt: str

    def __new__(cls, text: str, doubt: str) -> Self:
        cell = super().__new__(cls, text)
        cell.doubt = doubt
        return cell


class Row:
    """Readers take the columns that they understand; the rest become the problem's fields."""

    def __init__(self, number: int, cells: Mapping[str, Any]) -> None:
        self.number = number
        self._cells = dict(cells)
        self._names = _names_by_key(tuple(cells))

    def texts(self) -> list[str | bytes]:
        return nested_texts(self._cells)

    def has(self, *columns: str) -> bool:
        return all(column_key(column) in self._names for column in columns)

    @property
    def columns(self) -> list[str]:
        """All of them, taken or not."""
        return [name for names in self._names.values() for name in names]

    def peek(self, column: str) -> Any:
        names = self._names.get(column_key(column))
        return self._cells.get(names[0]) if names else None

    def take(self, *synonyms: str) -> Any:
        """Remove and return the first of these columns that the row has, or None."""
        for column in synonyms:
            if names := self._names.get(column_key(column)):
                if len(names) > 1:
                    raise ValueError(f"the columns {names[0]!r} and {names[1]!r} mean the same; remove one")
                return self._cells.pop(names[0], None)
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
        return {name: _as_json_value(value) for name, value in self._cells.items()}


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


@lru_cache(maxsize=64)
def _names_by_key(names: tuple[str, ...]) -> dict[str, list[str]]:
    by_key: dict[str, list[str]] = {}
    for name in names:
        by_key.setdefault(column_key(name), []).append(name)
    return by_key


def _as_json_value(value: Any) -> Any:
    if is_missing(value):
        return None
    if type(value) in (str, int, float):  # Not isinstance: an UnclearCell becomes plain text below.
        return value
    return json.loads(json.dumps(value, default=str))  # Parquet also has dates and decimals.
