"""Seeded training, validation and test problems that share nothing."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

from manymodes.config.schema import DataConfig
from manymodes.data.generated import generate_problems
from manymodes.data.overlap import Fingerprint, distinct_problems, fingerprint, without_test_problems
from manymodes.data.sources import GENERATED, GENERATED_TEST_SIZE, Source, load_source, named_benchmark
from manymodes.errors import InputError
from manymodes.records import Problem, Splits

MAX_DEFAULT_VALIDATION = 150
GENERATED_TRAIN_SIZE = 1500


def load_splits(config: DataConfig) -> Splits:
    """Test problems are drawn first and training ones last, so `max_train` changes only the latter."""
    if config.test and config.test_size:
        raise InputError("data.test and data.test_size both say what to test on; set one of them to null")
    if config.train == GENERATED:
        return _generated_splits(config)
    if config.train is None:
        if config.test is None:
            raise InputError("There are no problems to work on: set data.train, data.test or both")
        return Splits([], [], _draw_test(_load_test(config.test, config), config))

    train = load_source(config.train, config.kind, config.answer_base, training=True)
    _refuse_evaluation_only(train, config)
    pool = distinct_problems(train)
    if test_name := config.test or _own_test_split(config.train, config):
        test = _load_test(test_name, config)
        pool = without_test_problems(pool, train, test)
        return _divide(_shuffled(pool.items(), config.seed), _draw_test(test, config), config)

    problems = _shuffled(pool.items(), config.seed)
    test_size = config.test_size or max(1, len(problems) // 5)
    return _divide(problems[test_size:], problems[:test_size][: config.max_test], config)


def _generated_splits(config: DataConfig) -> Splits:
    test_size = config.test_size or config.max_test or GENERATED_TEST_SIZE
    validation_size = MAX_DEFAULT_VALIDATION if config.validation_size is None else config.validation_size
    count = test_size + validation_size + (config.max_train or GENERATED_TRAIN_SIZE)
    problems = generate_problems(count, config.seed)
    test, pool = problems[:test_size][: config.max_test], problems[test_size:]
    if config.test and config.test != GENERATED:
        train, other = Source(GENERATED, pool), _load_test(config.test, config)
        without_test_problems(distinct_problems(train), train, other)
        test = _draw_test(other, config)
    return Splits(pool[validation_size:], pool[:validation_size], test)


def _refuse_evaluation_only(train: Source, config: DataConfig) -> None:
    if train.benchmark and train.benchmark.train_split is None and not config.test_size:
        raise InputError(
            f"{train.name}: its authors ask that {train.benchmark.name} not be trained on. Give it as "
            "data.test, or set data.test_size to divide it all the same (the paper holds out 950)"
        )


def _own_test_split(train: str, config: DataConfig) -> str | None:
    benchmark = named_benchmark(train)
    return benchmark.name if benchmark and not config.test_size else None


def _load_test(name: str, config: DataConfig) -> Source:
    if name == GENERATED:
        return Source(name, generate_problems(config.max_test or GENERATED_TEST_SIZE, config.seed))
    return load_source(name, config.kind, config.answer_base)


def _draw_test(test: Source, config: DataConfig) -> list[Problem]:
    if test.name == GENERATED:
        return test.problems
    keyed = ((fingerprint(problem), problem) for problem in test.problems)
    return _shuffled(keyed, config.seed)[: config.max_test]


def _shuffled(keyed: Iterable[tuple[Fingerprint, Problem]], seed: int) -> list[Problem]:
    """Ranked by a seeded hash of their content, which ignores the order of the file."""

    def rank(pair: tuple[Fingerprint, Problem]) -> tuple[bytes, str]:
        content, problem = pair
        return hashlib.sha256(json.dumps([seed, content]).encode()).digest(), problem.id

    return [problem for _, problem in sorted(keyed, key=rank)]


def _divide(pool: list[Problem], test: list[Problem], config: DataConfig) -> Splits:
    size = config.validation_size
    if size is None:
        size = min(len(pool) // 10, MAX_DEFAULT_VALIDATION)
    if len(pool) <= size:
        raise InputError(
            f"{config.train}: nothing is left to train on, with {len(pool)} problem(s) outside the test set "
            f"and {size} wanted for validation; add problems, or lower data.test_size or data.validation_size"
        )
    pool = _with_other_ids(pool, than=test)
    return Splits(pool[size:][: config.max_train], pool[:size], test)


def _with_other_ids(pool: list[Problem], than: list[Problem]) -> list[Problem]:
    """Two files often both number their rows from 1."""
    taken = {problem.id for problem in than}
    while any(problem.id in taken for problem in pool):
        pool = [replace(problem, id=f"train/{problem.id}") for problem in pool]
    return pool
