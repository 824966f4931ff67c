"""Several sources as one list of problems, each marked with where it came from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from manymodes.data.drawing import interleaved
from manymodes.data.source import Source
from manymodes.records import Problem


def mixed(sources: Sequence[Source], parts: Sequence[list[Problem]], seed: int) -> list[Problem]:
    """The parts, one from each source, in one order. A single source's problems stay as they are."""
    if len(sources) == 1:
        return parts[0]
    marked = {
        name: [replace(p, id=f"{name}/{p.id}", fields={**p.fields, "source": name}) for p in problems]
        for name, problems in zip(_short_names(sources), parts, strict=True)
    }
    return interleaved(marked, seed)


def _short_names(sources: Sequence[Source]) -> Iterator[str]:
    """For each source, the shortest of its names that no other source has."""
    candidates = [_names(source) for source in sources]
    for index, names in enumerate(candidates):
        taken = {name for other in candidates if other is not names for name in other}
        yield next((name for name in names if name not in taken), f"{names[0]}-{index + 1}")


def _names(source: Source) -> list[str]:
    path = Path(source.name)
    names = [path.stem, path.name, f"{path.parent.name}-{path.stem}"]
    return [source.benchmark.name, *names] if source.benchmark else names
