"""Seconds for one GRPO step, from sampling to the optimiser update: manymodes against TRL's GRPOTrainer.

Both get the same model, adapter shape, prompts and rewards. Every completion runs to exactly the token
limit and no group ties, so manymodes gains nothing from early endings or skipped groups. Each TRL setting
is tried once; the fastest then alternates with manymodes, step by step.
"""

import argparse
import gc
import json
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from importlib.metadata import version
from statistics import median
from timeit import repeat
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from manymodes.config.schema import Recipe
from manymodes.data import load_problems
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.processes import state
from manymodes.records import Problem
from manymodes.rewards import Grader
from manymodes.rl.loop import GrpoLoop
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.solver import Solver
from manymodes.strategies import choose_strategy

Batches = Sequence[Sequence[Problem]]


def alternating_reward(completions: list[Any], **_: Any) -> list[float]:
    return [float(index % 2) for index in range(len(completions))]


def peer_settings(rollouts: int) -> dict[str, dict[str, Any]]:
    def in_batches_of(size: int, **extra: Any) -> dict[str, Any]:
        return {
            "per_device_train_batch_size": size,
            "gradient_accumulation_steps": rollouts // size,
            "gradient_checkpointing": False,
        } | extra

    small = 4 if rollouts % 4 == 0 else 1
    return {
        "gradient checkpointing (TRL's default)": in_batches_of(small, gradient_checkpointing=True),
        "one micro-batch": in_batches_of(rollouts),
        f"micro-batches of {small}": in_batches_of(small),
        "static cache": in_batches_of(small, cache_implementation="static"),
    }


def time_peer(
    recipe: Recipe,
    settings: dict[str, Any],
    batches: Batches,
    between: Callable[[int], None] = lambda _: None,
) -> list[float]:
    source, strategy, seconds = ModelSource(recipe.model, None, recipe.dtype), choose_strategy(recipe), []

    class Stopwatch(TrainerCallback):
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            self.started = now()

        def on_step_end(self, *_: Any, **__: Any) -> None:
            seconds.append(now() - self.started)
            between(len(seconds) - 1)

    with tempfile.TemporaryDirectory() as scratch:
        trainer = GRPOTrainer(
            source.load(dtype=source.dtype),
            alternating_reward,
            GRPOConfig(
                scratch,
                max_steps=len(batches),
                learning_rate=recipe.grpo.learning_rate,
                num_generations=recipe.grpo.num_generations,
                max_completion_length=recipe.max_new_tokens,
                generation_kwargs={"min_new_tokens": recipe.max_new_tokens},
                shuffle_dataset=False,
                bf16=source.dtype == torch.bfloat16,
                use_cpu=source.device.type == "cpu",
                report_to="none",
                save_strategy="no",
                disable_tqdm=True,
                **settings,
            ),
            Dataset.from_list([{"prompt": strategy.messages(each)} for batch in batches for each in batch]),
            processing_class=source.chat.tokenizer,
            peft_config=LoraConfig(
                r=recipe.lora.r, lora_alpha=recipe.lora.alpha, target_modules=list(recipe.lora.target_modules)
            ),
            callbacks=[Stopwatch()],
        )
        trainer.train()
    del trainer
    gc.collect()
    return seconds


def start_loop(recipe: Recipe) -> GrpoLoop:
    source = ModelSource(recipe.model, None, recipe.dtype)
    source.chat.stop_ids = frozenset()
    sampler = BuiltinSampler(source, recipe.sampler)
    solver = Solver(sampler, source.chat, choose_strategy(recipe), Grader(recipe.reward), recipe.seed)
    return GrpoLoop(recipe, source, Adapter(), solver)


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def faster_dtype() -> str:
    """Both sides use it. bf16 is several times slower than fp32 on CPUs that lack it in hardware."""

    def seconds(name: str) -> float:
        matrix = torch.ones(512, 512, dtype=getattr(torch, name))
        return min(repeat(lambda: matrix @ matrix.T, number=1, repeat=5))

    return "bfloat16" if torch.cuda.is_available() else min(("float32", "bfloat16"), key=seconds)


def measure(options: argparse.Namespace) -> dict[str, Any]:
    recipe = Recipe.model_validate(
        {
            "model": options.model,
            "output": "unused",
            "dtype": faster_dtype(),
            "strategy": options.strategy,
            "max_new_tokens": options.tokens,
            "reward": {"function": f"{__name__}.alternating_reward", "grade_truncated": True},
            "grpo": {"prompts_per_step": options.prompts, "num_generations": options.rollouts},
        }
    )
    problems = load_problems(options.data)
    batches = [problems[step * options.prompts :][: options.prompts] for step in range(options.repeats + 1)]
    settings = peer_settings(options.prompts * options.rollouts)
    trials = {name: time_peer(recipe, each, batches[:1])[0] for name, each in settings.items()}
    best = min(trials, key=trials.__getitem__)

    loop, ours, steps = start_loop(recipe), [], []

    def our_step(index: int) -> None:
        started = now()
        steps.append(loop.step(batches[index]))
        ours.append(now() - started)
        assert steps[-1]["trained_tokens"] == options.prompts * options.rollouts * options.tokens

    theirs = time_peer(recipe, settings[best], batches, between=our_step)
    device = state().device
    return {
        "speedup": median(theirs[1:]) / median(ours[1:]),  # The first step of each is a warm-up.
        "manymodes_seconds": ours[1:],
        "trl_seconds": theirs[1:],
        "manymodes_sampling_seconds": median(step["sampling_seconds"] for step in steps[1:]),
        "trl_setting": best,
        "trl_trial_seconds": trials,
        "work": vars(options) | {"dtype": recipe.dtype, "lora_r": recipe.lora.r},
        "hardware": torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"{os.cpu_count()} {platform.machine()} cores, {torch.backends.cpu.get_cpu_capability()}",
        "versions": {name: version(name) for name in ("torch", "transformers", "trl")},
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data", default="generated", help="anything that `manymodes data` reads")
    parser.add_argument("--strategy", default="cot")
    parser.add_argument("--prompts", type=int, default=2)
    parser.add_argument("--rollouts", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    as_json = vars(options).pop("json")
    with redirect_stdout(sys.stderr):
        result = measure(options)
    print(json.dumps(result) if as_json else "\n".join(f"{name}: {value}" for name, value in result.items()))


if __name__ == "__main__":
    main()
