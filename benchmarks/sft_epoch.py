"""Seconds for an SFT epoch over worked solutions, against TRL's SFTTrainer: its defaults and its best."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import harness
import peers
from harness import SMALL_MODEL, Clock, Figures
from models import model_named
from product import context_of, data_of, make_recipe, sft_trainer

from manymodes.config.schema import Recipe
from manymodes.data import load_problems
from manymodes.records import Example
from manymodes.sft.examples import select_targets


def our_epochs(recipe: Recipe, examples: Sequence[Example], clock: Clock) -> None:
    peers.train_in_laps(sft_trainer(context_of(recipe), examples), clock, "epoch")


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    recipe = make_recipe(
        model_named(options.model, scratch),
        scratch,
        stages=["collect", "sft"],
        strategy=options.strategy,
        data=data_of(load_problems(options.data)[: options.examples + 1], scratch),
        collect={"trajectories": "solutions"},
        sft={"epochs": options.repeats + 1, "keep": "all"},
    )
    context = context_of(recipe)
    chat = context.source.chat
    targets, _ = select_targets(recipe, context.collected, context.ready_made, chat)
    examples = [
        Example(chat.prompt(context.strategy.messages(each.problem)).token_ids, each.token_ids)
        for each in targets
    ]
    works = {
        name: peers.work(peers.sft_epochs, recipe, setting, examples)
        for name, setting in peers.sft_settings(recipe.sft.batch_size).items()
    }
    best, trials = harness.fastest(works)
    contestants = {
        "manymodes": partial(our_epochs, recipe, examples),
        "defaults": works["defaults"],
        "peer": works[best],
    }
    results = harness.race(contestants, options.repeats)
    return {
        "speedup": results["peer"]["seconds"] / results["manymodes"]["seconds"],
        "speedup_over_defaults": results["defaults"]["seconds"] / results["manymodes"]["seconds"],
        **results,
        "peer_setting": best,
        "peer_trials": trials,
        "tokens": sum(len(each.input_ids) for each in examples),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--data", default="generated", help="problems with worked solutions")
    parser.add_argument("--strategy", default="cot")
    parser.add_argument("--examples", type=int, default=16)
    parser.add_argument("--repeats", type=int, default=2)
    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
