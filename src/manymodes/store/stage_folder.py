"""One stage's folder: its record, the files that it vouches for, and its checkpoints."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from manymodes.errors import InputError
from manymodes.runtime.files import file_digest, whole_folder, write_json

STAGE_FILE = "stage.json"
EXPORTS = ("merged", "adapter")
"""These folders are handed on whole, so their records lie beside them."""
UNFINISHED = "checkpoints"
"""Where a stage keeps its unfinished work. It is removed when the stage finishes."""
UNKNOWN = "not recorded"
"""An input that matches any value."""
LARGEST_DIGESTED = 2**30

Inputs = dict[str, Any]


@dataclass(frozen=True)
class StoredStage:
    path: Path
    inputs: Inputs
    result: Any = None
    files: dict[str, str] = field(default_factory=dict)
    """Fingerprints of its products, by path within the folder."""
    grader: str | None = None
    """The version that graded its answers."""

    def save(self) -> Self:
        record = {key: each for key, each in vars(self).items() if key != "path"}
        if self.path.name in EXPORTS:
            write_json(_record_beside(self.path), record)
            (self.path / STAGE_FILE).unlink(missing_ok=True)
        else:
            write_json(self.path / STAGE_FILE, record)
        return self

    def changes(self, inputs: Inputs) -> list[str]:
        return [key for key in self.inputs | inputs if self.inputs.get(key) not in (inputs.get(key), UNKNOWN)]

    @cached_property
    def damage(self) -> str | None:
        broken = (name for name, known in self.files.items() if _fingerprint(self.path / name) != known)
        return next((f"{self.path / name} is missing or is not as it was written" for name in broken), None)

    def require_whole(self) -> None:
        if self.damage:
            raise InputError(f"{self.damage}; restore it, or move {self.path} away to run that stage again")


def record_file(folder: Path) -> Path | None:
    """None for a stage that has not begun. An export's is inside while it moves, and in earlier releases."""
    places = (folder / STAGE_FILE, _record_beside(folder)) if folder.is_dir() else ()
    return next(filter(Path.is_file, places), None)


def _record_beside(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.{STAGE_FILE}")


def fingerprints(folder: Path, products: str) -> dict[str, str]:
    """`products` is a glob. A model card is the user's to edit."""
    files = (path for path in sorted(folder.glob(products)) if path.name not in (STAGE_FILE, "README.md"))
    return {path.relative_to(folder).as_posix(): mark for path in files if (mark := _fingerprint(path))}


def _fingerprint(path: Path) -> str | None:
    if not path.is_file():
        return None
    return file_digest(path) if (size := path.stat().st_size) <= LARGEST_DIGESTED else f"{size} bytes"


class Checkpoints:
    """A stage's unfinished work. A checkpoint is visible only when whole."""

    def __init__(self, stage_folder: Path) -> None:
        self.folder = stage_folder / UNFINISHED

    @property
    def step(self) -> int:
        return max((int(path.name.removeprefix("step-")) for path in self.folder.glob("step-*")), default=0)

    @property
    def latest(self) -> Path | None:
        return self.folder / f"step-{self.step}" if self.step else None

    @contextmanager
    def saving(self, step: int) -> Iterator[Path]:
        earlier = list(self.folder.glob("step-*"))
        with whole_folder(self.folder / f"step-{step}") as folder:
            yield folder
        for path in earlier:
            shutil.rmtree(path)


def export_name(is_merged: bool) -> str:
    merged, adapter = EXPORTS
    return merged if is_merged else adapter
