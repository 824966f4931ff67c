"""How the jobs that share a grid divide its cells.

A job holds a lock for as long as it lives, and one for each cell that it is running. `grid.json` lists the
cells that have ended. A job that finds no other alive empties that list, so a rerun looks at every cell.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock

from manymodes.errors import InputError
from manymodes.pipeline.locks import Locks
from manymodes.runtime.files import digest
from manymodes.store.run_folder import RunFolder


class Board:
    def __init__(self, grid: Path) -> None:
        self._path, self.locks = grid, Locks(grid)
        self._taken: dict[str, BaseFileLock] = {}
        self.postponed: dict[str, str] = {}
        """For each cell that needs what another is doing, the lock of that work."""
        self._read()  # Refuses a folder that is not a grid's.

    @contextmanager
    def joined(self, settings: str) -> Iterator[None]:
        """`settings` is a fingerprint, which the jobs that run at one time must share."""
        self.locks.folder.mkdir(parents=True, exist_ok=True)
        alive = FileLock(self.locks.folder / f"job-{settings}-{uuid.uuid4().hex}")
        with self.locks.whole():
            if not (others := list(self._living_jobs())):
                self._read().note(ended=[])
            elif not all(settings in name for name in others):
                raise InputError(
                    f"{self._path} is being written by a command with other settings; "
                    "give every job the same ones, or choose another output"
                )
            alive.acquire()
        try:
            yield
        finally:
            for lock in (*self._taken.values(), alive):
                lock.release()

    def outcomes(self) -> dict[str, str | None]:
        """The cells that have ended, each with the cause if it failed."""
        header = self._read().header
        return {name: header.get("failures", {}).get(name) for name in header["ended"]}

    def take(self, cells: Sequence[str]) -> str | None:
        """The first that has not ended, that no job is running and that can go on."""
        with self.locks.whole():
            self.postponed = {name: work for name, work in self.postponed.items() if self.locks.is_held(work)}
            header = self._read().header
            passed = {*header["ended"], *self._taken, *self.postponed}
            # Earlier failures go last and take turns, because under accelerate one ends the command.
            turns = {name: turn for turn, name in enumerate(header.get("failures", {}), start=1)}
            for name in sorted(cells, key=lambda name: turns.get(name, 0)):
                if name not in passed and (lock := self.locks.take(f"cell-{digest(name)}")):
                    self._taken[name] = lock
                    return name
        return None

    def postpone(self, cell: str, work: str) -> None:
        self.postponed[cell] = work
        self._taken.pop(cell).release()

    def end(self, cell: str, failure: str | None) -> None:
        with self.locks.whole():
            folder = self._read()
            failures = {
                name: each for name, each in folder.header.get("failures", {}).items() if name != cell
            }
            folder.note(
                ended=[*folder.header["ended"], cell],
                failures=failures if failure is None else failures | {cell: failure},
            )
            if lock := self._taken.pop(cell, None):  # Under accelerate, only the main process has it.
                lock.release()

    def _read(self) -> RunFolder:
        with self.locks.whole():
            return RunFolder(self._path, "grid")

    def _living_jobs(self) -> Iterator[str]:
        for file in list(self.locks.folder.glob("job-*")):
            if self.locks.is_held(file.name):
                yield file.name
            else:
                file.unlink(missing_ok=True)
