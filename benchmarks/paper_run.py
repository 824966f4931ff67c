"""The paper's recipe on cards that are not at hand: projected minutes and traced memory."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import harness
from harness import Figures
from traced_costs import OWN_TOKENS, SHARED_TOKENS, TracedCosts, fullest_pass, paper_plan, trace_trl
from tracing import Trace

from manymodes.pipeline.cards import Card, card_named
from manymodes.pipeline.duration import Costs, work_counts
from manymodes.pipeline.plan import Plan
from manymodes.runtime.machine import GB

# Each training problem yields a trajectory, and three models answer ARC's test set.
PROBLEMS = {"collected": 1500, "examples": 1500, "validation": 150, "tested": 3 * 1172}
MEMORY_CARDS = {"a100-80": False, "a6000-48": False, "l40s-48": False, "a100-40": False, "rtx4090-24": True}
"""And whether each needs QLoRA."""
UNTRACED = ("runtime", "vLLM", "sampler cache")


def minutes(plan: Plan, card: Card, steps: int, with_trl: bool) -> Figures:
    context, counts = plan.context, work_counts(plan.recipe, **PROBLEMS)
    given = context.recipe, context.source, card, SHARED_TOKENS, OWN_TOKENS, PROBLEMS["validation"]
    costs = TracedCosts(*given, context=context, steps=steps)

    def step(trace: Trace) -> Figures:
        return {
            "seconds": trace.seconds(card) / steps,
            "tflop": sum(each.flops for each in trace.kernels) / steps / 1e12,
            "gb_moved": sum(each.moved for each in trace.kernels) / steps / GB,
            "kernels": len(trace.kernels) // steps,
            "peak_gb": trace.peak / GB,
        }

    parts = costs.minutes(counts)
    return {
        "minutes": sum(parts.values()),
        "parts": parts,
        "minutes_by_the_plan": sum(Costs(*given).minutes(counts).values()),
        "grpo_step": step(costs.grpo_trace),
        **({"trl_step": step(trace_trl(context, costs.grpo_batches))} if with_trl else {}),
    }


def memory(plan: Plan) -> Figures:
    """The trace covers the trainer's tensors. The sampler's and CUDA's own memory keep their estimates."""
    recipe, footprint = plan.context.recipe, plan.footprint
    parts = footprint.parts(recipe)
    return {
        "traced_gb": (fullest_pass(plan).peak + sum(parts.get(name, 0) for name in UNTRACED)) / GB,
        "estimated_gb": sum(parts.values()) / GB,
        "limit_gb": footprint.limit / GB,
        "sampler": recipe.sampler.backend,
        **recipe.memory.model_dump(include={"micro_batch_tokens", "gradient_checkpointing"}),
    }


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    cards = {name: card_named(name) for name in options.cards}
    details = {
        name: minutes(paper_plan(scratch, card), card, options.steps, options.trl)
        for name, card in cards.items()
    }
    sizes = {
        name: memory(paper_plan(scratch, card_named(name), f"load_in_4bit={qlora}"))
        for name, qlora in MEMORY_CARDS.items()
        if options.memory
    }
    totals = {name: each["minutes"] for name, each in details.items()}
    return {"projected": True, "minutes": totals, **details, **({"memory": sizes} if sizes else {})}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", nargs="+", default=["a100", "h100"])
    parser.add_argument("--steps", type=int, default=2, help="of SFT and of GRPO, to trace")
    parser.add_argument("--memory", action="store_true", help="also trace the fullest pass on five cards")
    parser.add_argument("--trl", action="store_true", help="also trace the training pass of TRL")
    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
