"""BIG-Bench Hard divided as TypedThinker divides it."""

import logging
from collections import Counter
from dataclasses import replace

from manymodes.data.benchmarks.bbh import PAPER_TASKS, TEST_SIZE, VALIDATION_SIZE
from manymodes.data.drawing import interleaved, shuffled
from manymodes.data.similarity import fingerprint
from manymodes.data.source import Source
from manymodes.records import Problem, Splits

logger = logging.getLogger(__name__)


def with_paper_splits(source: Source, seed: int) -> Source:
    """The paper's tasks alone. Any prefix of a split holds each in proportion."""
    tasks = {task: [p for p in source.problems if p.fields["task"] == task] for task in PAPER_TASKS}
    if missing := [task for task, problems in tasks.items() if not problems]:
        logger.warning(
            f"{source.name}: lacks {len(missing)} of TypedThinker's tasks, such as {missing[0]}, "
            "so all its files are used and split like one file"
        )
        return source
    if others := {problem.fields["task"] for problem in source.problems} - set(PAPER_TASKS):
        logger.warning(f"{source.name}: left out {len(others)} task(s) that are not among TypedThinker's 16")
    drawn = {task: _repeats_last(problems, seed) for task, problems in tasks.items()}

    def part(start: int, end: int | None) -> list[Problem]:
        return interleaved({task: problems[start:end] for task, problems in drawn.items()}, seed)

    held_out = TEST_SIZE + VALIDATION_SIZE
    splits = Splits(part(held_out, None), part(TEST_SIZE, held_out), part(0, TEST_SIZE))
    return replace(source, problems=[problem for task in tasks.values() for problem in task], splits=splits)


def _repeats_last(problems: list[Problem], seed: int) -> list[Problem]:
    """A problem that is published twice then lands in training both times, and the sizes stay the paper's."""
    copies = Counter(map(fingerprint, problems))
    return sorted(shuffled(problems, seed), key=lambda problem: copies[fingerprint(problem)] > 1)
