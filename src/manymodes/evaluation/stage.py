"""Evaluate one model on the test problems."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manymodes.accuracy import accuracy_interval
from manymodes.config.schema import Recipe
from manymodes.models.adapter import Adapter
from manymodes.records import Problem
from manymodes.sampling.interface import Decoding
from manymodes.solver import Solver
from manymodes.trajectories import outcome_rates


def evaluate(
    recipe: Recipe, problems: Sequence[Problem], solver: Solver, adapter: Adapter, folder: Path
) -> dict[str, Any]:
    solver.sampler.use(adapter)
    decoding = Decoding(recipe.eval_tokens, recipe.eval.temperature)
    trajectories = solver.solve_into(folder, problems, decoding, 1, "eval", f"eval {folder.name}")
    correct = sum(trajectory.correct for trajectory in trajectories)
    return {
        "n": len(problems),
        **outcome_rates(trajectories),
        "interval": accuracy_interval(correct, len(problems)),
    }
