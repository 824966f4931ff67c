"""Kills a run again and again, and checks that it ends with the weights of an unbroken one.

Every stage and every save gets its share of the kills, however short it is.
"""

import argparse
import os
import signal
import sys
import time
from collections.abc import Sequence
from multiprocessing import get_context
from pathlib import Path
from random import Random

import harness
from harness import Figures

from manymodes.cli import main as command
from manymodes.runtime.files import file_digest

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from runs import make_recipe

MOMENTS = {
    "collect": "collect/stage.json",
    "saving a chunk": "collect/checkpoints/*",
    "eval of base": "eval/base/stage.json",
    "sft": "sft/metrics.jsonl",
    "saving sft": "sft/checkpoints/scratch/checkpoint-*",
    "publishing sft": "sft/.adapter.partial",
    "grpo": "grpo/metrics.jsonl",
    "saving grpo": "grpo/checkpoints/.step-*.partial",
    "keeping the last state": "grpo/.last.partial",
    "export": "merged/checkpoints/*",
}
"""A kill comes at a random time after the first such file has been written."""
LONGEST_DELAY = {"collect": 0.05, "eval of base": 0.05, "sft": 0.5, "grpo": 0.5, "export": 0.1}
SAVING_DELAY = 0.003


def start(arguments: list[str]) -> int:
    """A fork, so that torch is imported once."""
    if (child := os.fork()) == 0:
        try:
            command(arguments)
        except SystemExit as stop:
            os._exit(1 if stop.code else 0)
        finally:
            os._exit(1)
    return child


def kill_at(moment: str, arguments: list[str], folder: Path, random: Random) -> bool:
    """Whether the run was killed, and did not end first."""
    child = start(arguments)
    while not any(folder.glob(MOMENTS[moment])):
        if os.waitpid(child, os.WNOHANG)[0]:
            return False
        time.sleep(0.0002)
    time.sleep(random.uniform(0, LONGEST_DELAY.get(moment, SAVING_DELAY)))
    os.kill(child, signal.SIGKILL)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    import manymodes.report.document
    import manymodes.sft.trainer  # noqa: F401

    # In a process of its own: threads that torch has started would not survive the forks.
    with get_context("spawn").Pool(1) as pool:
        recipe = pool.apply(make_recipe, [scratch])
    random, killed, identical = Random(options.seed), [], []

    def finish(arguments: list[str], folder: Path) -> str | None:
        succeeded = os.waitpid(start(arguments), 0)[1] == 0
        return file_digest(folder / "merged/model.safetensors") if succeeded else None

    base = ["run", str(recipe), "collect.also_sample=true", "sampler.batch_size=4"]
    unbroken = finish([*base, f"output={scratch / 'unbroken'}"], scratch / "unbroken")
    for number in range(options.runs):
        folder = scratch / str(number)
        arguments = [*base, f"output={folder}"]
        killed += [moment for moment in MOMENTS if kill_at(moment, arguments, folder, random)]
        identical.append(unbroken is not None and finish(arguments, folder) == unbroken)
    return {"kills": len(killed), "moments": killed, "runs": options.runs, "identical_runs": sum(identical)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="each is killed once at every moment")
    parser.add_argument("--seed", type=int, default=0)
    result = harness.run(parser, measure, arguments)
    if result["identical_runs"] < result["runs"]:
        raise SystemExit("a killed run did not end with the weights of the unbroken one")


if __name__ == "__main__":
    main()
