"""Collect trajectories for the training problems, and report how many problems they cover."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from manymodes.collect.ready_made import load_ready_made
from manymodes.config.schema import Recipe, TeacherConfig
from manymodes.config.settings import section_inputs
from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.models.adapter import Adapter
from manymodes.records import Problem, Trajectory
from manymodes.runtime.distributed import on_main
from manymodes.sampling.interface import Decoding
from manymodes.stats import outcome_rates
from manymodes.store.answers import TRAJECTORIES_FILE, text_digest, write_trajectories
from manymodes.store.stage_folder import Inputs
from manymodes.store.summary import CollectResult
from manymodes.strategies import Task, choose_strategy, collection_strategies

log = logging.getLogger(__name__)


class Collect(Stage[CollectResult]):
    name = "collect"
    _giveaways = 0

    def __init__(self, recipe: Recipe) -> None:
        self.is_sampled = not recipe.collect.trajectories or recipe.collect.also_sample
        self.commands = ("collect",) if self.is_sampled else ("collect", "sft")
        self.strategies = collection_strategies(recipe)
        distilled = choose_strategy(recipe).distilled and not self.strategies
        self.author = recipe.collect.teacher or (TeacherConfig() if distilled else recipe.own_model)

    def check(self, context: Context) -> str:
        config, count = context.recipe.collect, len(self._ready_made(context))
        authors = [config.trajectories] if config.trajectories else []
        if self.is_sampled:
            self.check_prompts(context)
            count += len(self.tasks(context, context.collected)) * config.samples
            authors.append(self.author.model)
        giveaways = f"; {self._giveaways} open with the answer (collect.giveaways={config.giveaways})"
        return f"{count} trajectories from {' and '.join(authors)}{giveaways if self._giveaways else ''}"

    def inputs(self, context: Context) -> Inputs:
        inputs: Inputs = {"problems": context.digest(context.collected)}
        if ready := self._ready_made(context):
            inputs["trajectories"] = text_digest(ready)
        if self.is_sampled:
            inputs |= context.sampling_inputs(self.author)
            inputs |= section_inputs(
                context.recipe, "collect", "teacher", "max_problems", "trajectories", "giveaways"
            )
        return inputs

    def run(self, context: Context, folder: Path) -> CollectResult:
        trajectories = [
            *self._ready_made(context),
            *(self.sample(context, folder) if self.is_sampled else ()),
        ]
        on_main(lambda: write_trajectories(folder / TRAJECTORIES_FILE, trajectories))
        if self.author != context.recipe.own_model:
            context.samplers.close()
        solved = {each.problem_id for each in trajectories if each.correct}
        counts = {"problems": len(context.collected), "trajectories": len(trajectories)}
        coverage = len(solved) / len(context.collected)
        result = cast(CollectResult, {**counts, "coverage": coverage, **outcome_rates(trajectories)})
        log.info(
            "collect: {coverage:.0%} of {problems} problems have a correct trajectory; "
            "of {trajectories} trajectories {accuracy:.0%} are correct, {unparsed:.0%} unparsed "
            "and {truncated:.0%} cut off".format(**result)
        )
        return result

    def tasks(self, context: Context, problems: Sequence[Problem]) -> list[Task]:
        return context.tasks(problems)

    def check_prompts(self, context: Context) -> None:
        context.samplers.check(self.author, context.tasks(context.collected))

    def decoding(self, recipe: Recipe) -> Decoding:
        return Decoding(recipe.max_new_tokens, recipe.collect.temperature, recipe.collect.top_p)

    def sample(self, context: Context, folder: Path) -> list[Trajectory]:
        config, tasks = context.recipe.collect, self.tasks(context, context.collected)
        decoding = self.decoding(context.recipe)
        solver = context.samplers.solver(self.author)
        solver.sampler.use(Adapter())
        return solver.solve_all(
            folder, tasks, decoding, config.samples, self.name, self.author == context.recipe.own_model
        )

    def _ready_made(self, context: Context) -> list[Trajectory]:
        if (name := context.recipe.collect.trajectories) and not context.ready_made:
            context.ready_made, self._giveaways = load_ready_made(name, context, self.strategies)
        return context.ready_made
