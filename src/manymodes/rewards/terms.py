"""GRPO's reward: a weighted sum of built-in terms and users' functions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, mean
from typing import TYPE_CHECKING, Any

from manymodes.errors import InputError
from manymodes.records import Completion, Grade, RolloutGroup
from manymodes.rewards.custom import CustomReward

if TYPE_CHECKING:  # Importing pydantic would take longer than grading a file does.
    from manymodes.config.schema import RewardConfig

Scores = Sequence[float | None]
"""One for each completion; None where a term does not apply."""

BUILT_IN: dict[str, Callable[[Completion, Grade, int], float]] = {
    "exact_match": lambda completion, grade, max_tokens: float(grade.correct),
    "format": lambda completion, grade, max_tokens: float(grade.answer is not None),
    "length": lambda completion, grade, max_tokens: -completion.length / max_tokens,
}


class Reward:
    def __init__(self, config: "RewardConfig", max_tokens: int) -> None:
        self._config, self._max_tokens = config, max_tokens
        self._weights = config.terms or {config.function or "exact_match": 1.0}
        if unknown := [name for name in config.terms if name.isidentifier() and name not in BUILT_IN]:
            raise InputError(f"reward.terms: {unknown[0]!r} is not {', '.join(BUILT_IN)} or module.function")
        setting = "reward.terms" if config.terms else "reward.function"
        self.functions = {name: CustomReward(name, setting) for name in self._weights if name not in BUILT_IN}

    @property
    def inputs(self) -> dict[str, Any]:
        code = {name: function.inputs for name, function in self.functions.items()}
        if self._config.terms:
            return {"reward.terms": self._config.terms, "reward functions": code}
        return next(iter(code.values()), {})

    def __call__(
        self, groups: Sequence[RolloutGroup], trainer_state: object = None
    ) -> tuple[list[list[float]], dict[str, float]]:
        """Each group's rewards, and the mean of each term and of whatever the functions logged."""
        logged: dict[str, list[float]] = defaultdict(list)
        terms = {name: self._scores(name, groups, trainer_state, logged) for name in self._weights}
        for name in self._config.terms:
            logged[name] += [score for score in terms[name] if score is not None]
        totals = map(self._weighted_sum, zip(*terms.values(), strict=True))
        rewards = [self._settled([next(totals) for _ in group.completions], group) for group in groups]
        return rewards, {f"reward/{name}": fmean(values) for name, values in logged.items() if values}

    def _scores(
        self, name: str, groups: Sequence[RolloutGroup], trainer_state: object, logged: dict[str, list[float]]
    ) -> Scores:
        if name in self.functions:
            return self.functions[name](
                groups, trainer_state, lambda key, value: logged[key].append(float(value))
            )
        rollouts = (each for group in groups for each in zip(group.completions, group.grades, strict=True))
        return [BUILT_IN[name](completion, grade, self._max_tokens) for completion, grade in rollouts]

    def _weighted_sum(self, scores: Scores) -> float | None:
        pairs = zip(self._weights.values(), scores, strict=True)
        parts = [weight * score for weight, score in pairs if score is not None]
        return sum(parts) if parts else None

    def _settled(self, scores: Scores, group: RolloutGroup) -> list[float]:
        # Among negative scores a plain 0 would reward running into the token limit.
        floor = min([0.0, *(score for score in scores if score is not None)])
        earning = (each.finished or self._config.grade_truncated for each in group.completions)
        scores = [score if may_earn else floor for score, may_earn in zip(scores, earning, strict=True)]
        # The group's mean gives an unscored completion no advantage either way.
        neutral = mean([score for score in scores if score is not None] or [0.0])
        return [neutral if score is None else score for score in scores]
