"""Calls a user's reward function as TRL's GRPOTrainer would."""

import asyncio
import inspect
import logging
import math
import threading
import traceback
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from manymodes.errors import InputError, TrainingError
from manymodes.records import Problem, RolloutGroup
from manymodes.rewards.loading import load_reward, lost_function

log = logging.getLogger(__name__)


class CustomReward:
    def __init__(self, name: str, setting: str) -> None:
        self._name = name
        self._function, self.inputs = load_reward(name, setting)

    def check(self, problems: Sequence[Problem]) -> None:
        if self._function is lost_function:
            raise InputError(
                f"reward.function: {self._name} was handed to api.run, and only that can train with it. "
                "Pass it there again, or name a function in a file"
            )
        if "solution" in inspect.signature(self._function).parameters and not any(
            _columns(problems)["solution"]
        ):
            log.warning(
                f"The reward function {self._name} takes `solution`, but the data has no such column, so it "
                "will be None. The gold is in `answer`; data.columns.solution=NAME names another column"
            )

    def __call__(
        self, groups: Sequence[RolloutGroup], trainer_state: object, log_metric: Callable[[str, float], None]
    ) -> list[float | None]:
        """One score for each completion; None where the function does not apply."""
        owners = [group for group in groups for _ in group.completions]
        problems = [group.problem for group in owners]
        completions = [each for group in groups for each in group.completions]
        arguments = {
            # A user's own column of one of these two names comes later, and so wins.
            "grade": [each for group in groups for each in group.grades],
            "kind": [problem.kind for problem in problems],
            **_columns(problems),
            "prompts": [[dict(message) for message in group.prompt.messages] for group in owners],
            "completions": [[{"role": "assistant", "content": each.text}] for each in completions],
            "completion_ids": [list(each.token_ids) for each in completions],
            "trainer_state": trainer_state,
            "log_extra": _discard,
            "log_metric": log_metric,
        }
        try:
            result = self._function(**arguments)
            if inspect.iscoroutine(result):
                result = asyncio.run_coroutine_threadsafe(result, self._loop).result()
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise TrainingError(
                f"The reward function {self._name} raised {error!r} at {place.filename}:{place.lineno}. "
                f"It was given: {', '.join(arguments)}."
            ) from error
        return self._checked(result, problems)

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """One loop for the whole run, because async clients stay bound to the loop they first used."""
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        return loop

    def _checked(self, result: Any, problems: Sequence[Problem]) -> list[float | None]:
        returned = f"The reward function {self._name} returned"
        try:
            scores = [None if score is None else float(score) for score in result]
        except (TypeError, ValueError) as error:
            raise TrainingError(f"{returned} {result!r:.80}; expected a list of numbers.") from error
        if len(scores) != len(problems):
            raise TrainingError(f"{returned} {len(scores)} rewards for {len(problems)} completions.")
        for problem, score in zip(problems, scores, strict=True):
            if score is not None and not math.isfinite(score):
                raise TrainingError(
                    f"{returned} {score} for problem {problem.id}. Use None to leave a completion unscored."
                )
        return scores


def _columns(problems: Sequence[Problem]) -> dict[str, Any]:
    names = dict.fromkeys(name for problem in problems for name in problem.fields)
    return {name: [problem.fields.get(name) for problem in problems] for name in names} | {
        "id": [problem.id for problem in problems],
        "question": [problem.question for problem in problems],
        "choices": [list(problem.choices) if problem.choices else None for problem in problems],
        "answer": [problem.answer for problem in problems],
        "solution": [problem.solution or problem.fields.get("solution") for problem in problems],
    }


def _discard(*args: object, **kwargs: object) -> None:
    """Stands in for TRL's table of extra columns."""
