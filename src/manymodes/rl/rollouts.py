"""The rewarded groups of each GRPO step."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from math import ceil
from statistics import fmean

from manymodes.config.schema import Recipe
from manymodes.engine.solver import Solver
from manymodes.records import Problem, RolloutGroup
from manymodes.rewards.terms import Reward
from manymodes.rl.curriculum import Curriculum
from manymodes.runtime.distributed import on_main
from manymodes.sampling.interface import Decoding
from manymodes.strategies import Task, choose_strategy

MOST_DRAWS = 8
"""Problems that a step may draw for each group that it wants."""
SPARE = 1.2
"""A batch is this much larger than it is expected to need, since a second one would be small and slow."""
FIRST_SHARE = 3 / 8
"""Of a group that may be stopped early."""


class Rollouts:
    """Samples for several steps at once, and deals the groups out as those steps ask for them."""

    def __init__(
        self,
        recipe: Recipe,
        solver: Solver,
        reward: Reward,
        curriculum: Curriculum,
        openings: Sequence[tuple[int, ...]],
    ) -> None:
        """Each group is spread evenly over the `openings`."""
        self._config, self._solver, self._reward = recipe.grpo, solver, reward
        self._curriculum, self._openings, self._strategy = curriculum, openings, choose_strategy(recipe)
        self._decoding = Decoding(recipe.max_new_tokens, recipe.grpo.temperature)
        self.waiting: deque[RolloutGroup] = deque()

    def sample(self, wanted: int) -> None:
        """Enough for this many groups to train on."""
        config, curriculum = self._config, self._curriculum
        draws_each = min(SPARE / max(curriculum.untied_share, 1e-9), MOST_DRAWS)
        drawn = curriculum.draw(ceil(wanted * draws_each) if config.rest_tied_problems else wanted)
        whole = config.num_generations // len(self._openings)
        first = ceil(FIRST_SHARE * whole)
        # A user's function may compare a group's rollouts, or cost money, so it sees whole groups, once.
        if not config.rest_tied_problems or self._reward.functions or first * len(self._openings) < 2:
            self.waiting += self._solve(drawn, whole, "")
            return
        groups, _ = self._rewarded(self._solve(drawn, first, ""), None)
        chosen = [place for place, group in enumerate(groups) if curriculum.is_worth_finishing(group)]
        rests = self._solve([drawn[place] for place in chosen], whole - first, " rest")
        for place, rest in zip(chosen, rests, strict=True):
            groups[place] = _joined([groups[place], rest])
        self.waiting += groups

    def deal(self, steps_left: int, trainer_state: object) -> tuple[list[RolloutGroup], dict[str, float]]:
        """A step's groups, and the reward's metrics of them. A batch's last step takes all that wait."""
        config = self._config
        groups: list[RolloutGroup] = []
        metrics = defaultdict(list)
        missing = config.prompts_per_step
        while missing > 0 and len(groups) < MOST_DRAWS * config.prompts_per_step:
            if not self.waiting:
                self.sample(missing + (steps_left - 1) * config.prompts_per_step)
            share = len(self.waiting) // steps_left if steps_left == 1 or not groups else 0
            taken = [self.waiting.popleft() for _ in range(min(max(missing, share), len(self.waiting)))]
            taken, terms = self._rewarded(taken, trainer_state)
            for group in taken if config.rest_tied_problems else ():
                self._curriculum.observe(group)
            for name, value in terms.items():
                metrics[name].append((value, sum(len(group.rewards) for group in taken)))
            groups += taken
            missing -= len(self.trainable(taken))
        return groups, {name: fmean(*zip(*pairs, strict=True)) for name, pairs in metrics.items()}

    def trainable(self, groups: Sequence[RolloutGroup]) -> list[RolloutGroup]:
        """Those that make up a step."""
        return [group for group in groups if not (group.tied and self._config.rest_tied_problems)]

    def _solve(self, drawn: Sequence[tuple[int, Problem]], count: int, part: str) -> list[RolloutGroup]:
        """`count` rollouts after each opening."""
        tasks, purposes = [], []
        for position, problem in drawn:
            for opening in self._openings:
                tasks.append(Task(problem, self._strategy, opening=opening))
                purposes.append(f"grpo {position // self._config.prompts_per_step}{part}{opening or ''}")
        parts = self._solver.solve(tasks, self._decoding, count, purposes)
        return [_joined(own) for own in batched(parts, len(self._openings))]

    def _rewarded(
        self, groups: Sequence[RolloutGroup], trainer_state: object
    ) -> tuple[list[RolloutGroup], dict[str, float]]:
        rewards, terms = on_main(lambda: self._reward(groups, trainer_state))
        return [replace(group, rewards=own) for group, own in zip(groups, rewards, strict=True)], terms


def _joined(parts: Sequence[RolloutGroup]) -> RolloutGroup:
    completions = [each for part in parts for each in part.completions]
    return replace(parts[0], completions=completions, grades=[g for part in parts for g in part.grades])
