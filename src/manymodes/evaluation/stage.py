"""Evaluate one model on the test problems."""

from collections.abc import Sequence
from pathlib import Path

from manymodes.config.schema import Recipe
from manymodes.config.settings import section_inputs
from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.evaluation.results import Replies, answers_and_result, regraded_replies
from manymodes.records import Trajectory
from manymodes.runtime.distributed import on_main
from manymodes.sampling.interface import Decoding
from manymodes.store.answers import GREEDY_FILE, SAMPLES_FILE, TRAJECTORIES_FILE, write_trajectories
from manymodes.store.stage_folder import Inputs, StoredStage
from manymodes.store.summary import EvalResult
from manymodes.strategies import Task


class Evaluation(Stage[EvalResult]):
    commands, uses_test_set = ("eval",), True

    def __init__(self, recipe: Recipe, adapters: Sequence[str]) -> None:
        self.name = f"eval/{adapters[-1] if adapters else 'base'}"
        self.needs = self._adapters = tuple(adapters)
        self.model = recipe.own_model

    def check(self, context: Context) -> str:
        context.samplers.check(self.model, context.tasks(context.splits.test))
        votes = context.recipe.eval.samples
        each = f", {votes} votes and a greedy answer each" if votes > 1 else ""
        return f"{len(context.splits.test)} problems{each}"

    def inputs(self, context: Context) -> Inputs:
        return {
            **context.sampling_inputs(self.model),
            **section_inputs(context.recipe, "eval"),
            **context.adapter_inputs(self._adapters),
            "problems": context.digest(context.splits.test),
            "seed": context.recipe.seed if context.recipe.eval.temperature else None,
        }

    def run(self, context: Context, folder: Path) -> EvalResult:
        samples, greedy = self.sample(context, folder), []
        if context.recipe.eval.samples > 1:
            solver, decoding = context.samplers.solver(self.model), Decoding(context.recipe.eval_tokens, 0)
            greedy = solver.solve_all(folder, self.tasks(context), decoding, 1, "greedy", chunk_name="greedy")
        return on_main(lambda: self._store(context, Replies(samples, greedy), folder))

    def sample(self, context: Context, folder: Path) -> list[Trajectory]:
        recipe, solver = context.recipe, context.samplers.solver(self.model)
        solver.sampler.use(context.adapter(self._adapters))
        decoding = Decoding(recipe.eval_tokens, recipe.eval.temperature)
        return solver.solve_all(folder, self.tasks(context), decoding, recipe.eval.samples, "eval")

    def regraded(self, context: Context, stored: StoredStage) -> EvalResult:
        replies = regraded_replies(stored.path, context.splits.test, context.recipe)
        return self._store(context, replies, stored.path)

    def tasks(self, context: Context) -> list[Task]:
        return context.tasks(context.splits.test)

    def _store(self, context: Context, replies: Replies, folder: Path) -> EvalResult:
        answers, result = answers_and_result(
            replies, context.splits.test, context.recipe, context.folder.path
        )
        if len(replies.samples) > len(answers):
            write_trajectories(folder / SAMPLES_FILE, replies.samples)
        if replies.greedy:
            write_trajectories(folder / GREEDY_FILE, replies.greedy)
        write_trajectories(folder / TRAJECTORIES_FILE, answers)
        return result
