"""Which problems GRPO samples next, and which groups it finishes."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from manymodes.records import Problem, RolloutGroup, Trajectory
from manymodes.rl.pass_rates import PassRates

LEAST_SHARE = 1 / 8
"""Every problem is drawn in at least this share of the passes."""
RECENT_GROUPS = 64


class Curriculum:
    """Reshuffled passes over the problems. One that has less to teach sits some out."""

    def __init__(self, problems: Sequence[Problem], seed: int, group_size: int) -> None:
        self._problems, self._seed, self._group_size = problems, seed, group_size
        self._places = {problem.id: place for place, problem in enumerate(problems)}
        self._order: tuple[int, list[int]] = (-1, [])
        self.position = 0
        self.rates = PassRates(np.zeros(len(problems)), np.zeros(len(problems)))
        # A problem earns its share in each pass, and a draw costs 1. While shares are equal, all are drawn.
        self._credit = np.random.default_rng(seed).random(len(problems))
        self._recent = np.ones(3) * (1, 1, group_size)
        """Fading sums of untied groups, all groups and rollouts."""

    def start_from(self, trajectories: Sequence[Trajectory]) -> None:
        passes = defaultdict(list)
        for each in trajectories:
            passes[each.problem_id].append(each.correct)
        for problem_id, own in passes.items():
            self.rates.observe(self._places[problem_id], own)

    def draw(self, count: int) -> list[tuple[int, Problem]]:
        """Each with its position in the passes, which no other draw has."""
        chances = self.rates.chances_of_a_lesson(self._group_size)
        shares = np.maximum(chances / chances.max(), LEAST_SHARE)
        drawn: list[tuple[int, Problem]] = []
        while len(drawn) < count:
            place = self._place_at(self.position)
            self._credit[place] += shares[place]
            if self._credit[place] >= 1:
                self._credit[place] -= 1
                drawn.append((self.position, self._problems[place]))
            self.position += 1
        return drawn

    def is_worth_finishing(self, group: RolloutGroup) -> bool:
        """Whether the rest of a group is likelier to give a gradient than as many rollouts elsewhere."""
        if not group.tied:
            return True
        seen, (untied, _, rollouts) = len(group.rewards), self._recent
        more = self._group_size - seen
        chance = self.rates.chances_of_a_break(_passes(group)[0], seen, more)[self._places[group.problem.id]]
        return bool(chance > more * untied / rollouts)

    def observe(self, group: RolloutGroup) -> None:
        self.rates.observe(self._places[group.problem.id], _passes(group))
        self._recent = self._recent * (1 - 1 / RECENT_GROUPS) + (not group.tied, 1, len(group.rewards))

    @property
    def untied_share(self) -> float:
        """Of the recent groups. It is never quite 0."""
        return max(float(self._recent[0] / self._recent[1]), 1e-9)

    def state_dict(self) -> dict[str, Any]:
        return {"position": self.position} | {name: each.tolist() for name, each in self._arrays.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.position = state["position"]
        for name in state.keys() - {"position"}:
            self._arrays[name][:] = state[name]

    @property
    def _arrays(self) -> dict[str, Any]:
        return vars(self.rates) | {"credit": self._credit, "recent": self._recent}

    def _place_at(self, position: int) -> int:
        count = len(self._problems)
        number, offset = divmod(position, count)
        if number != self._order[0]:
            self._order = number, Random(f"{self._seed} {number}").sample(range(count), count)
        return self._order[1][offset]


def _passes(group: RolloutGroup) -> list[bool]:
    """Under an exact-match reward, which rollouts are right. Under any reward, they differ if rewards do."""
    if group.tied:
        return [all(grade.correct for grade in group.grades)] * len(group.rewards)
    best = max(group.rewards)
    return [reward == best for reward in group.rewards]
