"""Whole commands: start-up, grading, and how a run's time and memory grow with 10 times the problems."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, Popen

import harness
import psutil
from harness import Figures
from models import model_named

from manymodes.data.generators.puzzles import generate_problems
from manymodes.store.jsonl import read_jsonl, to_jsonl

GROWTH = 10


def run_command(*arguments: object) -> Figures:
    """Memory is sampled, because the kernel's own peak starts at that of the parent process."""
    started, peak = time.perf_counter(), 0
    with Popen([sys.executable, "-m", "manymodes", *map(str, arguments)], stdout=DEVNULL) as process:
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.005)
    if process.returncode != os.EX_OK:
        raise SystemExit(f"manymodes {arguments[0]} failed")
    return {"seconds": time.perf_counter() - started, "peak_gb": peak / 2**30}


def median_seconds(repeats: int, *arguments: object) -> float:
    return median(run_command(*arguments)["seconds"] for _ in range(repeats))


def grading_rate(options: argparse.Namespace, scratch: Path) -> float:
    """Choice answers a second, the command's start-up included."""
    if options.completions:
        rows = [row for _, row in read_jsonl(options.completions) if row["kind"] == "choice"]
    else:
        rows = [
            {
                "completion": f"{each.solution} (B)",
                "gold": "B",
                "kind": "choice",
                "choices": ["x", each.answer],
            }
            for each in generate_problems(1000, seed=0)
        ]
    (scratch / "graded.jsonl").write_text(to_jsonl(islice(cycle(rows), options.answers)))
    return options.answers / median_seconds(options.repeats, "grade", scratch / "graded.jsonl")


def whole_run(model: str, problems: int, folder: Path) -> Figures:
    """Every stage, each with work in proportion to the problems."""
    settings = {
        "model": model,
        "output": folder,
        "data.train": "generated",
        "data.max_train": problems,
        "data.max_test": problems,
        "collect.trajectories": "null",
        "collect.max_problems": "null",
        "sft.keep": "all",
        "grpo.steps": problems // 10,
        "reward.function": "product.alternating_reward",
        "reward.grade_truncated": "true",
        "max_new_tokens": 16,
    }
    figures = run_command("run", "demo", *(f"{key}={value}" for key, value in settings.items()))
    summary = json.loads((folder / "summary.json").read_text())
    stages = {name: summary[name]["seconds"] for name in ("collect", "sft", "grpo", "export")}
    return figures | {"stages": stages | {"eval": sum(each["seconds"] for each in summary["eval"].values())}}


def around_a_run(model: str, rows: int, run: Path, scratch: Path) -> Figures:
    """The commands that come before and after a run, on a file of this many questions."""
    file, output = scratch / f"{rows}.jsonl", f"output={scratch / f'probed-{rows}'}"
    file.write_text(
        to_jsonl({"question": p.question, "answer": p.answer} for p in generate_problems(rows, 1))
    )
    recipe = scratch / f"{rows}.yaml"
    return {
        "init": run_command("init", file, "--model", model, "--output", recipe),
        "probe": run_command("probe", recipe, output, "max_new_tokens=16"),
        "plan": run_command("run", recipe, output, "max_new_tokens=16", "--dry-run", "--gpu", "a100-80"),
        "predict": run_command("predict", run, file),
    }


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)])
    model = model_named(options.model, scratch)
    small, large = (
        whole_run(model, size, scratch / str(size)) for size in (options.problems, GROWTH * options.problems)
    )
    return {
        "help_seconds": median_seconds(options.repeats, "--help"),
        "dry_run_seconds": median_seconds(
            1, "run", "demo", f"model={model}", f"output={scratch / 'dry'}", "--dry-run"
        ),
        "choice_answers_a_second": grading_rate(options, scratch),
        "time_growth": large["seconds"] / small["seconds"],
        "time_growth_in_stages": sum(large["stages"].values()) / sum(small["stages"].values()),
        "memory_growth": large["peak_gb"] / small["peak_gb"],
        "by_rows": {
            rows: around_a_run(model, rows, scratch / str(options.problems), scratch)
            for rows in (options.problems, GROWTH * options.problems)
        },
        "small_run": small,
        "large_run": large,
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--problems", type=int, default=500, help="in the smaller run")
    parser.add_argument(
        "--completions", type=Path, help="real ones to grade, as `manymodes grade` reads them"
    )
    parser.add_argument("--answers", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
