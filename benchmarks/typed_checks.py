"""Typed collection against the sampler's plain rate, and the time of one retrieval."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import harness
import numpy as np
from harness import Figures
from models import model_named
from product import context_of

from manymodes.config.loading import load_recipe
from manymodes.sampling.interface import Decoding, Request, derive_seeds
from manymodes.typedthinker.collection import TypedCollect
from manymodes.typedthinker.memory import Entry, Memory

WIDTH, QUERIES = 384, 500


def collection(options: argparse.Namespace, scratch: Path) -> Figures:
    """The plain rate is that of one call with every request, without grading or saving."""
    settings = {
        "model": model_named(options.model, scratch),
        "output": scratch / "run",
        "stages": "collect",
        "data.train": "generated",
        "data.max_train": options.problems,
        "max_new_tokens": options.tokens,
        "max_prompt_tokens": 1024,
        "typed.check": "none",
    }
    context = context_of(load_recipe("typedthinker", [f"{key}={value}" for key, value in settings.items()]))
    recipe, solver = context.recipe, context.samplers.solver()
    stage = TypedCollect(recipe)
    requests = [
        Request(
            context.source.chat.prompt(task.messages),
            derive_seeds(
                recipe.collect.samples, recipe.seed, f"collect {task.strategy.name}", task.problem.id
            ),
        )
        for task in stage.tasks(context, context.collected)
    ]
    decoding = Decoding(recipe.max_new_tokens, recipe.collect.temperature)
    solver.sampler.sample(requests[:1], decoding)
    plain, staged = [], []
    for lap in range(options.repeats):
        (folder := scratch / str(lap)).mkdir()
        started = time.perf_counter()
        tokens = sum(each.length for group in solver.sampler.sample(requests, decoding) for each in group)
        plain.append(tokens / (time.perf_counter() - started))
        started = time.perf_counter()
        tokens = sum(each.length for each in stage.sample(context, folder))
        staged.append(tokens / (time.perf_counter() - started))
    return {
        "completions": len(requests) * recipe.collect.samples,
        "at_once": recipe.sampler.rollouts_at_once,
        "plain_tokens_a_second": median(plain),
        "collection_tokens_a_second": median(staged),
        "ratio": median(staged) / median(plain),
    }


def retrieval(options: argparse.Namespace) -> Figures:
    """The worst case, in which every entry has the type that is asked for."""
    vectors = np.random.default_rng(0).normal(size=(options.entries, WIDTH)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    memory = Memory("", [Entry(str(row), "deductive", "", "") for row in range(options.entries)], vectors)
    times = []
    for row, vector in enumerate(vectors[:QUERIES]):
        started = time.perf_counter()
        memory.nearest(vector, str(row), "deductive", 3, 0.0)
        times.append((time.perf_counter() - started) * 1000)
    return {"median_ms": median(times), "99th_percentile_ms": float(np.quantile(times, 0.99))}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=harness.SMALL_MODEL)
    parser.add_argument("--problems", type=int, default=12)
    parser.add_argument("--tokens", type=int, default=24)
    parser.add_argument("--entries", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=2)
    harness.run(
        parser,
        lambda options, scratch: {
            "retrieval": retrieval(options),
            "collection": collection(options, scratch),
        },
        arguments,
    )


if __name__ == "__main__":
    main()
