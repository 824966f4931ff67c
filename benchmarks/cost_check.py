"""Tests the method of the projection: it predicts a GRPO step on this machine, and then measures it.

The prediction takes only the trace and three rates of the device. It needs a quiet machine.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import harness
import paper_parts
from harness import Figures
from models import model_named
from product import context_of, make_recipe
from traced_costs import trace_grpo, typical_batches

TOLERANCE = 0.25


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    settings = {
        "stages": ["grpo"],
        "max_new_tokens": options.tokens,
        "data": {"train": "generated", "max_train": 8},
    }
    recipe = make_recipe(model_named(options.model, scratch), scratch, **settings)
    context, config = context_of(recipe), recipe.grpo
    batches = typical_batches(recipe, config.prompts_per_step, config.num_generations, options.repeats)
    card = paper_parts.measured_card(context.source)
    predicted = trace_grpo(context, batches, like=context.source.device.type).seconds(card) / len(batches)
    work = partial(paper_parts.our_passes, recipe, [batches[0], *batches])  # The first is the warm-up.
    measured = fmean(harness.race({"step": work}, options.repeats)["step"]["laps"])
    return {
        "predicted": predicted,
        "measured": measured,
        "error": predicted / measured - 1,
        "rates": vars(card),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=harness.SMALL_MODEL)
    parser.add_argument(
        "--tokens", type=int, default=512, help="the limit; completions average a third of it"
    )
    parser.add_argument("--repeats", type=int, default=3)
    if abs(error := harness.run(parser, measure, arguments)["error"]) > TOLERANCE:
        raise SystemExit(f"The prediction is off by {error:+.0%}, which is more than {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
