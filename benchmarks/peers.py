"""TRL's trainers, with or without Unsloth, set up to do the work of a recipe."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
import trl
from datasets import Dataset
from harness import Clock, Work
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback

from manymodes.config.schema import Recipe, TrainingConfig
from manymodes.engine.lora import lora_targets
from manymodes.models.source import ModelSource, keep_freed_memory
from manymodes.records import Example

Setting = dict[str, Any]
"""Arguments of the trainer's config. `unsloth` has Unsloth load the model and patch the trainer."""


def work(function: Callable[..., None], recipe: Recipe, setting: Setting, *arguments: Any) -> Work:
    result = partial(function, recipe, setting, *arguments)
    if setting.get("unsloth"):
        os.environ["UNSLOTH_DISABLE_STATISTICS"] = "1"
        result.import_first = "unsloth"
    return result


def grpo_settings(rollouts: int) -> dict[str, Setting]:
    def in_batches_of(size: int, **extra: Any) -> Setting:
        size = max(part for part in range(1, size + 1) if rollouts % part == 0)
        return {
            "per_device_train_batch_size": size,
            "gradient_accumulation_steps": rollouts // size,
            "gradient_checkpointing": False,
            # Padding to a few shapes helps only a GPU's attention.
            **({} if torch.cuda.is_available() else {"pad_to_multiple_of": None}),
        } | extra

    small = 4 if torch.cuda.is_available() else 2
    settings = {
        "checkpointing": in_batches_of(8, gradient_checkpointing=True),
        "micro-batch-1": in_batches_of(1),
        "micro-batch-2": in_batches_of(2),
        "micro-batch-4": in_batches_of(4),
        "micro-batch-8": in_batches_of(8),
        "one-micro-batch": in_batches_of(rollouts),
        "static-cache": in_batches_of(small, cache_implementation="static"),
        "continuous-batching": in_batches_of(
            small,
            use_transformers_continuous_batching=True,
            transformers_continuous_batching_config={"max_memory_percent": 0.1},
        ),
    }
    if torch.cuda.is_available() and find_spec("vllm"):
        settings["vllm"] = in_batches_of(4, use_vllm=True, vllm_mode="colocate")
    if torch.cuda.is_available() and find_spec("unsloth"):
        settings["unsloth"] = in_batches_of(8, unsloth=True, use_vllm=find_spec("vllm") is not None)
    return settings


def sft_settings(batch_size: int) -> dict[str, Setting]:
    plain = {"per_device_train_batch_size": batch_size, "gradient_checkpointing": False}
    one_by_one = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": batch_size}
    settings = {
        "defaults": {"per_device_train_batch_size": batch_size},
        "no-checkpointing": plain,
        "no-padding": plain | one_by_one,
    }
    if torch.cuda.is_available() and find_spec("unsloth"):
        settings["unsloth"] = plain | {"unsloth": True}
    return settings


def grpo_trainer(
    recipe: Recipe, setting: Setting, rows: list[dict[str, Any]], reward: Any, **options: Any
) -> Any:
    """`rows` have a `prompt`, and are taken in order."""
    parts, arguments = _prepare(recipe, recipe.grpo, setting)
    config = trl.GRPOConfig(
        max_steps=recipe.grpo.steps,
        warmup_steps=recipe.grpo.warmup_steps(recipe.grpo.steps),
        num_generations=recipe.grpo.num_generations,
        max_completion_length=recipe.max_new_tokens,
        loss_type=recipe.grpo.loss_type,
        beta=recipe.grpo.beta,
        shuffle_dataset=False,
        **arguments,
    )
    return trl.GRPOTrainer(
        reward_funcs=reward, args=config, train_dataset=Dataset.from_list(rows), **parts, **options
    )


