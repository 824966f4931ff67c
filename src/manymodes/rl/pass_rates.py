"""What is known of each problem's pass rate, and so of whether its next group will tie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

KEPT_EVIDENCE = 0.5
"""The weight of earlier rollouts beside a new group's, since the policy has moved."""
PRIOR_PROBLEMS = 2
"""This many made-up problems with uniform pass rates steady the prior while few real ones are known."""

Floats = NDArray[np.float64]


@dataclass
class PassRates:
    """A beta-binomial model. Its prior is fitted to all problems, which are mostly near 0 or 1."""

    passed: Floats
    failed: Floats

    def observe(self, problem: int, passes: Sequence[bool]) -> None:
        self.passed[problem] = KEPT_EVIDENCE * self.passed[problem] + sum(passes)
        self.failed[problem] = KEPT_EVIDENCE * self.failed[problem] + len(passes) - sum(passes)

    def chances_of_a_lesson(self, rollouts: int) -> Floats:
        """For each problem, that a rollout fails in a group of this size where another passes."""
        passed, failed = self._posterior()
        return failed / (passed + failed) * (1 - _all_pass(failed + 1, passed, rollouts - 1))

    def chances_of_a_break(self, passing: bool, seen: int, more: int) -> Floats:
        """For each problem, that after `seen` alike rollouts one of `more` further ones differs."""
        alike, unlike = self._posterior()[:: 1 if passing else -1]
        return 1 - _all_pass(alike + seen, unlike, more)

    def _posterior(self) -> tuple[Floats, Floats]:
        """The prior comes from the chances that one rollout passes, and that two of a problem's do."""
        known = self.passed + self.failed > 1
        passed, total = self.passed[known], (self.passed + self.failed)[known]
        problems = known.sum() + PRIOR_PROBLEMS
        one = ((passed / total).sum() + PRIOR_PROBLEMS / 2) / problems
        two = ((passed * (passed - 1) / total / (total - 1)).sum() + PRIOR_PROBLEMS / 3) / problems
        correlation = np.clip((two - one**2) / (one - one**2), 0.01, 0.99)
        strength = 1 / correlation - 1
        return self.passed + strength * one, self.failed + strength * (1 - one)


def _all_pass(passed: Floats, failed: Floats, rollouts: int) -> Floats:
    return np.exp(betaln(passed + rollouts, failed) - betaln(passed, failed))
