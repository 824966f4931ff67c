"""The other cells of a grid, as one run sees them. They may be running at the same time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from manymodes.config.loading import RUN_FILE
from manymodes.pipeline.locks import Locks
from manymodes.runtime.files import digest
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import Inputs


class Busy(Exception):
    """A sibling is doing this very work."""

    def __init__(self, stage: str, lock: str) -> None:
        super().__init__(stage, lock)
        self.stage, self.lock = stage, lock


class Siblings:
    """A run outside a grid has none."""

    def __iter__(self) -> Iterator[RunFolder]:
        return iter(())

    def still(self) -> AbstractContextManager[object]:
        """Meanwhile, no sibling begins, finishes, copies or moves a stage."""
        return nullcontext()

    def claim(self, stage: str, inputs: Inputs) -> AbstractContextManager[object]:
        """Meanwhile, no sibling does this work. Raises `Busy` if one is doing it."""
        return nullcontext()


class GridSiblings(Siblings):
    def __init__(self, grid: Path, data: str) -> None:
        self._folder, self._locks = grid / data, Locks(grid)

    def __iter__(self) -> Iterator[RunFolder]:
        return (RunFolder(file.parent) for file in sorted(self._folder.glob(f"*/*/*/{RUN_FILE}")))

    def still(self) -> AbstractContextManager[object]:
        return self._locks.whole()

    @contextmanager
    def claim(self, stage: str, inputs: Inputs) -> Iterator[None]:
        given = {key: each for key, each in inputs.items() if each is not None}
        name = f"work-{digest([self._folder.name, stage, given])}"
        if not (lock := self._locks.take(name)):
            raise Busy(stage, name)
        try:
            yield
        finally:
            lock.release()
