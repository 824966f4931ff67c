"""Grades a run's completions, and stops it when the grader cannot be trusted."""

from collections import deque
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from manymodes.errors import TrainingError
from manymodes.records import Completion, Grade, Problem
from manymodes.rewards.exact_match import NO_ANSWER, grade
from manymodes.runtime.files import digest, file_digest

if TYPE_CHECKING:  # Importing pydantic would take longer than grading a file does.
    from manymodes.config.schema import RewardConfig

ERROR_WINDOW = 200
MAX_ERRORS_IN_WINDOW = 20


@cache
def grader_version() -> str:
    """Changes whenever a grade could."""
    code = sorted(Path(__file__).parent.glob("*.py"))
    return digest([metadata.version("math-verify"), *map(file_digest, code)])


class Grader:
    def __init__(self, config: "RewardConfig") -> None:
        self._grade_truncated = config.grade_truncated
        self._recent_failures: deque[bool] = deque(maxlen=ERROR_WINDOW)

    def grade(self, problem: Problem, completion: Completion) -> Grade:
        if not (completion.finished or self._grade_truncated):
            return NO_ANSWER
        result = grade(completion.text, problem.answer, problem.kind, problem.choices, problem.aliases)
        self._recent_failures.append(result.error is not None)
        if result.error is not None and (failures := sum(self._recent_failures)) >= MAX_ERRORS_IN_WINDOW:
            raise TrainingError(
                f"The grader failed on {failures} of the last {len(self._recent_failures)} completions, "
                f"so the scores cannot be trusted. The latest, on problem {problem.id}: {result.error}."
            )
        return result
