"""Models that work in a run without being trained by it."""

from dataclasses import dataclass
from typing import Any

from manymodes.config.schema import TeacherConfig
from manymodes.models.source import ModelSource


@dataclass(frozen=True)
class Guest:
    """A teacher or a reasoner."""

    config: TeacherConfig
    section: str
    source: ModelSource | None
    """None behind an endpoint."""

    @property
    def identity(self) -> Any:
        return self.source.identity if self.source else self.config.identity
