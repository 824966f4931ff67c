"""The rows of a benchmark on the Hugging Face hub."""

from collections.abc import Iterator
from itertools import product

from manymodes.data.benchmarks.declaration import Benchmark, Origin
from manymodes.data.rows import Row
from manymodes.errors import InputError


def hub_parts(
    benchmark: Benchmark, suffix: str, seed: int, *, training: bool
) -> tuple[str, Iterator[tuple[Origin, Iterator[Row]]]]:
    """The full name of `benchmark:suffix`, and the rows of each configuration and split that it covers."""
    if benchmark.hub_name is None:
        raise InputError(
            f"{benchmark.name} is not on the hub; name a file or folder from its authors instead"
        )
    configs = benchmark.hub_configs
    splits = (benchmark.train_split,) if training and benchmark.train_split else benchmark.test_splits
    if suffix and benchmark.suffix_names == "config":
        configs = (suffix,)
    elif suffix:
        splits = (suffix,)
    elif benchmark.suffix_names == "split" and len(splits) == 1:
        [suffix] = splits
    name = f"{benchmark.name}:{suffix}" if suffix else benchmark.name

    def origin(config: str | None, split: str) -> Origin:
        is_one_of_several = len(configs) * len(splits) > 1
        return Origin(
            f"{name} ({config or split})" if is_one_of_several else name, config or "", split, True, seed
        )

    return name, ((origin(*part), _rows(benchmark, *part)) for part in product(configs, splits))


def _rows(benchmark: Benchmark, config: str | None, split: str) -> Iterator[Row]:
    import datasets

    try:
        dataset = datasets.load_dataset(
            benchmark.hub_name, config, split=split, revision=benchmark.hub_revision
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot load the {split!r} split of {benchmark.hub_name} ({error}). "
            "Without access to the hub, name a downloaded file instead"
        ) from error
    records = (cells for batch in dataset.with_format("arrow").iter(4096) for cells in batch.to_pylist())
    return (Row(number, cells) for number, cells in enumerate(records, start=1))
