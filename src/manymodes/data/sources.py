"""What a source's name stands for: a local file, a benchmark on the hub, or the generated problems."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from manymodes.data.answer_key import Base
from manymodes.data.benchmarks import BENCHMARKS, Benchmark
from manymodes.data.files import read_file
from manymodes.data.generated import generate_problems
from manymodes.data.problems import read_problems
from manymodes.data.rows import Row
from manymodes.errors import InputError
from manymodes.records import Kind, Problem

GENERATED = "generated"
GENERATED_TEST_SIZE = 300


@dataclass(frozen=True)
class Source:
    name: str
    problems: list[Problem]
    benchmark: Benchmark | None = None


def load_problems(source: str, *, kind: Kind | None = None, answer_base: Base | None = None) -> list[Problem]:
    """Every problem of a file, of `generated`, or of a benchmark (`name:split`; by default the test one)."""
    if source == GENERATED:
        return generate_problems(GENERATED_TEST_SIZE, seed=0)
    return load_source(source, kind, answer_base).problems


def load_source(name: str, kind: Kind | None, answer_base: Base | None, *, training: bool = False) -> Source:
    if benchmark := named_benchmark(name):
        usual_split = (training and benchmark.train_split) or benchmark.test_split
        split = name.partition(":")[2] or usual_split
        name = f"{benchmark.name}:{split}"
        rows = _hub_rows(benchmark, split)
    else:
        rows = read_file(_existing_file(name))
    first = next(rows, None)
    if first is None:
        raise InputError(f"{name}: holds no problems")
    benchmark = benchmark or next((known for known in BENCHMARKS if known.recognises(first)), None)
    return Source(name, read_problems(name, chain([first], rows), benchmark, kind, answer_base), benchmark)


def named_benchmark(source: str) -> Benchmark | None:
    name = source.partition(":")[0].lower().replace("-", "_")
    for benchmark in BENCHMARKS:
        if name in (benchmark.name, benchmark.hub_name.lower().replace("-", "_")):
            return benchmark
    return None


def _existing_file(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(f"{source} is a folder; name one file in it")
    if not path.exists():
        names = [*(benchmark.name for benchmark in BENCHMARKS), GENERATED]
        close = get_close_matches(source.partition(":")[0], names, n=1, cutoff=0.7)
        hint = f"did you mean {close[0]}?" if close else f"the built-in sources are {', '.join(names)}"
        raise InputError(f"{source}: no such file or benchmark; {hint}")
    return path


def _hub_rows(benchmark: Benchmark, split: str) -> Iterator[Row]:
    import datasets

    try:
        dataset = datasets.load_dataset(benchmark.hub_name, benchmark.hub_config, split=split)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the {split!r} split of {benchmark.hub_name} ({error}). "
            "Without access to the hub, name a downloaded file instead"
        ) from error
    records = (cells for batch in dataset.with_format("arrow").iter(4096) for cells in batch.to_pylist())
    return (Row(number, cells) for number, cells in enumerate(records, start=1))
