"""Seconds for the collection or evaluation stage, against batched `generate` at its best batch size.

Completions end where the model ends them. `generate` gets its prompts sorted by length, and is spared the
grading and saving.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path

import harness
import torch
from harness import SMALL_MODEL, Clock, Figures
from models import model_named
from product import context_of, data_of, make_recipe
from transformers import AutoModelForCausalLM

from manymodes.collect.stage import Collect
from manymodes.config.schema import Recipe
from manymodes.data import load_problems
from manymodes.evaluation.stage import Evaluation


def our_stage(recipe: Recipe, stage: str, clock: Clock) -> None:
    context = context_of(recipe)
    work = Collect(recipe) if stage == "collect" else Evaluation(recipe, [])
    context.splits = context.splits._replace(test=context.splits.train)
    for lap in count():
        folder = Path(f"{recipe.output}-{lap}")
        folder.mkdir()
        with clock.lap() as figures:
            figures["mean_tokens"] = work.run(context, folder)["mean_tokens"]


def batched_generate(recipe: Recipe, stage: str, batch_size: int, clock: Clock) -> None:
    context = context_of(recipe)
    source, chat = context.source, context.source.chat
    model = AutoModelForCausalLM.from_pretrained(recipe.model, dtype=source.dtype, device_map=source.device)
    prompts = sorted(
        (chat.prompt(context.strategy.messages(p)).token_ids for p in context.splits.train), key=len
    )
    options = {"do_sample": False}
    if stage == "collect":
        prompts = [prompt for prompt in prompts for _ in range(recipe.collect.samples)]
        options = {"do_sample": True, "temperature": recipe.collect.temperature, "top_k": 0}
    torch.manual_seed(recipe.seed)
    while True:
        with clock.lap() as figures:
            lengths = []
            for start in range(0, len(prompts), batch_size):
                batch = {"input_ids": [list(each) for each in prompts[start : start + batch_size]]}
                inputs = chat.tokenizer.pad(batch, padding_side="left", return_tensors="pt").to(source.device)
                output = model.generate(**inputs, max_new_tokens=recipe.max_new_tokens, **options)
                written = (output[:, inputs.input_ids.shape[1] :] != chat.tokenizer.pad_token_id).sum(1)
                lengths += (written + 1).clamp(max=recipe.max_new_tokens).tolist()
            figures["mean_tokens"] = sum(lengths) / len(lengths)


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    samples = 4 if options.stage == "collect" else 1
    recipe = make_recipe(
        model_named(options.model, scratch),
        scratch,
        stages=["collect"],
        strategy=options.strategy,
        data=data_of(load_problems(options.data)[: options.completions // samples + 1], scratch),
        max_new_tokens=options.tokens,
        collect={"samples": samples},
    )
    works = {
        f"batch-{size}": partial(batched_generate, recipe, options.stage, size) for size in options.batches
    }
    best, trials = harness.fastest(works)
    contestants = {"manymodes": partial(our_stage, recipe, options.stage), "peer": works[best]}
    results = harness.race(contestants, options.repeats)
    speedup = results["peer"]["seconds"] / results["manymodes"]["seconds"]
    return {"speedup": speedup, **results, "peer_setting": best, "peer_trials": trials}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", choices=["collect", "eval"], default="collect")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--data", default="generated", help="anything that `manymodes data` reads")
    parser.add_argument("--strategy", default="composite")
    parser.add_argument("--completions", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument(
        "--batches", type=int, nargs="+", default=[16, 32], help="sizes to try for `generate`"
    )
    parser.add_argument("--repeats", type=int, default=2)
    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
