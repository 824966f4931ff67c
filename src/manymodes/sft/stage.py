"""Train the first adapter, on collected trajectories."""

import logging
from collections import Counter
from collections.abc import Sequence
from math import ceil
from pathlib import Path

import torch

from manymodes.config.schema import Recipe
from manymodes.config.settings import section_inputs
from manymodes.engine.context import Context
from manymodes.engine.lora import ADAPTER_FOLDER, check_trainable, lora_inputs, trainable_policy
from manymodes.engine.stage import Stage
from manymodes.errors import InputError, require
from manymodes.models.adapter import Adapter
from manymodes.records import UNTYPED, Example
from manymodes.runtime.distributed import process_count
from manymodes.sft.examples import Target, select_targets
from manymodes.sft.unsloth import train_with_unsloth
from manymodes.store.stage_folder import Inputs
from manymodes.store.summary import SftResult
from manymodes.strategies import Task, collection_strategies

log = logging.getLogger(__name__)


class Sft(Stage[SftResult]):
    name = "sft"
    needs: tuple[str, ...] = ("collect",)
    commands: tuple[str, ...] = ("sft",)
    products, trains = f"{ADAPTER_FOLDER}/*", True

    def check(self, context: Context) -> str:
        recipe, source, config = context.recipe, context.source, context.recipe.sft
        check_trainable(recipe, source)
        context.samplers.check(recipe.own_model, context.tasks(context.collected))
        if config.announce_mode:
            source.chat.mode_ids(UNTYPED)
        if config.loader == "unsloth":
            require("unsloth", "sft.loader=unsloth", "unsloth")
            if source.device.type != "cuda" or process_count() > 1 or source.dtype != torch.bfloat16:
                raise InputError("sft.loader=unsloth runs on one CUDA GPU only, and in bfloat16")
        examples = len(context.collected) * config.per_problem * max(1, len(collection_strategies(recipe)))
        if context.ready_made and not recipe.collect.also_sample:
            examples = len(select_targets(recipe, context.collected, context.ready_made, source.chat)[0])
        return (
            f"up to {examples} examples in batches of {config.batch_size}, {config.epochs} epoch(s): "
            f"up to {ceil(examples / config.batch_size) * config.epochs} steps"
        )

    def inputs(self, context: Context) -> Inputs:
        settings = lora_inputs(context.recipe, context.source) | section_inputs(context.recipe, "sft")
        return context.sampling_inputs() | settings | context.collection_inputs()

    def run(self, context: Context, folder: Path) -> SftResult:
        recipe, chat = context.recipe, context.source.chat
        targets, left_out = select_targets(recipe, context.collected, context.trajectories("collect"), chat)
        examples = [
            Example(chat.prompt(task.messages).token_ids, target.token_ids)
            for task, target in zip(self.tasks(context, targets), targets, strict=True)
        ]
        log.info("sft: %d examples; trajectories left out: %s", len(examples), left_out or "none")
        if recipe.sft.loader == "unsloth":
            context.samplers.close()
            result = train_with_unsloth(recipe, context.source.commit, examples, folder)
        else:
            result = self.train(context, recipe, examples, folder)
        if recipe.sft.announce_mode:
            result["modes"] = dict(Counter(target.strategy for target in targets))
        return result | {"left_out": left_out}

    def tasks(self, context: Context, targets: Sequence[Target]) -> list[Task]:
        return context.tasks([target.problem for target in targets])

    def train(self, context: Context, recipe: Recipe, examples: Sequence[Example], folder: Path) -> SftResult:
        from manymodes.sft.trainer import train_sft  # TRL takes seconds to import.

        policy = trainable_policy(context.source, Adapter(), recipe)
        return train_sft(recipe, context.source, policy, examples, folder, context.wandb)
