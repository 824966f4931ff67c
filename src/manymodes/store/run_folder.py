"""The run folder: the work of each stage, and the inputs that it was done with."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from manymodes.config.loading import RECIPE_FILE, RUN_FILE, load_recipe
from manymodes.config.schema import Recipe
from manymodes.config.settings import with_defaults
from manymodes.errors import InputError
from manymodes.records import Problem
from manymodes.runtime.files import whole_folder, write_json
from manymodes.store.answers import STEPS_FILE, TRAJECTORIES_FILE
from manymodes.store.jsonl import read_json, read_jsonl
from manymodes.store.migration import EARLIER_BEHAVIOUR, upgraded_header, upgraded_stage
from manymodes.store.stage_folder import STAGE_FILE, StoredStage, record_file
from manymodes.store.summary import Summary

FORMAT_VERSION = 3
SUMMARY_FILE, PROBLEMS_FILE, METRICS_FILE = "summary.json", "test_problems.jsonl", "metrics.jsonl"
REPORT_FILE = "report.html"
SUPERSEDED, OTHER_SETS = "superseded", "other_sets"

log = logging.getLogger(__name__)


class RunFolder:
    def __init__(self, path: Path | str, kind: Literal["run", "grid"] = "run") -> None:
        self.path, self._header_file = Path(path), Path(path, RUN_FILE if kind == "run" else "grid.json")
        self.header: dict[str, Any] = {}
        if self._header_file.is_file():
            self.header = read_json(self._header_file)
            if self.header.get("format") == 2:
                self.header = upgraded_header(self.header, self.path)
            elif self.header.get("format") != FORMAT_VERSION:
                raise InputError(
                    f"{path} has run format {self.header.get('format')}, and this version of manymodes reads "
                    f"formats 2 to {FORMAT_VERSION}; upgrade manymodes or choose another output"
                )
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise InputError(f"{path} holds other files and is not a {kind} folder; choose another output")

    @property
    def has_run(self) -> bool:
        return (self.path / RECIPE_FILE).is_file()

    def has(self, name: str) -> bool:
        """Whether that stage has begun."""
        return record_file(self.path / name) is not None

    @cached_property
    def summary(self) -> Summary:
        """Empty before the first command."""
        return read_json(self.path / SUMMARY_FILE) if (self.path / SUMMARY_FILE).is_file() else {}

    @cached_property
    def recipe(self) -> Recipe:
        return with_defaults(load_recipe(self.path), EARLIER_BEHAVIOUR)

    def continued(self, recipe: Recipe) -> Recipe:
        """A run keeps its way of prompting, splitting and training, unless the recipe asks for another."""
        kept = EARLIER_BEHAVIOUR if self.has_run else ()
        return with_defaults(recipe, {key: attrgetter(key)(self.recipe) for key in kept})

    @cached_property
    def problems(self) -> list[Problem]:
        """Those that the models were tested on."""
        return [Problem(**row) for _, row in read_jsonl(self.path / PROBLEMS_FILE)]

    def answers_file(self, model: str) -> Path:
        return self.path / "eval" / model / TRAJECTORIES_FILE

    def steps_file(self, model: str) -> Path:
        return self.path / "styles" / model / STEPS_FILE

    def metrics(self, stage: str) -> list[dict[str, float]]:
        file = self.path / stage / METRICS_FILE
        return [row for _, row in read_jsonl(file)] if file.is_file() else []

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder against other commands."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is being written by another command") from None
        with lock:
            self.note()
            yield

    def note(self, **header: Any) -> None:
        self.header |= {"format": FORMAT_VERSION, **header}
        write_json(self._header_file, self.header)

    def stage(self, name: str, recipe: Recipe) -> StoredStage | None:
        """`recipe` names the models and data that a stage of the earlier format may have used."""
        if not (file := record_file(folder := self.path / name)):
            return None
        record = read_json(file)
        if "files" not in record:
            record = upgraded_stage(record, folder, recipe)
        return StoredStage(folder, **record)

    def finished(self, name: str, recipe: Recipe) -> StoredStage:
        """For use outside this run."""
        if not (stored := self.stage(name, recipe)) or not stored.result:
            raise InputError(f"{self.path} is not a run folder with a finished {name} stage")
        stored.require_whole()
        return stored

    def superseded(self, name: str, recipe: Recipe) -> Iterator[StoredStage]:
        for path in sorted(self.path.glob(f"{SUPERSEDED}/{name.replace('/', '-')}-*")):
            if stored := self.stage(f"{SUPERSEDED}/{path.name}", recipe):
                yield stored

    def set_aside(self, name: str) -> None:
        if record := record_file(self.path / name):
            record.replace(self.path / name / STAGE_FILE)  # Then one rename moves both.
        (self.path / name).rename(shelf := self._new_shelf(name))
        log.warning("%s: the earlier work moved to %s", name, shelf)

    def keep_results(self) -> None:
        """Put the recipe and its results on the shelf, before another recipe's take their place."""
        with whole_folder(shelf := self._new_shelf("results")) as folder:
            for name in (RECIPE_FILE, SUMMARY_FILE, REPORT_FILE):
                with suppress(FileNotFoundError):
                    shutil.copy(self.path / name, folder)
        (self.path / REPORT_FILE).unlink(missing_ok=True)
        log.warning("The earlier recipe and results are in %s", shelf)

    def place(self, name: str, stored: StoredStage) -> StoredStage:
        """Make this the stage's work, whether it is new, superseded or another run's."""
        path = self.path / name
        if stored.path.parent == self.path / SUPERSEDED:
            stored.path.rename(path)
        elif not path.exists():
            with whole_folder(path) as fresh:
                if stored.path != path:
                    shutil.copytree(stored.path, fresh, dirs_exist_ok=True)
                replace(stored, path=fresh).save()
        return replace(stored, path=path).save()

    def _new_shelf(self, name: str) -> Path:
        (self.path / SUPERSEDED).mkdir(exist_ok=True)
        paths = (self.path / SUPERSEDED / f"{name.replace('/', '-')}-{number}" for number in count(1))
        return next(path for path in paths if not path.exists())
