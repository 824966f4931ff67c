"""Seeded training, validation and test problems that share nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from manymodes.config.schema import DataConfig
from manymodes.data.benchmarks import named_benchmark
from manymodes.data.drawing import first, mixed, shuffled
from manymodes.data.generators.puzzles import generate_problems
from manymodes.data.loading import GENERATED, GENERATED_TEST_SIZE, load_source
from manymodes.data.overlap import (
    Pool,
    check_overlap,
    distinct_problems,
    fingerprint,
    keyed,
    without,
    without_test_problems,
)
from manymodes.data.source import Source
from manymodes.errors import InputError
from manymodes.records import Problem, Splits

MAX_DEFAULT_VALIDATION = 150
GENERATED_TRAIN_SIZE = 1500


@dataclass(frozen=True)
class Share:
    """What one training source brings. Its problems are in the order of drawing, before any limit."""

    source: Source
    pool: Pool
    """For validation, then for training."""
    test: list[Problem]
    """What it is tested on when `data.test` is not set."""
    validation_size: int | None


def load_splits(config: DataConfig) -> Splits:
    """Test problems are drawn first and training ones last, so `max_train` changes only the latter."""
    if config.test and config.test_size:
        raise InputError("data.test and data.test_size both say what to test on; set one of them to null")
    if not config.train and not config.test:
        raise InputError("There are no problems to work on: set data.train, data.test or both")
    shares = [_share(name, config) for name in config.train_sources]
    tests = [_load_test(name, config) for name in config.test_sources]
    for tested in tests:
        shares = [replace(s, pool=without_test_problems(s.pool, s.source, tested)) for s in shares]
    tests = tests or [replace(share.source, problems=share.test) for share in shares]
    test = _mixed_test(tests, config)
    if not shares:
        return Splits([], [], test)

    if len(shares) > 1:
        shares = list(_without_common_problems(shares, tests))
    sources = [share.source for share in shares]
    parts = zip(*(_divide(share, config) for share in shares), strict=True)
    train, validation, undrawn = (mixed(sources, part, config.seed) for part in parts)
    prefix = _id_prefix(train + validation + undrawn, test)
    train, validation = ([replace(p, id=prefix + p.id) for p in part] for part in (train, validation))
    return Splits(train, validation, test)


def load_other_test(config: DataConfig, trained_with: DataConfig, splits: Splits) -> list[Problem]:
    """Test problems for a model that was trained and chosen on these splits."""
    seen, tests = keyed(splits.train + splits.validation), []
    for test in (_load_test(name, config) for name in config.test_sources):
        pool = keyed(test.problems)
        for train in (_share(name, trained_with) for name in trained_with.train_sources):
            own = dict(train.pool)
            repeats = check_overlap([pair for pair in seen if pair[0] in own], train.source, test)
            pool = without(pool, repeats, test, "a training question")
        tests.append(replace(test, problems=_problems(pool)))
    return _mixed_test(tests, config)


def _mixed_test(tests: list[Source], config: DataConfig) -> list[Problem]:
    return mixed(tests, [_tested(each, number, config) for number, each in enumerate(tests)], config.seed)


def _tested(source: Source, number: int, config: DataConfig) -> list[Problem]:
    field = source.variants_by
    drawn = first(source.problems, config.max_test, field)
    return [replace(each, variant_of=f"{number}/{each.fields[field]}") for each in drawn] if field else drawn


def _share(name: str, config: DataConfig) -> Share:
    if name == GENERATED:
        return _generated_share(config)
    source = load_source(name, config, training=True)
    _refuse_evaluation_only(source, config)
    size = config.validation_size
    if source.splits and not config.test_size:
        validation = first(source.splits.validation, size, source.variants_by)
        pool = keyed(validation + source.splits.train)
        return Share(source, pool, source.splits.test, len(validation) if size is None else size)

    pool = shuffled(distinct_problems(source), config.seed, source.variants_by)
    if config.test:
        return Share(source, pool, [], size)
    benchmark = named_benchmark(name)
    if benchmark and benchmark.train_split and not config.test_size:
        test = _load_test(benchmark.name, config)
        return Share(source, without_test_problems(pool, source, test), test.problems, size)
    held_out = first(_problems(pool), config.test_size or max(1, len(pool) // 5), source.variants_by)
    return Share(source, pool[len(held_out) :], held_out, size)


def _generated_share(config: DataConfig) -> Share:
    test_size = config.test_size or config.max_test or GENERATED_TEST_SIZE
    validation_size = MAX_DEFAULT_VALIDATION if config.validation_size is None else config.validation_size
    count = test_size + validation_size + (config.max_train or GENERATED_TRAIN_SIZE)
    problems = generate_problems(count, config.seed)
    return Share(
        Source(GENERATED, problems), keyed(problems[test_size:]), problems[:test_size], validation_size
    )


def _refuse_evaluation_only(train: Source, config: DataConfig) -> None:
    if train.benchmark and train.benchmark.evaluation_only and not config.test_size:
        raise InputError(
            f"{train.name}: its authors ask that {train.benchmark.name} not be trained on. Give it as "
            "data.test, or set data.test_size to divide it all the same (the paper holds out 950)"
        )


def _load_test(name: str, config: DataConfig) -> Source:
    """The source with its test problems alone, in the order of drawing."""
    source = load_source(name, config)
    if source.splits:
        return replace(source, problems=source.splits.test)
    return replace(
        source, problems=_problems(shuffled(keyed(source.problems), config.seed, source.variants_by))
    )


def _without_common_problems(shares: list[Share], tests: list[Source]) -> Iterator[Share]:
    """Sources may overlap. A problem then stays in the test set, or else in the first source to have it."""
    taken = {fingerprint(problem) for test in tests for problem in test.problems}
    for share in shares:
        pool = without(share.pool, taken, share.source, "another source's")
        taken.update(key for key, _ in pool)
        yield replace(share, pool=pool)


def _divide(share: Share, config: DataConfig) -> tuple[list[Problem], ...]:
    """The training problems, the validation problems and those past `max_train`."""
    pool, variants_by = _problems(share.pool), share.source.variants_by
    wanted = share.validation_size
    if wanted is None:
        wanted = min(len(pool) // 10, MAX_DEFAULT_VALIDATION)
    size = len(first(pool, wanted, variants_by))
    if len(pool) <= size:
        raise InputError(
            f"{share.source.name}: nothing is left to train on, with {len(pool)} problem(s) outside the test "
            f"set and {wanted} wanted for validation; add problems, or lower data.test_size or "
            "data.validation_size"
        )
    train = first(pool[size:], config.max_train, variants_by)
    return train, pool[:size], pool[size + len(train) :]


def _id_prefix(pool: list[Problem], test: list[Problem]) -> str:
    """Two files often both number their rows from 1."""
    taken = {problem.id for problem in test}
    prefix = ""
    while any(prefix + problem.id in taken for problem in pool):
        prefix += "train/"
    return prefix


def _problems(pool: Pool) -> list[Problem]:
    return [problem for _, problem in pool]
