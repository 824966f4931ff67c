"""Grades a JSON Lines file of completions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from manymodes.records import Grade
from manymodes.rewards.exact_match import grade
from manymodes.runtime.parsing import check_backslashes, is_missing
from manymodes.store.jsonl import blaming, read_jsonl

_SCALAR = (str, int, float)


def grade_file(path: Path) -> Iterator[Grade]:
    """Grade each row, given as `completion`, `gold`, `kind` and optional `choices`."""
    for number, row in read_jsonl(path):
        try:
            yield grade_row(row)
        except ValueError:
            with blaming(path, number):  # Entering it for every row is a measurable cost.
                raise


def grade_row(row: dict[str, Any]) -> Grade:
    """What cannot be graded raises ValueError."""
    for name in ("completion", "gold", "kind"):
        if is_missing(row.get(name)):
            raise ValueError(f"`{name}` is missing")
    if not isinstance(row["completion"], str):
        raise ValueError("`completion` must be text")
    if not isinstance(row["gold"], _SCALAR):
        raise ValueError("`gold` must be text or a number")
    choices = row.get("choices") or row.get("options")
    if choices is not None:
        if not isinstance(choices, list | tuple) or not all(isinstance(item, _SCALAR) for item in choices):
            raise ValueError("`choices` must be a list of texts")
        choices = list(map(str, choices))
    gold = str(row["gold"])
    check_backslashes(gold)
    return grade(row["completion"], gold, row["kind"], choices)
