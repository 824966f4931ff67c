"""Files of labelled steps."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from manymodes.errors import InputError
from manymodes.records import LABELS, NO_STYLE, Labels
from manymodes.store.jsonl import read_jsonl

SHIPPED_EXAMPLES = sorted(Path(__file__).with_name("examples").glob("*.jsonl"))


class LabelledStep(NamedTuple):
    text: str
    styles: Labels


def read_texts(path: Path) -> list[str]:
    return [_text(row, f"{path}, row {number}") for number, row in read_jsonl(path)]


def read_labelled(paths: Iterable[Path]) -> list[LabelledStep]:
    """Rows of `text` and a list of `styles`. Unreadable verdicts, where it is null, are left out."""
    steps = []
    for path in paths:
        for number, row in read_jsonl(path):
            place, styles = f"{path}, row {number}", row.get("styles", "")
            if styles is None:
                continue
            if not isinstance(styles, list):
                raise InputError(f"{place}: `styles` must be a list, as `manymodes styles --steps` prints")
            names = dict.fromkeys(str(name).strip().lower() for name in styles)
            if unknown := [name for name in names if name not in LABELS]:
                raise InputError(f"{place}: {unknown[0]!r:.60} is not one of {', '.join(LABELS)}")
            steps.append(LabelledStep(_text(row, place), tuple(name for name in names if name != NO_STYLE)))
    return steps


def _text(row: dict[str, Any], place: str) -> str:
    if not isinstance(text := row.get("text"), str):
        raise InputError(f"{place}: `text` is missing or is not text")
    return text
