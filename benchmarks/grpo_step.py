"""Seconds for one GRPO step, from sampling to the optimiser update, against TRL and Unsloth.

All get the same model, adapter shape, prompts and rewards. Every completion runs to exactly the token limit
and no group ties, so manymodes gains nothing from early endings or skipped groups. Each peer setting is tried
once, and the fastest then alternates with manymodes. `speedup` is that of the same gradient, strictly
on-policy. `speedup_sampling_ahead` changes the algorithm.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import harness
import peers
from harness import SMALL_MODEL, Clock, Figures
from models import SHAPES, model_named
from product import (
    UNTIED,
    alternating_reward,
    changed,
    context_of,
    data_of,
    make_recipe,
    start_loop,
    steps_of,
)

from manymodes.config.schema import Recipe
from manymodes.data import load_problems

STANDARD = {"model": SMALL_MODEL, "prompts": 2, "rollouts": 8, "tokens": 128, "questions": 1}
WORKLOADS = {
    "standard": {},
    "long-prompts": {"prompts": 1, "tokens": 48, "questions": 6},
    "small-groups": {"prompts": 4, "rollouts": 4, "tokens": 48},
    "large-group": {"prompts": 1, "rollouts": 32, "tokens": 32},
    "360m": {"model": "HuggingFaceTB/SmolLM2-360M-Instruct", "prompts": 1, "tokens": 48},
    "qwen2": {"model": "qwen2.5-0.5b-4-layers", "tokens": 48},
}


def our_steps(recipe: Recipe, clock: Clock) -> None:
    context, config = context_of(recipe), recipe.grpo
    context.source.chat.stop_ids = frozenset()
    loop = start_loop(context)
    tokens = config.prompts_per_step * config.num_generations * recipe.max_new_tokens
    taken = steps_of(loop)
    while True:
        with clock.lap(config.steps_per_generation) as figures:
            steps = [values for _, values in islice(taken, config.steps_per_generation)]
            assert [step["trained_tokens"] for step in steps] == [tokens] * config.steps_per_generation
            figures["sampling_seconds"] = fmean(step["sampling_seconds"] for step in steps)


def contest(recipe: Recipe, options: argparse.Namespace) -> Figures:
    context, rollouts = context_of(recipe), recipe.grpo.prompts_per_step * recipe.grpo.num_generations
    rows = [{"prompt": context.strategy.messages(problem)} for problem in context.splits.train]
    settings = peers.grpo_settings(rollouts)
    works = {
        name: peers.work(peers.full_length_steps, recipe, settings[name], rows, alternating_reward)
        for name in options.peers or settings
    }
    best, trials = harness.fastest(works)
    contestants = {"peer": works[best], "manymodes": partial(our_steps, recipe)}
    if options.ahead > 1:
        ahead = changed(recipe, grpo={"steps_per_generation": options.ahead})
        contestants["sampling_ahead"] = partial(our_steps, ahead)
    results = harness.race(contestants, options.repeats)
    speedups = {name: results["peer"]["seconds"] / each["seconds"] for name, each in results.items()}
    lengths = [len(context.source.chat.prompt(row["prompt"]).token_ids) for row in rows]
    return {
        "speedup": speedups["manymodes"],
        "speedup_sampling_ahead": speedups.get("sampling_ahead"),
        **results,
        "peer_setting": best,
        "peer_trials": trials,
        "prompt_tokens": sum(lengths) / len(lengths),
        "dtype": recipe.dtype,
    }


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    given: dict[str, Any] = {name: value for name, value in vars(options).items() if value is not None}
    vars(options).update(STANDARD | WORKLOADS[options.workload] | given)
    problems, size = load_problems(options.data), options.questions
    joined = [
        replace(problems[start], question="\n".join(each.question for each in problems[start : start + size]))
        for start in range(0, size * ((options.repeats + 1) * options.prompts * options.ahead + 1), size)
    ]
    recipe = make_recipe(
        model_named(options.model, scratch),
        scratch,
        stages=["grpo"],
        strategy="cot",
        data=data_of(joined, scratch),
        max_new_tokens=options.tokens,
        reward=UNTIED,
        grpo={
            "prompts_per_step": options.prompts,
            "num_generations": options.rollouts,
            "steps_per_generation": 1,
        },
    )
    return contest(recipe, options)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, default="standard")
    parser.add_argument("--model", help=f"a name, a folder, or random weights: {', '.join(SHAPES)}")
    parser.add_argument("--data", default="generated", help="anything that `manymodes data` reads")
    parser.add_argument("--prompts", type=int)
    parser.add_argument("--rollouts", type=int)
    parser.add_argument("--tokens", type=int)
    parser.add_argument("--questions", type=int, help="how many are joined into one prompt")
    parser.add_argument("--ahead", type=int, default=1, help="also time this grpo.steps_per_generation")
    parser.add_argument("--peers", nargs="+", choices=peers.grpo_settings(1), help="default: all")
    parser.add_argument("--repeats", type=int, default=3)
    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
