"""Collect trajectories for the training problems, and report how many problems they cover."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.records import Problem, Trajectory
from manymodes.sampling.interface import Decoding
from manymodes.solver import Solver, write_trajectories
from manymodes.strategies import Task, collection_strategies, with_written_examples
from manymodes.trajectories import TRAJECTORIES_FILE, outcome_rates


def collection_tasks(recipe: Recipe, problems: Sequence[Problem]) -> list[Task]:
    """Strategy by strategy, so that a batch shares its worked examples as a prefix."""
    return [
        Task(problem, with_written_examples(strategy, problem, recipe.typed.shots))
        for strategy in collection_strategies(recipe)
        for problem in problems
    ]


def sample_trajectories(
    recipe: Recipe, problems: Sequence[Problem], solver: Solver, folder: Path
) -> list[Trajectory]:
    decoding = Decoding(recipe.max_new_tokens, recipe.collect.temperature, recipe.collect.top_p)
    tasks = collection_tasks(recipe, problems) or problems
    return solver.solve_all(folder, tasks, decoding, recipe.collect.samples, "collect")


def store_trajectories(
    problems: Sequence[Problem], trajectories: Sequence[Trajectory], folder: Path
) -> dict[str, Any]:
    write_trajectories(folder / TRAJECTORIES_FILE, trajectories)
    solved = {trajectory.problem_id for trajectory in trajectories if trajectory.correct}
    return {
        "problems": len(problems),
        "trajectories": len(trajectories),
        "coverage": len(solved) / len(problems),
        **outcome_rates(trajectories),
    }
