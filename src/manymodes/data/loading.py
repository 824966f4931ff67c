"""What a source's name stands for: a local file or folder, a benchmark on the hub, or a generator."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from manymodes.config.loading import validated
from manymodes.config.schema import DataConfig
from manymodes.data.benchmarks import BENCHMARKS, named_benchmark, recognised_benchmark
from manymodes.data.benchmarks.bbh import BBH
from manymodes.data.benchmarks.declaration import Benchmark, Origin
from manymodes.data.files import read_file
from manymodes.data.generators.alice import ALICE, alice
from manymodes.data.generators.puzzles import generate_problems
from manymodes.data.generators.sums import SUMS, sums
from manymodes.data.generators.two_premise import TWO_PREMISE, two_premise
from manymodes.data.generators.winocontrol import WINOCONTROL, winocontrol
from manymodes.data.hub import default_split, hub_rows, is_data_set
from manymodes.data.problems import read_problems, with_unique_ids
from manymodes.data.roles import has_unusual_names, named_roles, present_in, roles_in
from manymodes.data.rows import NoProblemsError, Row
from manymodes.data.source import Source
from manymodes.data.split_column import with_split_column
from manymodes.data.task_splits import with_paper_splits
from manymodes.errors import InputError
from manymodes.records import Problem, Splits
from manymodes.runtime.parsing import nested_texts
from manymodes.store.jsonl import MAX_ROW_BYTES, TOO_LONG, blaming

logger = logging.getLogger(__name__)

GENERATED = "generated"
GENERATED_TEST_SIZE = 300
GENERATORS = (GENERATED, SUMS, ALICE, TWO_PREMISE, WINOCONTROL)


def load_problems(source: str, **settings: Any) -> list[Problem]:
    """Every problem of a source, or of its test split on the hub. The settings are those under `data`."""
    return load_source(source, validated(DataConfig, settings, "data")).problems


def load_source(name: str, config: DataConfig, *, training: bool = False) -> Source:
    if name == GENERATED:
        problems = generate_problems(config.max_test or GENERATED_TEST_SIZE, config.seed)
        return Source(name, problems, splits=Splits([], [], problems))
    if name == ALICE:
        return alice()
    if name == SUMS:
        return sums(config.seed)
    if name == TWO_PREMISE:
        return two_premise(config.seed)
    prefix, _, suffix = name.partition(":")
    if prefix == WINOCONTROL:
        return winocontrol(load_source(suffix or "winobias", config), config.seed)
    if benchmark := named_benchmark(name):
        return _read_benchmark(benchmark, suffix, config, training=training)
    if is_data_set(name):
        subset, split = default_split(prefix, suffix, training=training)
        origin = Origin(name, subset or "", split, on_hub=True, seed=config.seed)
        return _joined(name, [_read(origin, hub_rows(prefix, subset, split), config)], config.seed)
    path = _existing_path(name)
    files = _read_folder(name, path, config) if path.is_dir() else [_read_file(name, path, config)]
    return _joined(name, files, config.seed)


def _read(
    origin: Origin, stream: Iterable[Row], config: DataConfig, benchmark: Benchmark | None = None
) -> Source:
    rows = []
    for row in stream:
        with blaming(origin.place, row.number):
            if sum(map(len, nested_texts(row.untaken))) > MAX_ROW_BYTES:
                raise ValueError(TOO_LONG)
        rows.append(row)
    if not rows:
        raise NoProblemsError(f"{origin.place}: holds no problems")
    wanted = named_roles(config)
    named = present_in(rows, wanted)
    lacking = [f"data.columns.{role}={','.join(wanted[role])}" for role in wanted if role not in named]
    # A file that the user has mapped is the user's own, even if it looks like a benchmark's.
    if not benchmark and (lacking or not has_unusual_names(named)):
        benchmark = recognised_benchmark(rows[0])
    if lacking:
        message = f"{origin.place}: has no column for {', '.join(lacking)}"
        if not benchmark and len(config.train_sources + config.test_sources) < 2:
            raise InputError(f"{message}. It has {', '.join(map(repr, rows[0].cells)):.200}")
        logger.warning(f"{message}, so it is read without")
    named = with_split_column(rows, named)
    problems = read_problems(origin, rows, benchmark, named, config)
    if not problems:
        raise InputError(f"{origin.place}: none of its problems can be used")
    if benchmark:
        return Source(origin.place, problems, benchmark, benchmark.variants_by)
    return Source(origin.place, problems, roles=roles_in(rows[0], named))


def _read_benchmark(benchmark: Benchmark, suffix: str, config: DataConfig, *, training: bool) -> Source:
    """Each configuration and split that `benchmark:suffix` covers."""
    if benchmark.hub_name is None:
        raise InputError(
            f"{benchmark.name} is not on the hub; name a file or folder from its authors instead"
        )
    subsets = benchmark.hub_configs
    splits = (benchmark.train_split,) if training and benchmark.train_split else benchmark.test_splits
    if suffix and benchmark.suffix_names == "config":
        subsets = (suffix,)
    elif suffix:
        splits = (suffix,)
    elif benchmark.suffix_names == "split" and len(splits) == 1:
        [suffix] = splits
    name = f"{benchmark.name}:{suffix}" if suffix else benchmark.name
    parts = []
    for subset, split in product(subsets, splits):
        place = f"{name} ({subset or split})" if len(subsets) * len(splits) > 1 else name
        origin = Origin(place, subset or "", split, on_hub=True, seed=config.seed)
        rows = hub_rows(benchmark.hub_name, subset, split, benchmark.hub_revision, name_classes=False)
        parts.append(_read(origin, rows, config, benchmark))
    return _joined(name, parts, config.seed)


def _read_file(name: str, path: Path, config: DataConfig) -> Source:
    origin = Origin(name, path.name.partition(".")[0], path.suffix[1:], on_hub=False, seed=config.seed)
    return _read(origin, read_file(path, named_roles(config), config.encoding), config)


def _read_folder(name: str, folder: Path, config: DataConfig) -> list[Source]:
    files: list[Source] = []
    passed_over = []
    for path in sorted(path for path in folder.glob("*") if not path.name.startswith(".")):
        try:
            files.append(_read_file(str(path), path, config))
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
