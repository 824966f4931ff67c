"""SFT on a model loaded by Unsloth.

Importing Unsloth rewrites transformers' model classes for the whole process, which the other stages cannot
run on. So this stage gets a process of its own, and this module imports nothing heavy before Unsloth.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from manymodes.config.schema import Recipe
from manymodes.models.privacy import restrain_libraries
from manymodes.records import Example
from manymodes.sft.child import call_in_child
from manymodes.store.stage_folder import UNFINISHED
from manymodes.store.summary import SftResult


def train_with_unsloth(
    recipe: Recipe, commit: str | None, examples: Sequence[Example], folder: Path
) -> SftResult:
    return call_in_child(_train, recipe, commit, examples, folder)


def _train(recipe: Recipe, commit: str | None, examples: Sequence[Example], folder: Path) -> SftResult:
    compiled = str(folder / UNFINISHED / "unsloth")
    os.environ.update(
        UNSLOTH_RETURN_LOGITS="1", UNSLOTH_DISABLE_STATISTICS="1", UNSLOTH_COMPILE_LOCATION=compiled
    )
    restrain_libraries()
    from unsloth import FastLanguageModel  # isort: skip

    from manymodes.engine.lora import lora_targets
    from manymodes.engine.wandb_run import WandbRun
    from manymodes.models.policy import Policy
    from manymodes.models.source import ModelSource
    from manymodes.sft.trainer import train_sft

    source = ModelSource(recipe.model, commit, recipe.dtype, recipe.load_in_4bit)
    model, _ = FastLanguageModel.from_pretrained(
        recipe.model,
        revision=commit,
        max_seq_length=recipe.max_prompt_tokens + recipe.max_new_tokens,
        dtype=source.dtype,
        load_in_4bit=recipe.load_in_4bit,
        device_map={"": source.device.index or 0},  # It would otherwise spread over the GPUs.
        use_exact_model_name=True,  # Unsloth would otherwise swap in its own copy of the weights.
    )
    model = FastLanguageModel.get_peft_model(
        model,
        r=recipe.lora.r,
        lora_alpha=recipe.lora.alpha,
        target_modules=lora_targets(recipe, source),
        use_gradient_checkpointing="unsloth" if recipe.memory.gradient_checkpointing else False,
        random_state=recipe.seed,
    )
    policy = Policy(model, flat=None, micro_batch_tokens=recipe.memory.tokens_at_once)
    return train_sft(recipe, source, policy, examples, folder, WandbRun())