def full_length_steps(
    recipe: Recipe, setting: Setting, rows: list[dict[str, Any]], reward: Any, clock: Clock
) -> None:
    """GRPO steps in which every completion runs to the token limit."""

    def checked_reward(completion_ids: list[list[int]], **columns: Any) -> list[float]:
        assert {len(each) for each in completion_ids} == {recipe.max_new_tokens}, "a completion ended early"
        return reward(**columns)

    if setting.get("use_vllm"):
        endless = {"min_tokens": recipe.max_new_tokens}
    elif setting.get("use_transformers_continuous_batching"):
        endless = {"eos_token_id": -1}
    else:
        endless = {"min_new_tokens": recipe.max_new_tokens}
    trainer = grpo_trainer(recipe, setting | {"generation_kwargs": endless}, rows, checked_reward)
    train_in_laps(trainer, clock, "step")


def sft_epochs(recipe: Recipe, setting: Setting, examples: Sequence[Example], clock: Clock) -> None:
    parts, arguments = _prepare(recipe, recipe.sft, setting)
    rows = [
        {
            "input_ids": each.prompt_ids + each.completion_ids,
            "completion_mask": [0] * len(each.prompt_ids) + [1] * len(each.completion_ids),
        }
        for each in examples
    ]
    config = trl.SFTConfig(
        num_train_epochs=recipe.sft.epochs, completion_only_loss=True, max_length=None, **arguments
    )
    train_in_laps(trl.SFTTrainer(args=config, train_dataset=Dataset.from_list(rows), **parts), clock, "epoch")


def train_in_laps(trainer: Any, clock: Clock, unit: str) -> None:
    """A lap is a `step` or an `epoch`."""
    events = {f"on_{unit}_begin": clock.start, f"on_{unit}_end": lambda: clock.report(clock.elapsed())}
    trainer.add_callback(callback(**events))
    trainer.train()


def callback(**actions: Callable[[], None]) -> Any:
    result = TrainerCallback()
    for event, action in actions.items():
        setattr(result, event, lambda *_, action=action, **__: action())
    return result


def _prepare(recipe: Recipe, stage: TrainingConfig, setting: Setting) -> tuple[dict[str, Any], Setting]:
    """The trainer's model and tokenizer, and the config arguments that both trainers take."""
    setting = dict(setting)
    lora = {
        "r": recipe.lora.r,
        "lora_alpha": recipe.lora.alpha,
        "target_modules": lora_targets(recipe, ModelSource(recipe.model)),
    }
    dtype = getattr(torch, recipe.dtype)
    if setting.pop("unsloth", False):
        parts = _load_with_unsloth(recipe, dtype, lora, fast_inference=setting.get("use_vllm", False))
    else:
        keep_freed_memory()  # As manymodes does. Users of TRL can set it in the environment.
        device = "cuda" if torch.cuda.is_available() else "cpu"
        parts = {
            "model": AutoModelForCausalLM.from_pretrained(recipe.model, dtype=dtype, device_map=device),
            "processing_class": AutoTokenizer.from_pretrained(recipe.model),
            "peft_config": LoraConfig(task_type="CAUSAL_LM", **lora),
        }
    return parts, {
        "output_dir": f"{recipe.output}-peer",
        "learning_rate": stage.learning_rate,
        "weight_decay": stage.weight_decay,
        "seed": recipe.seed,
        "bf16": dtype == torch.bfloat16,
        "use_cpu": not torch.cuda.is_available(),
        "report_to": "none",
        "save_strategy": "no",
        "logging_strategy": "no",
        "disable_tqdm": True,
    } | setting


def _load_with_unsloth(
    recipe: Recipe, dtype: torch.dtype, lora: dict[str, Any], fast_inference: bool
) -> dict[str, Any]:
    from unsloth import FastLanguageModel

    model, tokenizer = FastLanguageModel.from_pretrained(
        recipe.model,
        max_seq_length=recipe.max_prompt_tokens + recipe.max_new_tokens,
        dtype=dtype,
        load_in_4bit=False,
        use_exact_model_name=True,
        fast_inference=fast_inference,
        max_lora_rank=recipe.lora.r,
    )
    model = FastLanguageModel.get_peft_model(model, use_gradient_checkpointing=False, **lora)
    return {"model": model, "processing_class": tokenizer}
