"""Seeded training, validation and test problems that share nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from manymodes.config.schema import DataConfig
from manymodes.data.benchmarks import named_benchmark
from manymodes.data.drawing import Groups, first, grouped, mixed, shuffled, variants
from manymodes.data.generators.puzzles import generate_problems
from manymodes.data.loading import GENERATED, GENERATED_TEST_SIZE, load_source
from manymodes.data.overlap import distinct_problems, overlap, without
from manymodes.data.similarity import families, fingerprint
from manymodes.data.source import Source
from manymodes.errors import InputError
from manymodes.records import Problem, Splits

MAX_DEFAULT_VALIDATION = 150
GENERATED_TRAIN_SIZE = 1500


@dataclass(frozen=True)
class Share:
    """What one training source brings. Its problems are in the order of drawing, before any limit."""

    source: Source
    pool: list[Problem]
    """For validation, then for training."""
    test: list[Problem]
    """What it is tested on when `data.test` is not set."""
    validation: list[Problem] | None = None
    """Where the source has its own. They are in the pool too."""


def load_splits(config: DataConfig) -> Splits:
    """Test problems are drawn first and training ones last, so `max_train` changes only the latter."""
    if config.test and config.test_size:
        raise InputError("data.test and data.test_size both say what to test on; set one of them to null")
    if not config.train and not config.test:
        raise InputError("There are no problems to work on: set data.train, data.test or both")
    shares = [_share(name, config) for name in config.train_sources]
    tests = [_load_test(name, config) for name in config.test_sources]
    for tested in tests:
        shares = [replace(s, pool=_apart(s.pool, s.source, tested, config)) for s in shares]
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
    seen, tests = set(map(fingerprint, splits.train + splits.validation)), []
    for test in (_load_test(name, config) for name in config.test_sources):
        for share in (_share(name, trained_with) for name in trained_with.train_sources):
            pairs = overlap(
                [each for each in share.pool if fingerprint(each) in seen], share.source, test, config
            )
            rest = without(test.problems, {each.id for _, each in pairs}, test, "a training question")
            test = replace(test, problems=rest)
        tests.append(test)
    return _mixed_test(tests, config)


def _mixed_test(tests: list[Source], config: DataConfig) -> list[Problem]:
    return mixed(tests, [_tested(each, number, config) for number, each in enumerate(tests)], config.seed)


def _tested(source: Source, number: int, config: DataConfig) -> list[Problem]:
    field = source.variants_by
    drawn = first(variants(source.problems, field), config.max_test)
    return [replace(each, variant_of=f"{number}/{each.fields[field]}") for each in drawn] if field else drawn


def _share(name: str, config: DataConfig) -> Share:
    if name == GENERATED:
        return _generated_share(config)
    source = load_source(name, config, training=True)
    _refuse_evaluation_only(source, config)
    if any(problem.split for problem in source.problems):
        return _marked_share(source, config)
    if source.splits and not config.test_size:
        train, validation, test = source.splits
        validation = first(variants(validation, source.variants_by), config.validation_size)
        return Share(source, validation + train, test, validation)

    pool = shuffled(distinct_problems(source, config), config.seed, source.variants_by)
    benchmark = named_benchmark(name)
    if benchmark and benchmark.train_split and not (config.test or config.test_size):
        tested = _load_test(benchmark.name, config)
        return Share(source, _apart(pool, source, tested, config), tested.problems)
    return _with_held_out(source, pool, config)


def _marked_share(source: Source, config: DataConfig) -> Share:
    """The source has a split column. A row that it leaves empty is for training."""
    marked: dict[str, list[Problem]] = {name: [] for name in Splits._fields}
    for problem in shuffled(source.problems, config.seed):
        marked[problem.split or "train"].append(problem)
    train, validation, test = (replace(source, problems=marked[name]) for name in Splits._fields)
    pool = shuffled(distinct_problems(train, config), config.seed)
    if test.problems and config.test_size:
        raise InputError(f"{source.name}: its split column says what to test on; set data.test_size to null")
    share = Share(source, pool, test.problems) if test.problems else _with_held_out(source, pool, config)
    pool = _apart(_apart(share.pool, source, validation, config) + validation.problems, source, test, config)
    own = [problem for problem in pool if problem.split == "validation"]
    return replace(share, pool=pool, validation=own or None)


def _with_held_out(source: Source, pool: list[Problem], config: DataConfig) -> Share:
    size = config.test_size or max(1, len(pool) // 5)
    test = [] if config.test else first(_inseparable(pool, source, config), size)
    return Share(source, _rest(pool, test), test)


def _generated_share(config: DataConfig) -> Share:
    test_size = config.test_size or config.max_test or GENERATED_TEST_SIZE
    validation_size = MAX_DEFAULT_VALIDATION if config.validation_size is None else config.validation_size
    count = test_size + validation_size + (config.max_train or GENERATED_TRAIN_SIZE)
    problems = generate_problems(count, config.seed)
    pool = problems[test_size:]
    return Share(Source(GENERATED, problems), pool, problems[:test_size], pool[:validation_size])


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
    marked = [problem for problem in source.problems if problem.split == "test"]
    return replace(source, problems=shuffled(marked or source.problems, config.seed, source.variants_by))


def _apart(pool: list[Problem], train: Source, test: Source, config: DataConfig) -> list[Problem]:
    return without(
        pool, {each.id for each, _ in overlap(pool, train, test, config)}, train, "a test question"
    )


def _inseparable(pool: list[Problem], source: Source, config: DataConfig) -> Groups:
    if source.variants_by or config.overlap == "exact":
        return variants(pool, source.variants_by)
    return grouped(pool, families(pool, published=bool(source.benchmark)))


def _without_common_problems(shares: list[Share], tests: list[Source]) -> Iterator[Share]:
    """Sources may overlap. A problem then stays in the test set, or else in the first source to have it."""
    taken = {fingerprint(problem) for test in tests for problem in test.problems}
    for share in shares:
        common = {problem.id for problem in share.pool if fingerprint(problem) in taken}
        pool = without(share.pool, common, share.source, "another source's")
        taken.update(map(fingerprint, pool))
        yield replace(share, pool=pool)


def _divide(share: Share, config: DataConfig) -> tuple[list[Problem], ...]:
    """The training problems, the validation problems and those past `max_train`."""
    pool, wanted = share.pool, config.validation_size
    if share.validation is not None:
        pool = _rest(pool, share.validation)
        validation = _rest(share.pool, pool)[:wanted]
    else:
        wanted = min(len(pool) // 10, MAX_DEFAULT_VALIDATION) if wanted is None else wanted
        validation = first(_inseparable(pool, share.source, config), wanted)
        pool = _rest(pool, validation)
    if not pool:
        raise InputError(
            f"{share.source.name}: nothing is left to train on, with {len(share.pool)} problem(s) outside "
            f"the test set and {len(validation)} for validation; add problems, or lower data.test_size or "
            "data.validation_size. Near copies and problems on one passage stay together unless "
            "data.overlap=exact"
        )
    train = first(variants(pool, share.source.variants_by), config.max_train)
    return train, validation, pool[len(train) :]


def _rest(problems: list[Problem], taken: list[Problem]) -> list[Problem]:
    ids = {problem.id for problem in taken}
    return [problem for problem in problems if problem.id not in ids]


def _id_prefix(pool: list[Problem], test: list[Problem]) -> str:
    """Two files often both number their rows from 1."""
    taken = {problem.id for problem in test}
    prefix = ""
    while any(prefix + problem.id in taken for problem in pool):
        prefix += "train/"
    return prefix
