"""Mathematics with worked solutions."""

import re
from collections.abc import Iterator

from manymodes.data.benchmarks.declaration import Benchmark, Origin, PublishedFlawError
from manymodes.data.entries import Entry, read_entry
from manymodes.data.roles import USUAL_NAMES, roles_in
from manymodes.data.rows import Row
from manymodes.data.solutions import boxed_lists, final_answer
from manymodes.rewards import check_gold

MATH_SUBJECTS = (
    "algebra",
    "counting_and_probability",
    "geometry",
    "intermediate_algebra",
    "number_theory",
    "prealgebra",
    "precalculus",
)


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
    description="GSM8K (Cobbe et al. 2021). Worked solutions are kept, without their calculator notes.",
    hub_name="openai/gsm8k",
    hub_configs=("main",),
    recognises=_is_gsm8k,
    has_common_layout=True,
    read=_read_gsm8k,
    kind="number",
)


def _is_math(row: Row) -> bool:
    return row.has("problem", "solution", "level", "type") and not any(map(row.has, USUAL_NAMES["answer"]))


def _read_math(row: Row, origin: Origin) -> Iterator[Entry]:
    solution = row.require_text("solution")
    lists = boxed_lists(solution)  # Its authors take the last box, whatever comes before.
    answer = ", ".join(lists[-1]) if lists else final_answer(solution)
    try:
        check_gold(answer, "math")
    except ValueError as error:
        raise PublishedFlawError(f"its solution boxes no usable answer ({error})") from error
    level = row.take_text("level").removeprefix("Level ")  # A few are "Level ?".
    fields = {"subject": row.take_text("type"), "level": int(level) if level.isdecimal() else None}
    yield Entry(row, origin.row_id(row), row.require_text("problem"), answer, None, solution, fields)


MATH = Benchmark(
    name="math",
    description="MATH (Hendrycks et al. 2021). The answer is the solution's last box or list of boxes, and "
    "a row with an empty box is left out. Fields: `subject`, `level`.",
    hub_name="EleutherAI/hendrycks_math",
    hub_configs=MATH_SUBJECTS,
    recognises=_is_math,
    read=_read_math,
    kind=None,
)

MATH_500 = Benchmark(
    name="math500",
    description="MATH-500 (Lightman et al. 2023). Fields: `subject`, `level`.",
    hub_name="HuggingFaceH4/MATH-500",
    train_split=None,
    part_of="math",
    recognises=lambda row: row.has("problem", "solution", "answer", "subject", "level", "unique_id"),
    read=lambda row, origin: [read_entry(row, roles_in(row, {}), origin.seed)],
    kind=None,
)
