"""The run folder: which stages are finished, and from which inputs."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from manymodes.errors import InputError
from manymodes.storage import digest, file_digest, read_json, whole_folder, write_json

FORMAT_VERSION = 2
STAGE_FILE, PROBLEMS_FILE = "stage.json", "test_problems.jsonl"
RECIPE_FILE, SUMMARY_FILE = "recipe.yaml", "summary.json"
LATER_INPUTS = {"reward module", "token limit"}
"""Earlier releases did not record these, so a stage that lacks one is judged by the rest."""
UNFINISHED = "checkpoints"
"""Where a stage keeps its unfinished work. It is removed when the stage finishes."""

log = logging.getLogger(__name__)


class RunFolder:
    def __init__(self, path: Path, kind: Literal["run", "grid"] = "run") -> None:
        self.path, self._header_file = path, path / f"{kind}.json"
        self.header: dict[str, Any] = {}
        if self._header_file.is_file():
            self.header = read_json(self._header_file)
            if self.header.get("format") not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"{path} has run format {self.header.get('format')}, and this version of manymodes reads "
                    f"formats up to {FORMAT_VERSION}; upgrade manymodes or choose another output"
                )
        elif path.is_file() or any(path.glob("[!.]*")):
            raise InputError(f"{path} holds other files and is not a {kind} folder; choose another output")

    @property
    def format(self) -> int:
        return self.header.get("format", FORMAT_VERSION)

    @contextmanager
    def writing(self, **header: Any) -> Iterator[None]:
        """Hold the folder against other commands."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is being written by another command") from None
        with lock:
            self.note(**header)
            yield

    def note(self, **header: Any) -> None:
        self.header = {"format": FORMAT_VERSION, **self.header, **header}
        write_json(self._header_file, self.header)

    def result(self, stage: str, inputs: dict[str, Any]) -> dict[str, Any] | None:
        """What the stage reported, if it has finished with these inputs."""
        record = self.record(stage)
        if not record or not record["result"] or _changed(record["inputs"], inputs):
            return None
        whole = all((self.path / stage / name).is_file() for name in record["result"].get("files", ()))
        return record["result"] if whole else None

    def changes(self, stage: str, inputs: dict[str, Any]) -> str:
        """The inputs that differ from those of the work in the stage's folder, as a list to print."""
        record = self.record(stage)
        return ", ".join(_changed(record["inputs"], inputs)) if record else ""

    def set_aside(self, stage: str, reason: str) -> None:
        if record := self.record(stage):
            shelf = self._shelf(stage, record["inputs"])
            shelf.parent.mkdir(exist_ok=True)
            (self.path / stage).rename(shelf)
            log.warning("%s: %s changed, so the earlier work moved to %s", stage, reason, shelf)

    def keep_results(self) -> Path:
        """Copy the recipe and its summary to the shelf, before another recipe's take their place."""
        shelf = self._shelf("results", {"recipe": file_digest(self.path / RECIPE_FILE)})
        with whole_folder(shelf) as folder:
            for name in (RECIPE_FILE, SUMMARY_FILE):
                shutil.copy(self.path / name, folder)
        return shelf

    def begin(self, stage: str, inputs: dict[str, Any]) -> None:
        """Make the stage's folder the one for these inputs, finished or not. Other work is set aside."""
        folder = self.path / stage
        if changes := self.changes(stage, inputs):
            self.set_aside(stage, changes)
        elif self.record(stage):
            return
        elif folder.exists():
            raise InputError(f"{folder} has no {STAGE_FILE}, so it is not this run's work; move it away")
        if (earlier := self._shelf(stage, inputs)).exists():
            earlier.rename(folder)
        else:
            with whole_folder(folder) as fresh:
                write_json(fresh / STAGE_FILE, {"inputs": inputs, "result": None})

    def finish(self, stage: str, inputs: dict[str, Any], result: dict[str, Any]) -> None:
        write_json(self.path / stage / STAGE_FILE, {"inputs": inputs, "result": result})
        shutil.rmtree(self.path / stage / UNFINISHED, ignore_errors=True)

    def copy_from(
        self, other: "RunFolder", stage: str, inputs: dict[str, Any], result: dict[str, Any]
    ) -> None:
        with whole_folder(self.path / stage) as folder:
            shutil.copytree(other.path / stage, folder, dirs_exist_ok=True)
            write_json(folder / STAGE_FILE, {"inputs": inputs, "result": result})

    def superseded(self, stage: str) -> dict[Path, dict[str, Any]]:
        """The records of the stage's work with other inputs, by folder."""
        files = sorted(self.path.glob(f"superseded/{stage}-*/{STAGE_FILE}"))
        return {file.parent: read_json(file) for file in files}

    def finished(self, stage: str) -> dict[str, Any]:
        """The record of a stage that another run wants to use."""
        if not (record := self.record(stage)) or not record["result"]:
            raise InputError(f"{self.path} is not a run folder with a finished {stage} stage")
        return record

    def record(self, stage: str) -> dict[str, Any] | None:
        file = self.path / stage / STAGE_FILE
        return read_json(file) if file.is_file() else None

    def _shelf(self, stage: str, inputs: dict[str, Any]) -> Path:
        return self.path / "superseded" / f"{stage.replace('/', '-')}-{digest(inputs)[:12]}"


def _changed(earlier: dict[str, Any], present: dict[str, Any]) -> list[str]:
    compared = (key for key in earlier | present if key in earlier or key not in LATER_INPUTS)
    return [key for key in compared if present.get(key, ...) != earlier.get(key, ...)]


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
