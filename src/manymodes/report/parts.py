"""What a report is made of. The page's template shows these, and knows nothing of runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from manymodes.runtime.tables import Table, percent_range

Chart = dict[str, Any]
"""A Vega-Lite specification."""


@dataclass(frozen=True)
class Figure:
    name: str
    """Of its file, where figures are saved."""
    title: str
    charts: Sequence[Chart]
    legend: Mapping[str, str] = field(default_factory=dict)
    """Colours by series."""
    note: str = ""


@dataclass(frozen=True)
class Fold:
    """Closed until it is clicked or printed."""

    title: str
    parts: Sequence["Part"]


@dataclass(frozen=True)
class Listing:
    lines: Sequence[str]


@dataclass(frozen=True)
class Browser:
    """Controls over packed rows, which a script of the page shows."""

    template: str
    runs: Sequence[Mapping[str, Any]]


type Part = Table | Figure | Fold | Listing | Browser | None
"""None stands for a part that these runs have nothing for."""


@dataclass(frozen=True)
class Section:
    id: str
    question: str
    answer: Sequence[str]
    """Sentences."""
    parts: Sequence[Part] = ()


def figures_in(parts: Iterable[Part]) -> Iterator[Figure]:
    for part in parts:
        if isinstance(part, Figure):
            yield part
        elif isinstance(part, Fold):
            yield from figures_in(part.parts)


def note(text: str) -> Table:
    return Table("", [], text)


def accuracy_cell(result: Mapping[str, Any] | None) -> str:
    if not result:
        return ""
    accuracy = f"{result['accuracy']:.1%} of {result['n']} ({percent_range(result['interval'])})"
    return f"{accuracy}, {result['mean_tokens']:.0f} tokens" if "mean_tokens" in result else accuracy
