"""Train the second adapter with GRPO, on top of the first."""

import logging
from pathlib import Path
from types import SimpleNamespace

import torch

from manymodes.config.schema import Recipe
from manymodes.config.settings import section_inputs
from manymodes.engine.context import Context
from manymodes.engine.lora import (
    ADAPTER_FOLDER,
    check_trainable,
    lora_inputs,
    publish_adapter,
    trained_adapter,
)
from manymodes.engine.stage import Stage
from manymodes.errors import InputError
from manymodes.records import RolloutGroup
from manymodes.rl.checkpointing import continue_from
from manymodes.rl.guards import GuardError
from manymodes.rl.loop import GrpoLoop, Observer
from manymodes.rl.rollouts import MOST_DRAWS
from manymodes.rl.state import Best
from manymodes.runtime.distributed import on_main, process_count
from manymodes.store.stage_folder import Inputs
from manymodes.store.summary import GrpoResult
from manymodes.strategies import collection_strategies

log = logging.getLogger(__name__)


class Grpo(Stage[GrpoResult]):
    name, commands = "grpo", ("grpo",)
    products, trains = f"{ADAPTER_FOLDER}/*", True

    def __init__(self, recipe: Recipe, observe: Observer = lambda *_: {}) -> None:
        """`observe` gives further metrics of each validation's answers."""
        self._parents, self._observe = tuple(recipe.adapters[:-1]), observe
        self._starts_from_collection = recipe.grpo.rest_tied_problems and recipe.collects
        self.needs = (*self._parents, *(["collect"] if self._starts_from_collection else []))

    def check(self, context: Context) -> str:
        recipe, config, splits = context.recipe, context.recipe.grpo, context.splits
        check_trainable(recipe, context.source)
        for function in context.reward.functions.values():
            function.check(splits.train)
        context.samplers.check(recipe.own_model, context.tasks(splits.train + splits.validation))
        if (prompts := config.prompts_per_step * config.steps_per_generation) < process_count():
            log.warning("grpo samples %d problems at a time, so some processes will not sample", prompts)
        if config.spread_modes:
            _check_modes(recipe)
        passes = config.steps * config.prompts_per_step / len(splits.train)
        refill = f", and up to {MOST_DRAWS} times as many to replace tied groups" * config.rest_tied_problems
        return (
            f"{config.steps} steps of {config.prompts_per_step} prompts x {config.num_generations} "
            f"rollouts, those of {config.steps_per_generation} step(s) in flight: "
            f"{float(f'{passes:.2g}'):g} passes over the problems{refill}"
        )

    def rehearse(self, context: Context) -> None:
        """Reward a group of made-up replies to the first problem."""
        problem, config = context.splits.train[0], context.recipe.grpo
        chat = context.source.chat
        reply = chat.completion(chat.completion_ids(f"Answer: {problem.answer}"), ())
        replies = [reply] * config.num_generations
        grades = [context.grader.grade(problem, each) for each in replies]
        group = RolloutGroup(problem, chat.prompt(context.strategy.messages(problem)), replies, grades)
        context.reward([group], SimpleNamespace(global_step=0, max_steps=config.steps))

    def inputs(self, context: Context) -> Inputs:
        return {
            **context.sampling_inputs(),
            **lora_inputs(context.recipe, context.source),
            **section_inputs(context.recipe, "grpo"),
            **context.adapter_inputs(self._parents),
            "pass rates": context.collection_inputs() if self._starts_from_collection else None,
            "problems": context.digest(context.splits.train, with_columns=bool(context.reward.functions)),
            "validation problems": context.digest(context.splits.validation),
            **context.reward.inputs,
        }

    def run(self, context: Context, folder: Path) -> GrpoResult:
        recipe, inputs = context.recipe, self.inputs(context)
        shorter = (
            each
            for each in context.folder.superseded(self.name, recipe)
            if set(each.changes(inputs)) <= {"grpo.steps", "grpo.keep"}
            and each.inputs["grpo.steps"] <= recipe.grpo.steps
        )
        on_main(lambda: continue_from(shorter, folder))
        learnt = context.finished["sft"].result.get("modes", ()) if self._parents else ()
        modes = [each.name for each in collection_strategies(recipe) if each.name in learnt]
        loop = GrpoLoop(context, context.samplers.solver(), context.adapter(self._parents), modes)
        if self._starts_from_collection:  # Only the model's own samples have their tokens.
            loop.state.curriculum.start_from([t for t in context.trajectories("collect") if t.token_ids])
        try:
            loop.train(folder, self._observe)
        except GuardError as stop:
            return self._keep(context, loop, folder, "best") | {"stopped": str(stop)}
        return self._keep(context, loop, folder, recipe.grpo.keep)

    def _keep(self, context: Context, loop: GrpoLoop, folder: Path, keep: str) -> GrpoResult:
        best, steps = loop.state.best, on_main(lambda: context.folder.metrics(self.name))
        start, last = (steps[place].get("validation/accuracy") for place in (0, -1))
        if keep == "last":
            best = Best(loop.state.global_step, last, trained_adapter(loop.policy.model))
        elif not best.step or (start is not None and (best.accuracy or 0) <= start):
            best = Best(0, start, trained_adapter(loop.policy.model).map(torch.zeros_like))
        return {
            "weights": publish_adapter(best.adapter, context.source, folder),
            "steps": loop.state.global_step,
            "best_step": best.step,
            "validation_accuracy": best.accuracy,
        }


def _check_modes(recipe: Recipe) -> None:
    if "sft" not in recipe.stages:
        raise InputError("grpo.spread_modes needs sft among the stages, where the model learns its modes")
    modes = len(collection_strategies(recipe))
    if recipe.grpo.num_generations < 2 * modes or recipe.grpo.num_generations % modes:
        raise InputError(
            f"grpo.spread_modes gives each of {modes} modes an equal share of a group, of two or more; "
            f"set grpo.num_generations={2 * modes}, or a larger multiple of {modes}"
        )
