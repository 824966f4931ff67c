"""Every check that needs a GPU, offline: the tests, learning from scratch, and the paper's recipe at 7B size.

`--model tiny --tokens 24` runs the same on a CPU, to try the command itself.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import harness
import paper_parts
import peers
import torch
from harness import Clock, ContestantError, Figures
from models import SHAPES, model_named
from product import BACKEND, UNTIED, changed, context_of
from scratch import scratch_recipe

from manymodes.config.loading import load_recipe
from manymodes.config.schema import Recipe
from manymodes.pipeline.footprint import USABLE_SHARE
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute
from manymodes.runtime.machine import gpu_fault

TESTS = Path(__file__).parent.parent / "tests"
DEVICE_TESTS = (
    "cuda",
    "models",
    "sampling/test_builtin.py",
    "sft",
    "rl/test_gradients_match_trl.py",
    "rl/test_loop.py",
    "pipeline/test_export.py",
)
VLLM_TESTS = ("sampling/test_vllm.py", "rl/test_vllm_run.py") if find_spec("vllm") else ()
PARTS = ("training", "projection", "qlora", "learning", "tests")
FULL_GB, QLORA_GB = 70, 24


def learning(scratch: Path, clock: Clock) -> None:
    recipe = scratch_recipe(scratch)
    summary = execute(Plan(recipe))
    accuracy = {model: result["accuracy"] for model, result in summary["eval"].items()}
    gains = [summary["comparisons"][pair] for pair in ("sft_vs_base", "grpo_vs_sft")]
    assert all(gain["difference"] > 0 and gain["p_value"] < 0.01 for gain in gains), (
        f"no clear gain: {accuracy}"
    )
    clock.report(0, accuracy=accuracy, p_values=[gain["p_value"] for gain in gains])


def correctness(parts: Sequence[str], scratch: Path) -> Figures:
    """Nothing here is timed, so on a GPU it all runs at once."""
    commands = {
        name: [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", TESTS / name]
        for name in (DEVICE_TESTS + VLLM_TESTS if "tests" in parts else ())
    }
    with ThreadPoolExecutor(len(commands) + 1 if torch.cuda.is_available() else 1) as pool:
        tests = {
            name: pool.submit(subprocess.call, each, stdout=sys.stderr) for name, each in commands.items()
        }
        learnt = pool.submit(attempt, once, partial(learning, scratch)) if "learning" in parts else None
    return {
        "tests": {name: "failed" if status.result() else "passed" for name, status in tests.items()},
        "learning": learnt and learnt.result(),
    }


def training_pass(recipe: Recipe, repeats: int, limits: Figures) -> Figures:
    config = recipe.grpo
    batches = paper_parts.fixed_batches(
        context_of(recipe), config.prompts_per_step, config.num_generations, repeats + 1
    )
    settings = peers.grpo_settings(len(batches[0]))
    works = {
        name: peers.work(paper_parts.peer_passes, recipe, settings[name], batches)
        for name in ("micro-batch-4", "micro-batch-8")
    }
    best, trials = harness.fastest(works, repeats)
    if "failed" in trials[best]:
        return trials[best]
    results = {"peer": trials[best]}
    results |= harness.race({"manymodes": partial(paper_parts.our_passes, recipe, batches)}, repeats)
    return {
        "speedup": results["peer"]["seconds"] / results["manymodes"]["seconds"],
        "share_of_matrix_rate": results["manymodes"]["useful_tokens_a_second"]
        / limits["training_tokens_a_second"],
        **results,
        "peer_setting": best,
        "peer_trials": trials,
    }


def projection(recipe: Recipe, repeats: int, limits: Figures) -> Figures:
    parts = once(partial(paper_parts.timed_parts, recipe, repeats, FULL_GB))
    return {
        "projected_minutes": paper_parts.projected_minutes(recipe, parts),
        "share_of_bandwidth_limit": limits["decoding_seconds_a_token"] / parts["token_at_16_rollouts"],
        **parts,
    }


def qlora(recipe: Recipe) -> Figures:
    if not find_spec("bitsandbytes"):
        return {"not_measured": "bitsandbytes is not installed"}
    small = changed(recipe, memory={"limit_gb": QLORA_GB * USABLE_SHARE}).model_copy(
        update={"load_in_4bit": True}
    )
    return once(partial(paper_parts.fullest_steps, small, QLORA_GB))


def once(work: harness.Work) -> Figures:
    (figures,) = harness.take_turns({"only": work}, turns=1)["only"]
    return {name: value for name, value in figures.items() if name != "seconds"}


def attempt(part: Callable[..., Figures], *arguments: object) -> Figures:
    """GPU time is dear, so one part's failure does not stop the others."""
    try:
        return part(*arguments)
    except ContestantError as error:
        return {"failed": str(error)}


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    if fault := gpu_fault():
        raise SystemExit(fault)
    if options.model == "qwen2.5-7b" and not torch.cuda.is_available():
        raise SystemExit("There is no GPU. To try this command on a CPU, add --model tiny --tokens 24")
    os.environ["HF_HUB_OFFLINE"] = "1"
    started = time.perf_counter()
    settings = {
        "model": model_named(options.model, scratch),
        "output": scratch / "paper",
        "dtype": harness.faster_dtype(),
        "max_new_tokens": options.tokens,
        "data.train": "generated",
        "sampler.backend": BACKEND,
    }
    recipe = changed(
        load_recipe("cr_grpo", [f"{key}={value}" for key, value in settings.items()]), reward=UNTIED
    )
    limits = paper_parts.limits(context_of(recipe))
    torch.cuda.empty_cache()
    timed = {
        "training": partial(training_pass, recipe, options.repeats, limits),
        "projection": partial(projection, recipe, options.repeats, limits),
        "qlora": partial(qlora, recipe),
    }
    results = {"limits": limits}
    for name in (name for name in timed if name in options.parts):
        results[name] = attempt(timed[name])
        print(name, results[name], flush=True)  # A time limit must not lose what is already measured.
    results |= correctness(options.parts, scratch)
    failed = [
        name for name, part in results.items() if part and ("failed" in part or "failed" in part.values())
    ]
    return results | {"failed": failed, "minutes": (time.perf_counter() - started) / 60}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=SHAPES, default="qwen2.5-7b")
    parser.add_argument(
        "--tokens", type=int, default=1024, help="the limit; completions average a third of it"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3)
    if failed := harness.run(parser, measure, arguments)["failed"]:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
