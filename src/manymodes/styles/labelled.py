"""Files of texts, and of their labelled sentences."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from manymodes.errors import InputError
from manymodes.records import LABELS, NO_STYLE, Labels
from manymodes.store.jsonl import read_jsonl
from manymodes.styles.steps import Trace, Verdicts, unwrapped

SHIPPED_EXAMPLES = sorted(Path(__file__).with_name("examples").glob("*.jsonl"))


class LabelledTrace(NamedTuple):
    trace: Trace
    verdicts: Verdicts


def read_texts(path: Path) -> tuple[list[str], list[str]]:
    """The texts, and their questions."""
    rows = [(row, f"{path}, row {number}") for number, row in read_jsonl(path)]
    return [_text(*each) for each in rows], [_question(*each) for each in rows]


def read_labelled(paths: Iterable[Path]) -> list[LabelledTrace]:
    """Rows of `text` and `styles`. Neighbours with the same `trace` are the sentences of one answer."""
    traces = []
    for path in paths:
        # A row without `trace` stands alone, since no other row has its key.
        for _, group in groupby(read_jsonl(path), lambda each: each[1].get("trace", object())):
            rows = [(row, f"{path}, row {number}") for number, row in group]
            trace = Trace(_question(*rows[0]), tuple(unwrapped(_text(*each)) for each in rows))
            traces.append(LabelledTrace(trace, [_styles(*each) for each in rows]))
    return [each for each in traces if any(styles is not None for styles in each.verdicts)]


def _styles(row: dict[str, Any], place: str) -> Labels | None:
    if (styles := row.get("styles", "")) is None:
        return None
    if not isinstance(styles, list):
        raise InputError(f"{place}: `styles` must be a list, as `manymodes styles --steps` prints")
    names = dict.fromkeys(str(name).strip().lower() for name in styles)
    if unknown := [name for name in names if name not in LABELS]:
        raise InputError(f"{place}: {unknown[0]!r:.60} is not one of {', '.join(LABELS)}")
    return tuple(name for name in names if name != NO_STYLE)


def _question(row: dict[str, Any], place: str) -> str:
    if not isinstance(question := row.get("question") or "", str):
        raise InputError(f"{place}: `question` is not text")
    return question


def _text(row: dict[str, Any], place: str) -> str:
    if not isinstance(text := row.get("text"), str):
        raise InputError(f"{place}: `text` is missing or is not text")
    return text
