"""Times contestants in turn, each in a process of its own, so that each has its own peak memory."""

import argparse
import json
import os
import platform
import resource
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from importlib import import_module
from importlib.metadata import version
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any

import torch
import yaml

Figures = dict[str, Any]

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL would report each peer.

# A contestant's process imports the script again, and this module first. Unsloth must precede transformers.
IMPORT_FIRST = "MANYMODES_BENCHMARK_IMPORT_FIRST"
if module := os.environ.get(IMPORT_FIRST):
    import_module(module)

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Clock:
    """A contestant's side of the race. It has the machine from one `report` to the next."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def start(self) -> None:
        self._started = now()

    def elapsed(self) -> float:
        return now() - self._started

    def report(self, seconds: float, **figures: Any) -> None:
        """End this turn, and wait for the next."""
        self._pipe.send({"seconds": seconds, "peak_gb": peak_gb(), **figures})
        self._pipe.recv()

    @contextmanager
    def lap(self, units: int = 1) -> Iterator[Figures]:
        """Reports the seconds for each unit of work, and what is put into the figures."""
        figures: Figures = {}
        self.start()
        yield figures
        self.report(self.elapsed() / units, **figures)


Work = Callable[[Clock], object]


class ContestantError(Exception):
    pass


class Contestant:
    def __init__(self, work: Work) -> None:
        context = get_context("spawn")
        self._pipe, self._far_end = context.Pipe()
        self._import_first = getattr(work, "import_first", "")
        self._process = context.Process(target=_compete, args=(work, self._far_end))

    def lap(self) -> Figures:
        if self._process.pid:
            self._pipe.send(None)
        else:
            os.environ[IMPORT_FIRST] = self._import_first
            self._process.start()
            self._far_end.close()
        try:
            result = self._pipe.recv()
        except EOFError:
            raise ContestantError("its process ended before the lap did") from None
        if isinstance(result, str):
            raise ContestantError(result)
        return result

    def close(self) -> None:
        if self._process.pid:
            self._process.kill()
            self._process.join()


def _compete(work: Work, pipe: Connection) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        work(Clock(pipe))
    except Exception as error:
        traceback.print_exc()
        pipe.send(f"{type(error).__name__}: {error}"[:200])


def take_turns(works: Mapping[str, Work], turns: int) -> dict[str, list[Figures]]:
    with ExitStack() as stack:
        contestants = {name: stack.enter_context(closing(Contestant(work))) for name, work in works.items()}
        rounds = [{name: each.lap() for name, each in contestants.items()} for _ in range(turns)]
    return {name: [laps[name] for laps in rounds] for name in works}


def race(works: Mapping[str, Work], repeats: int, warm_up: int = 1) -> dict[str, Figures]:
    """Each contestant's medians over its timed laps, with every lap's seconds and its peak memory."""
    # Two large models with their engines do not fit on one GPU, whose speed does not drift as a CPU's does.
    heats = [{name: work} for name, work in works.items()] if torch.cuda.is_available() else [works]
    results = (each for heat in heats for each in take_turns(heat, warm_up + repeats).items())
    return {name: _summary(laps[warm_up:]) for name, laps in results}


def _summary(laps: list[Figures]) -> Figures:
    medians = {name: median(lap[name] for lap in laps) for name in laps[0]}
    return medians | {"peak_gb": laps[-1]["peak_gb"], "laps": [lap["seconds"] for lap in laps]}


def fastest(works: Mapping[str, Work], repeats: int = 1) -> tuple[str, dict[str, Figures]]:
    """Try each alone. Returns the winner, and everyone's figures or the reason it could not run."""
    if len(works) == 1:
        return next(iter(works)), {}
    trials: dict[str, Figures] = {}
    for name, work in works.items():
        try:
            # A GPU's first lap is mostly set-up, and its laps are short.
            trials |= race({name: work}, repeats, warm_up=int(torch.cuda.is_available()))
        except ContestantError as error:
            trials[name] = {"failed": str(error)}
        print(f"{name}: {trials[name]}", file=sys.stderr)
    return min(trials, key=lambda name: trials[name].get("seconds", float("inf"))), trials


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_gb() -> float:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_reserved() / 2**30
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def faster_dtype() -> str:
    """All contestants use it. bf16 is several times slower than fp32 on CPUs that lack it in hardware."""

    def seconds(name: str) -> float:
        matrix = torch.ones(512, 512, dtype=getattr(torch, name))
        return min(repeat(lambda: matrix @ matrix.T, number=1, repeat=5))

    return "bfloat16" if torch.cuda.is_available() else min(("float32", "bfloat16"), key=seconds)


def hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    return f"{os.cpu_count()} {platform.machine()} cores, {torch.backends.cpu.get_cpu_capability()}"


def run(
    parser: argparse.ArgumentParser,
    measure: Callable[[argparse.Namespace, Path], Figures],
    arguments: Sequence[str] | None,
) -> Figures:
    """Print one object with the figures, the options, the hardware and the versions."""
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    with redirect_stdout(sys.stderr), TemporaryDirectory() as scratch:
        result = measure(options, Path(scratch)) | {
            "options": vars(options),
            "hardware": hardware(),
            "versions": {name: version(name) for name in ("torch", "transformers", "trl")},
        }
    text = json.dumps(result, default=str)
    print(text if options.json else yaml.safe_dump(json.loads(text), sort_keys=False))
    return result
