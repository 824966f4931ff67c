"""Evaluate one model on the test problems."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manymodes.accuracy import accuracy_evidence
from manymodes.config.schema import Recipe
from manymodes.evaluation.votes import vote
from manymodes.models.adapter import Adapter
from manymodes.records import Problem, Trajectory
from manymodes.sampling.interface import Decoding
from manymodes.solver import Solver, write_trajectories
from manymodes.strategies import Task
from manymodes.trajectories import TRAJECTORIES_FILE, outcome_rates

SAMPLES_FILE = "samples.jsonl"


def evaluate(
    recipe: Recipe, tasks: Sequence[Problem | Task], solver: Solver, adapter: Adapter, folder: Path
) -> dict[str, Any]:
    answers = answer(recipe, tasks, solver, adapter, folder)
    return outcome_rates(answers) | accuracy_evidence(answers)


def answer(
    recipe: Recipe, tasks: Sequence[Problem | Task], solver: Solver, adapter: Adapter, folder: Path
) -> list[Trajectory]:
    """One for each problem. All the samples of its tasks vote on it."""
    solver.sampler.use(adapter)
    count = recipe.eval.samples
    samples = solver.solve_all(
        folder, tasks, Decoding(recipe.eval_tokens, recipe.eval.temperature), count, "eval"
    )
    ballots: dict[str, list[tuple[Trajectory, float]]] = defaultdict(list)
    kinds = {}
    for index, task in enumerate(tasks):
        problem, weight = (task.problem, task.weight) if isinstance(task, Task) else (task, 1.0)
        ballots[problem.id] += [(each, weight) for each in samples[index * count : (index + 1) * count]]
        kinds[problem.id] = problem.kind
    answers = [vote(own, kinds[problem_id]) for problem_id, own in ballots.items()]
    if len(samples) > len(answers):
        write_trajectories(folder / SAMPLES_FILE, samples)
    write_trajectories(folder / TRAJECTORIES_FILE, answers)
    return answers
