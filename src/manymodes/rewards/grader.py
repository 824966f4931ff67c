"""Applies a recipe's reward settings to completions."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING

from manymodes.errors import TrainingError
from manymodes.records import Completion, Grade, Messages, Problem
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
        from manymodes.rewards.custom import CustomReward  # It imports asyncio, which `grade` can do without.

        self._grade_truncated = config.grade_truncated
        self.custom = CustomReward(config.function) if config.function else None
        self._recent_failures: deque[bool] = deque(maxlen=ERROR_WINDOW)

    def grade(self, problem: Problem, completion: Completion) -> Grade:
        if not self._may_earn(completion):
            return NO_ANSWER
        result = grade(completion.text, problem.answer, problem.kind, problem.choices, problem.aliases)
        self._recent_failures.append(result.error is not None)
        if result.error is not None and (failures := sum(self._recent_failures)) >= MAX_ERRORS_IN_WINDOW:
            raise TrainingError(
                f"The grader failed on {failures} of the last {len(self._recent_failures)} completions, "
                f"so the scores cannot be trusted. The latest, on problem {problem.id}: {result.error}."
            )
        return result

    def rewards(
        self,
        problems: Sequence[Problem],
        prompts: Sequence[Messages],
        completions: Sequence[Completion],
        grades: Sequence[Grade],
        trainer_state: object = None,
    ) -> list[float]:
        """One reward for each completion. The lists are parallel and hold whole groups."""
        if self.custom is None:
            return [float(each.correct) for each in grades]
        scores = self.custom(problems, prompts, completions, trainer_state)
        groups = defaultdict(list)
        for index, problem in enumerate(problems):
            groups[problem.id].append(index)
        rewards: dict[int, float] = {}
        for group in groups.values():
            settled = self._settle([scores[i] for i in group], [completions[i] for i in group])
            rewards.update(zip(group, settled, strict=True))
        return [rewards[index] for index in range(len(problems))]

    def _settle(self, scores: list[float | None], completions: list[Completion]) -> list[float]:
        """Turn one problem's scores into rewards."""
        # Among negative scores a plain 0 would reward running into the token limit.
        floor = min([0.0, *(score for score in scores if score is not None)])
        scores = [s if self._may_earn(c) else floor for s, c in zip(scores, completions, strict=True)]
        # The group's mean gives an unscored completion no advantage either way.
        neutral = mean([score for score in scores if score is not None] or [0.0])
        return [neutral if score is None else score for score in scores]

    def _may_earn(self, completion: Completion) -> bool:
        return completion.finished or self._grade_truncated
