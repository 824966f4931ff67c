"""Mathematics with worked solutions."""

import re
from collections.abc import Iterator

from manymodes.data.benchmarks.declaration import Benchmark, Origin, PublishedFlawError
from manymodes.data.entries import ANSWER_COLUMNS, Entry, read_entry
from manymodes.data.rows import Row
from manymodes.rewards import check_gold
from manymodes.rewards.statements import box_contents

MATH_SUBJECTS = (
    "algebra",
    "counting_and_probability",
    "geometry",
    "intermediate_algebra",
    "number_theory",
    "prealgebra",
    "precalculus",
)

_BOX = re.compile(r"\\(?:boxed|fbox) ?")
_BETWEEN_PARTS = re.compile(r"[\s$,]*(?:,|and|or)[\s$]*")


def _is_gsm8k(row: Row) -> bool:
    answer = row.peek("answer")
    return row.has("question") and isinstance(answer, str) and "#### " in answer


def _read_gsm8k(row: Row, origin: Origin) -> Iterator[Entry]:
    solution, marker, answer = row.take_text("answer").rpartition("####")
    if not marker:
        raise ValueError("the answer does not end with '#### ' and a number, as the first row's does")
    solution = re.sub(r"<<[^<>]*>>", "", solution).strip()
    yield Entry(row, row.take_text("id"), row.take_text("question"), answer.strip(), solution=solution)


GSM8K = Benchmark(
    name="gsm8k",
    hub_name="openai/gsm8k",
    hub_configs=("main",),
    recognises=_is_gsm8k,
    read=_read_gsm8k,
    kind="number",
)


def _is_math(row: Row) -> bool:
    return row.has("problem", "solution", "level", "type") and not any(map(row.has, ANSWER_COLUMNS))


def _read_math(row: Row, origin: Origin) -> Iterator[Entry]:
    solution = row.require_text("solution")
    answer = _boxed_answer(solution)
    try:
        check_gold(answer, "math")
    except ValueError as error:
        raise PublishedFlawError(f"its solution boxes no usable answer ({error})") from error
    level = row.take_text("level").removeprefix("Level ")  # A few are "Level ?".
    fields = {"subject": row.take_text("type"), "level": int(level) if level.isdecimal() else None}
    yield Entry(row, origin.row_id(row), row.require_text("problem"), answer, None, solution, fields)


def _boxed_answer(solution: str) -> str:
    """The last box, together with those just before it where the answer has several parts."""
    parts: list[str] = []
    end = 0
    for box in _BOX.finditer(solution):
        if not _BETWEEN_PARTS.fullmatch(solution[end : box.start()]):
            parts.clear()
        content, length = box_contents(solution[box.end() :]) or ("", 0)
        end = box.end() + length
        parts.append(content.strip())
    return ", ".join(dict.fromkeys(parts))


MATH = Benchmark(
    name="math",
    hub_name="EleutherAI/hendrycks_math",
    hub_configs=MATH_SUBJECTS,
    recognises=_is_math,
    read=_read_math,
    kind=None,
)

MATH_500 = Benchmark(
    name="math500",
    hub_name="HuggingFaceH4/MATH-500",
    train_split=None,
    part_of="math",
    recognises=lambda row: row.has("problem", "solution", "answer", "subject", "level", "unique_id"),
    read=lambda row, _: [read_entry(row)],
    kind=None,
)
