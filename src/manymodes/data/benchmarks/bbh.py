"""BIG-Bench Hard, whose options are part of the question's text."""

import re
from collections.abc import Iterator
from itertools import combinations

from manymodes.data.benchmarks.declaration import Benchmark, Origin, has_only
from manymodes.data.entries import Entry
from manymodes.data.options import Options
from manymodes.data.rows import Row
from manymodes.records import OPTION_LETTERS

PAPER_TASKS = (
    "date_understanding",
    "disambiguation_qa",
    "geometric_shapes",
    "hyperbaton",
    "logical_deduction_three_objects",
    "logical_deduction_five_objects",
    "logical_deduction_seven_objects",
    "movie_recommendation",
    "penguins_in_a_table",
    "reasoning_about_colored_objects",
    "ruin_names",
    "snarks",
    "temporal_sequences",
    "tracking_shuffled_objects_three_objects",
    "tracking_shuffled_objects_five_objects",
    "tracking_shuffled_objects_seven_objects",
)
"""The tasks that TypedThinker uses."""
TEST_SIZE, VALIDATION_SIZE = 100, 20
"""Of each of those tasks."""

_UNLISTED_OPTIONS = (["True", "False"], ["Yes", "No"], ["yes", "no"])
_MARK = re.compile(r"^(?:\([A-Z]\)|-) ")
_MAX_EDIT = 2


def _read_bbh(row: Row, origin: Origin) -> Iterator[Entry]:
    question, _, listed = row.require_text("input").partition("\nOptions:\n")
    answer = row.require_text("target")
    row.take("canary")
    texts = [_MARK.sub("", line).strip() for line in listed.splitlines()]
    texts = texts or next((pair for pair in _UNLISTED_OPTIONS if answer in pair), [])
    if len(texts) == 1:
        origin.warn(row, "the text breaks off in its first option; kept, with a blank second option")
        texts.append("(blank)")
    is_text = not re.fullmatch(r"\([A-Z]\)", answer)
    if texts and is_text and answer not in texts:
        texts = _rejoined(texts, answer)
        origin.warn(row, f"rejoined options that were split at their commas, such as {answer!r}")
    options = Options(tuple(texts)) if texts else None
    if options and is_text:
        answer = OPTION_LETTERS[texts.index(answer)]
    problem_id = f"{origin.subset}-{row.number}"
    yield Entry(row, problem_id, question.strip(), answer, options, fields={"task": origin.subset})


def _rejoined(pieces: list[str], target: str) -> list[str]:
    # In ruin_names every option is a small edit of one name, so all were split and all are about as long.
    edits = [pieces[0]]
    for piece in pieces[1:]:
        if len(edits[-1]) < len(target) - _MAX_EDIT:
            edits[-1] += f", {piece}"
        else:
            edits.append(piece)
    if target in edits and all(abs(len(edit) - len(target)) <= _MAX_EDIT for edit in edits):
        return edits
    for start, end in combinations(range(len(pieces) + 1), 2):
        if ", ".join(pieces[start:end]) == target:
            return [*pieces[:start], target, *pieces[end:]]
    raise ValueError(f"the target {target!r:.60} names none of the options")


BBH = Benchmark(
    name="bbh",
    description="BIG-Bench Hard (Suzgun et al. 2022; BIG-bench's authors), as TypedThinker's 16 "
    "multiple-choice tasks. `data.seed` draws 100 test and 20 validation problems from each, "
    "which leaves 1,904 for training. `bbh:snarks` picks one task, which is split like a file. "
    "Four broken rows are mended, with a warning. Its authors ask that it stay out of training "
    "corpora, so say so if you publish a model trained on it. Field: `task`.",
    hub_name="SaylorTwift/bbh",
    other_names=("lukaemon/bbh",),
    hub_configs=PAPER_TASKS,
    train_split=None,
    suffix_names="config",
    recognises=lambda row: has_only(row, "input", "target"),
    has_common_layout=True,
    read=_read_bbh,
    kind=None,
    shares_questions=True,
)
