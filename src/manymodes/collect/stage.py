"""Collect trajectories for the training problems, and report how many problems they cover."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.records import Problem, Trajectory
from manymodes.sampling.interface import Decoding
from manymodes.solver import Solver, write_trajectories
from manymodes.trajectories import TRAJECTORIES_FILE, outcome_rates


def sample_trajectories(
    recipe: Recipe, problems: Sequence[Problem], solver: Solver, folder: Path
) -> dict[str, Any]:
    decoding = Decoding(recipe.max_new_tokens, recipe.collect.temperature, recipe.collect.top_p)
    trajectories = solver.solve_into(folder, problems, decoding, recipe.collect.samples, "collect", "collect")
    return _coverage(problems, trajectories)


def store_trajectories(
    problems: Sequence[Problem], ready: Sequence[Trajectory], folder: Path
) -> dict[str, Any]:
    write_trajectories(folder / TRAJECTORIES_FILE, ready)
    return _coverage(problems, ready)


def _coverage(problems: Sequence[Problem], trajectories: Sequence[Trajectory]) -> dict[str, Any]:
    solved = {trajectory.problem_id for trajectory in trajectories if trajectory.correct}
    return {
        "problems": len(problems),
        "trajectories": len(trajectories),
        "coverage": len(solved) / len(problems),
        **outcome_rates(trajectories),
    }
