"""Build the memory, train the reasoner with examples from it, and evaluate it in the chosen types."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manymodes.config.schema import ModelConfig, Recipe
from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.evaluation.stage import Evaluation
from manymodes.records import Problem, Scores, reasoning_of
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import digest
from manymodes.sft.examples import Target
from manymodes.sft.stage import Sft
from manymodes.store.answers import SCORES_FILE, read_type_scores
from manymodes.store.stage_folder import Inputs
from manymodes.strategies import Task
from manymodes.typedthinker.memory import ENTRIES_FILE, VECTORS_FILE, Memory, key_of
from manymodes.typedthinker.prompts import (
    check_typed_prompts,
    chosen_types,
    prompt_inputs,
    retrieved_tasks,
    written_tasks,
)
from manymodes.typedthinker.selection import own_or_lent


class Remember(Stage[dict[str, Any]]):
    name, needs, commands = "memory", ("collect",), ("sft", "eval")

    def inputs(self, context: Context) -> Inputs:
        return context.collection_inputs() | {"typed.encoder": context.recipe.typed.encoder}

    def run(self, context: Context, folder: Path) -> dict[str, Any]:
        trajectories, encoder = context.trajectories("collect"), context.recipe.typed.encoder
        return on_main(lambda: Memory.of(context.collected, trajectories, encoder).save(folder))


class Reasoner(Sft):
    def __init__(self, recipe: Recipe) -> None:
        self.needs = ("collect", "memory") if recipe.builds_memory else ("collect",)

    def check(self, context: Context) -> str:
        check_typed_prompts(context, context.recipe.own_model, context.collected)
        return super().check(context)

    def inputs(self, context: Context) -> Inputs:
        return super().inputs(context) | prompt_inputs(context.recipe) | _memory_inputs(context)

    def tasks(self, context: Context, targets: Sequence[Target]) -> list[Task]:
        choices = [(target.problem, reasoning_of(target.strategy)) for target in targets]
        return _retrieved(context, choices, context.recipe.own_model)


class TypedEvaluation(Evaluation):
    def __init__(self, recipe: Recipe, adapters: Sequence[str]) -> None:
        super().__init__(recipe, adapters)
        config, self.model = recipe.typed, recipe.typed.reasoner or recipe.own_model
        self.needs += ("memory",) if config.examples == "memory" and recipe.builds_memory else ()
        self.needs += ("types",) if recipe.chooses_types else ()

    def check(self, context: Context) -> str:
        check_typed_prompts(context, self.model, context.splits.test)
        if (config := context.recipe.typed).memory and config.examples == "memory":
            own_or_lent(context, "memory", config.memory)
        return super().check(context)

    def inputs(self, context: Context) -> Inputs:
        config = context.recipe.typed
        return {
            **super().inputs(context),
            **prompt_inputs(context.recipe),
            **(_memory_inputs(context) if config.examples == "memory" else {}),
            **{f"typed.{name}": getattr(config, name) for name in ("selection", "weighted_vote", "examples")},
            "types": context.finished["types"].files[SCORES_FILE] if "types" in self.needs else None,
        }

    def tasks(self, context: Context) -> list[Task]:
        config, scores = context.recipe.typed, self.scores(context)
        choices = [
            (p, own) for p in context.splits.test for own in chosen_types(config, scores.get(p.id, {}))
        ]
        if config.examples == "memory":
            return _retrieved(context, choices, self.model)
        return written_tasks(context.recipe, choices, config.shots if config.examples == "written" else 0)

    def scores(self, context: Context) -> dict[str, Scores]:
        return read_type_scores(context.finished["types"].path) if "types" in self.needs else {}


def _memory_inputs(context: Context) -> Inputs:
    config = context.recipe.typed
    files = own_or_lent(context, "memory", config.memory).files
    return {
        "memory": [files[ENTRIES_FILE], files[VECTORS_FILE]],
        # The test problems are left out of a memory, and only another run's can hold any.
        "forgotten": digest(sorted(map(key_of, context.splits.test))) if config.memory else None,
        "typed.min_similarity": config.min_similarity,
        "max_prompt_tokens": context.recipe.max_prompt_tokens,
    }


def _retrieved(context: Context, choices: Sequence[tuple[Problem, str]], model: ModelConfig) -> list[Task]:
    memory = Memory.load(
        own_or_lent(context, "memory", context.recipe.typed.memory).path, context.splits.test
    )
    return on_main(lambda: retrieved_tasks(context.recipe, choices, memory, context.samplers.chat(model)))
