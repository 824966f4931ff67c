"""The file locks of a grid. The system frees those of a process that dies, so none needs a timeout."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


class Locks:
    def __init__(self, grid: Path) -> None:
        self.folder = grid / ".locks"
        self._whole = FileLock(self.folder / "grid")

    def whole(self) -> AbstractContextManager[object]:
        """Held briefly, to read or change what jobs share. Until a job has joined, nothing is written."""
        return self._whole if self.folder.is_dir() else nullcontext()

    def take(self, name: str) -> BaseFileLock | None:
        """None if it is held."""
        lock = FileLock(self.folder / name)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return lock

    def is_held(self, name: str) -> bool:
        if lock := self.take(name):
            lock.release()
        return not lock
