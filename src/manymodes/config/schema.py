"""Every recipe setting, with its type and default."""

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from manymodes.records import Kind
from typing import Literal


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class DataConfig(Section):
    train: str | None = None
    """A file, a benchmark name or hub name (optionally `name:split`), or `generated`."""
    test: str | None = None
    """The same. Left out, it is the benchmark's test split, or `test_size` problems held out of `train`."""
    max_train: PositiveInt | None = 1500
    """At most this many training problems, validation slice aside, drawn by seed."""
    max_test: PositiveInt | None = None
    test_size: PositiveInt | None = None
    """Hold this many problems out of `train` for testing."""
    validation_size: NonNegativeInt | None = None
    """Problems held out of `train` to pick the best checkpoint. Default: a tenth, at most 150."""
    kind: Kind | None = None
    """How answers without options are compared. Default: decided from the gold answers."""
    answer_base: Literal[0, 1] | None = None
    """Whether numeric answers count options from 0 or from 1, where the file leaves it open."""
    seed: int = 0
    """Draws the subsets. It is apart from the run's seed so that runs share their problems."""


class RewardConfig(Section):
    function: str | None = None
    """Dotted name of a reward function with TRL's signature. Default: 1 for an exact match, else 0."""
    grade_truncated: bool = False
    """Let a completion that hit the token limit earn credit, in rewards, filtering and evaluation."""
