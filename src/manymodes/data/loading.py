"""What a source's name stands for: a local file or folder, a benchmark on the hub, or a generator."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from manymodes.data.answer_key import Base
from manymodes.data.benchmarks import BENCHMARKS, named_benchmark, recognised_benchmark
from manymodes.data.benchmarks.bbh import BBH
from manymodes.data.benchmarks.declaration import Benchmark, Origin
from manymodes.data.files import read_file
from manymodes.data.generators.alice import ALICE, alice
from manymodes.data.generators.puzzles import generate_problems
from manymodes.data.generators.two_premise import TWO_PREMISE, two_premise
from manymodes.data.generators.winocontrol import WINOCONTROL, winocontrol
from manymodes.data.hub import hub_parts
from manymodes.data.problems import read_problems, with_unique_ids
from manymodes.data.rows import NoProblemsError, Row
from manymodes.data.source import Source
from manymodes.data.task_splits import with_paper_splits
from manymodes.errors import InputError
from manymodes.records import Kind, Problem

logger = logging.getLogger(__name__)

GENERATED = "generated"
GENERATED_TEST_SIZE = 300
GENERATORS = (GENERATED, ALICE, TWO_PREMISE, WINOCONTROL)


@dataclass(frozen=True)
class Reading:
    """The settings that decide what a source's problems are."""

    kind: Kind | None = None
    answer_base: Base | None = None
    seed: int = 0


def load_problems(
    source: str, *, kind: Kind | None = None, answer_base: Base | None = None, seed: int = 0
) -> list[Problem]:
    """Every problem of a file, folder or generator, or of a benchmark's split (by default the test one)."""
    return load_source(source, Reading(kind, answer_base, seed)).problems


def load_source(name: str, reading: Reading, *, training: bool = False) -> Source:
    if name == GENERATED:
        return Source(name, generate_problems(GENERATED_TEST_SIZE, reading.seed))
    if name == ALICE:
        return alice()
    if name == TWO_PREMISE:
        return two_premise(reading.seed)
    prefix, _, suffix = name.partition(":")
    if prefix == WINOCONTROL:
        return winocontrol(load_source(suffix or "winobias", reading), reading.seed)
    if benchmark := named_benchmark(name):
        name, parts = hub_parts(benchmark, suffix, reading.seed, training=training)
        return _joined(name, [_read(*part, reading, benchmark) for part in parts], reading.seed)
    path = _existing_path(name)
    files = _read_folder(name, path, reading) if path.is_dir() else [_read_file(name, path, reading)]
    return _joined(name, files, reading.seed)


def _read(
    origin: Origin, rows: Iterator[Row], reading: Reading, benchmark: Benchmark | None = None
) -> Source:
    first = next(rows, None)
    if first is None:
        raise NoProblemsError(f"{origin.place}: holds no problems")
    benchmark = benchmark or recognised_benchmark(first)
    problems = read_problems(origin, chain([first], rows), benchmark, reading.kind, reading.answer_base)
    if not problems:
        raise InputError(f"{origin.place}: none of its problems can be used")
    return Source(origin.place, problems, benchmark, benchmark.variants_by if benchmark else None)


def _read_file(name: str, path: Path, reading: Reading) -> Source:
    origin = Origin(name, path.name.partition(".")[0], path.suffix[1:], on_hub=False, seed=reading.seed)
    return _read(origin, read_file(path), reading)


def _read_folder(name: str, folder: Path, reading: Reading) -> list[Source]:
    files: list[Source] = []
    passed_over = []
    for path in sorted(path for path in folder.glob("*") if not path.name.startswith(".")):
        try:
            files.append(_read_file(str(path), path, reading))
        except NoProblemsError:
            passed_over.append(path.name)
            continue
        ours, first = files[-1].benchmark, files[0].benchmark
        if ours is None or first is None or ours.family != first.family:
            raise InputError(
                f"{name} is a folder, and not of one benchmark's files, as {path.name} shows; "
                "name one file in it, or list several"
            )
    if not files:
        raise NoProblemsError(
            f"{name} is a folder with no problems directly in it; name a file or a subfolder"
        )
    if passed_over:
        logger.warning(f"{name}: found no problems in {', '.join(passed_over)}")
    if len(files) > 1 and any(file.benchmark and file.benchmark.train_split for file in files):
        logger.warning(f"{name}: pooled {len(files)} files; to keep published splits apart, name the files")
    return files


def _joined(name: str, parts: list[Source], seed: int) -> Source:
    problems = list(with_unique_ids(problem for part in parts for problem in part.problems))
    source = replace(parts[0], name=name, problems=problems)
    return with_paper_splits(source, seed) if source.benchmark is BBH and len(parts) > 1 else source


def _existing_path(source: str) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        names = [*(benchmark.name for benchmark in BENCHMARKS), *GENERATORS]
        close = get_close_matches(source.partition(":")[0], names, n=1, cutoff=0.7)
        hint = f"did you mean {close[0]}?" if close else f"the built-in sources are {', '.join(names)}"
        raise InputError(f"{source}: no such file or benchmark; {hint}")
    return path
