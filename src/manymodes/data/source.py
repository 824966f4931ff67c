"""A source's problems, with what splitting them has to respect."""

from dataclasses import dataclass, field

from manymodes.data.benchmarks.declaration import Benchmark
from manymodes.data.roles import Roles
from manymodes.records import Problem, Splits


@dataclass(frozen=True)
class Source:
    name: str
    problems: list[Problem]
    benchmark: Benchmark | None = None
    variants_by: str | None = None
    """The field that is equal for the variants of one problem, which no split or limit may part."""
    splits: Splits | None = None
    """Its own division of the problems, each part in the order of drawing."""
    roles: Roles = field(default_factory=dict)
    """The columns that the first problem of a user's own file came from."""
