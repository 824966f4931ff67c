"""The rows of a data set on the hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from manymodes.data.rows import Row
from manymodes.errors import InputError

_HUB_NAME = re.compile(r"\w[\w.-]*/(?!.*\.[A-Za-z]{2,7}$)\w[\w.-]*")
"""Without an extension, which would mark a mistyped path."""


def is_data_set(name: str) -> bool:
    """`owner/name` that is no local file, or a local copy of a data set, which has its card or a suffix."""
    card, location = Path(name, "README.md"), name.partition(":")[0]
    if card.parent.exists():
        return card.is_file() and card.read_bytes().startswith(b"---")
    return bool(_HUB_NAME.fullmatch(location) or (location and Path(location).is_dir()))


def default_split(name: str, suffix: str, *, training: bool) -> tuple[str | None, str]:
    """The configuration and split for the suffix `config:split`, of which either may be left out."""
    with _library(name) as datasets:
        subset, _, split = suffix.rpartition(":")
        if split and not subset and split in datasets.get_dataset_config_names(name):
            subset, split = split, ""
        splits = [split] if split else datasets.get_dataset_split_names(name, subset or None)
    preferred = ("train",) if training else ("test", "validation")
    return subset or None, next((each for each in preferred if each in splits), splits[0])


def hub_rows(
    name: str, subset: str | None, split: str, revision: str | None = None, *, name_classes: bool = True
) -> Iterator[Row]:
    with _library(f"the {split!r} split of {name}") as datasets:
        dataset = datasets.load_dataset(name, subset, split=split, revision=revision)
    yield from dataset_rows(dataset, name_classes=name_classes)


def dataset_rows(dataset: Any, *, name_classes: bool = True) -> Iterator[Row]:
    # The hub stores a class such as "entailment" or "B" as its number.
    classes = {key: dict(enumerate(c.names)) for key, c in dataset.features.items() if hasattr(c, "names")}
    records = (cells for batch in dataset.with_format("arrow").iter(4096) for cells in batch.to_pylist())
    for number, cells in enumerate(records, start=1):
        yield Row(number, cells | {key: classes[key].get(cells[key]) for key in classes if name_classes})


@contextmanager
def _library(wanted: str) -> Iterator[Any]:
    import datasets

    try:
        yield datasets
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError(
            f"Cannot load {wanted} ({error}). Check the name, or name a downloaded file instead"
        ) from error
