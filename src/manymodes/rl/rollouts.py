"""The rewarded groups of each GRPO step. While some are trained on, the next are being sampled."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from math import ceil
from statistics import fmean

from manymodes.config.schema import GrpoConfig, Recipe
from manymodes.engine.in_flight import TasksInFlight
from manymodes.engine.solver import Solver
from manymodes.records import Problem, RolloutGroup
from manymodes.rewards.terms import Reward
from manymodes.rl.state import TrainingState
from manymodes.runtime.distributed import on_main
from manymodes.sampling.interface import Decoding
from manymodes.strategies import Task, choose_strategy

MOST_DRAWS = 8
"""Problems that a step may draw for each group that it wants."""
SPARE = 1.2
"""This many more are drawn than are expected to be needed, since a late few would be sampled slowly."""
FIRST_SHARE = 3 / 8
"""Of a group that may be stopped early."""


@dataclass(eq=False)
class Draw:
    """A problem, from the start of its sampling until a step takes its group."""

    position: int
    problem: Problem
    started: int
    due: int
    """The step at which it began, and the one that must take it at the latest."""
    parts: list[Future[RolloutGroup]] = field(default_factory=list)
    group: RolloutGroup | None = None


class Rollouts:
    """Deals groups to the steps before `end`, as they land.

    Every group that starts is dealt, so short answers come sooner but no more often.
    """

    def __init__(
        self,
        recipe: Recipe,
        solver: Solver,
        reward: Reward,
        state: TrainingState,
        openings: Sequence[tuple[int, ...]],
        end: int,
    ) -> None:
        """Each group is spread evenly over the `openings`."""
        self._config, self._reward, self._state, self._end = recipe.grpo, reward, state, end
        self._openings, self._strategy = openings, choose_strategy(recipe)
        room = recipe.max_new_tokens - max(map(len, openings))
        self._flight = TasksInFlight(solver, Decoding(room, recipe.grpo.temperature))
        self._draws: list[Draw] = []
        self._whole = recipe.grpo.num_generations // len(openings)
        first = ceil(FIRST_SHARE * self._whole)
        # A user's function may compare a group's rollouts, or cost money, so it sees whole groups, once.
        stops_early = recipe.grpo.rest_tied_problems and not reward.functions and first * len(openings) > 1
        self._first = first if stops_early else self._whole
        """Of the `_whole` rollouts after each opening, those that are sampled at first."""

    def deal(self) -> tuple[list[RolloutGroup], dict[str, float]]:
        """The next step's groups. The metrics are the reward's, and the most updates since one began."""
        config, state = self._config, self._state
        groups: list[RolloutGroup] = []
        terms, staleness, missing = defaultdict(list), 0, config.prompts_per_step
        while missing > 0 and len(groups) < MOST_DRAWS * config.prompts_per_step:
            draws = self._take(missing)
            taken, means = self._rewarded([draw.group for draw in draws if draw.group])
            for group in taken if config.rest_tied_problems else ():
                state.curriculum.observe(group)
            for name, value in means.items():
                terms[name].append((value, sum(len(group.rewards) for group in taken)))
            staleness = max(staleness, state.global_step - draws[0].started)
            groups += taken
            missing -= sum(is_trained_on(group, config) for group in taken)
        means = {name: fmean(*zip(*pairs, strict=True)) for name, pairs in terms.items()}
        return groups, means | {"staleness": staleness}

    def close(self) -> None:
        self._flight.close()

    def _take(self, count: int) -> list[Draw]:
        """All that are due, and the oldest that have landed, to make `count` or more."""
        if not self._ready(count):
            self._top_up(count)
        while not (taken := self._ready(count)):
            self._flight.advance()
            for draw in self._draws:
                if not draw.group and all(part.done() for part in draw.parts):
                    self._land(draw)
        self._draws = [draw for draw in self._draws if draw not in taken]
        return taken

    def _ready(self, count: int) -> list[Draw]:
        due = [draw for draw in self._draws if draw.due <= self._state.global_step]
        early = [draw for draw in self._draws if draw.group and draw.due > self._state.global_step]
        taken = sorted(due + early[: max(0, count - len(due))], key=lambda draw: draw.position)
        return taken if len(taken) >= count and all(draw.group for draw in due) else []

    def _top_up(self, missing: int) -> None:
        """Draw for what this step is `missing`, and for the steps that may be sampled ahead."""
        config, step, curriculum = self._config, self._state.global_step, self._state.curriculum
        later_steps = min(int(self._state.lookahead.steps), self._end - step) - 1
        each = min(SPARE / curriculum.untied_share, MOST_DRAWS) if config.rest_tied_problems else 1
        wanted = ceil(each * (missing + later_steps * config.prompts_per_step))
        for position, problem in curriculum.draw(wanted - len(self._draws)):
            # It may be overtaken for as many steps again as it may have been started ahead.
            turn = step + len(self._draws) // ceil(each * config.prompts_per_step)
            draw = Draw(position, problem, step, min(turn + config.steps_per_generation, self._end) - 1)
            self._sample(draw, self._first, "")
            self._draws.append(draw)

    def _land(self, draw: Draw) -> None:
        parts = [part.result() for part in draw.parts]
        completions, grades = [c for p in parts for c in p.completions], [g for p in parts for g in p.grades]
        group = replace(parts[0], completions=completions, grades=grades)
        if len(grades) < self._whole * len(self._openings):
            [so_far], _ = self._rewarded([group])
            if self._state.curriculum.is_worth_finishing(so_far):
                self._sample(draw, self._whole - self._first, " rest")
                return
        draw.group = group

    def _sample(self, draw: Draw, count: int, part: str) -> None:
        """`count` rollouts after each opening."""
        for opening in self._openings:
            purpose = f"grpo {draw.position}{part}{opening or ''}"
            task = Task(draw.problem, self._strategy, opening=opening)
            draw.parts.append(self._flight.add(task, count, purpose))

    def _rewarded(self, groups: Sequence[RolloutGroup]) -> tuple[list[RolloutGroup], dict[str, float]]:
        rewards, terms = on_main(lambda: self._reward(groups, self._state))
        return [replace(group, rewards=own) for group, own in zip(groups, rewards, strict=True)], terms


def is_trained_on(group: RolloutGroup, config: GrpoConfig) -> bool:
    return not (group.tied and config.rest_tied_problems)
