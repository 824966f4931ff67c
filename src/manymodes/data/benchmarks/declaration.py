"""What a benchmark declares: where it lives, how its files are recognised, and how its rows are read."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from manymodes.data.answer_key import Notation
from manymodes.data.entries import Entry
from manymodes.data.options import Options, read_options, unlettered
from manymodes.data.roles import QUESTION_COLUMNS
from manymodes.data.rows import Row
from manymodes.records import OPTION_LETTERS, Kind

logger = logging.getLogger(__name__)


class PublishedFlawError(ValueError):
    """The row is known to be unusable as published. It is left out and named, and the rest are read."""


@dataclass(frozen=True)
class Origin:
    """The file, or the split on the hub, that rows come from."""

    place: str
    """As messages name it."""
    subset: str
    """A file's name up to its first dot, or the hub's configuration. Some name their task only here."""
    split: str
    """A file's last extension, or the hub's split."""
    on_hub: bool
    seed: int

    def row_id(self, row: Row) -> str:
        """For rows without ids. A publisher's repeat then differs from a row that was copied."""
        return "-".join(filter(None, (self.subset, self.split if self.on_hub else "", str(row.number))))

    def warn(self, row: Row, message: str) -> None:
        logger.warning(f"{self.place}, row {row.number}: {message}")


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    name: str
    description: str
    """For docs/settings.md: its authors, and what reading it changes."""
    hub_name: str | None
    other_names: tuple[str, ...] = ()
    """Better known copies on the hub that need a loading script. They stand for `hub_name`."""
    hub_revision: str | None = None
    hub_configs: tuple[str | None, ...] = (None,)
    train_split: str | None = "train"
    test_splits: tuple[str, ...] = ("test",)
    suffix_names: Literal["split", "config"] = "split"
    """What `name:suffix` selects."""
    evaluation_only: bool = False
    """Its authors ask that it not be trained on."""
    part_of: str | None = None
    recognises: Callable[[Row], bool]
    """Whether a file that starts with this row has one of the benchmark's schemas."""
    has_common_layout: bool = False
    """Users' own files have it too, so their other columns are asked about."""
    read: Callable[[Row, Origin], Iterable[Entry]]
    kind: Kind | None = "choice"
    """None if each answer's look decides."""
    notations: tuple[Notation, ...] = (Notation.LABEL,)
    shares_questions: bool = False
    """Different problems ask the same question and differ only in their options."""
    variants_by: str | None = None
    """The field that is equal for the variants of one problem."""

    @property
    def family(self) -> str:
        return self.part_of or self.name


def has_only(row: Row, *columns: str) -> bool:
    """These columns and no question column, with which it could be a user's own file."""
    return row.has(*columns) and not any(map(row.has, QUESTION_COLUMNS))


def required_options(value: object) -> Options:
    if options := read_options(value):
        return unlettered(options)
    raise ValueError("the options are missing")


def letter_at(position: str, options: Options) -> str:
    """The letter of an answer that counts options from 0."""
    if position not in map(str, range(len(options.texts))):
        raise ValueError(f"the answer {position!r:.60} is not a position from 0 to {len(options.texts) - 1}")
    return OPTION_LETTERS[int(position)]
