"""Runs the cells of a grid in turn. They share finished stages, and one that fails does not stop the rest."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from manymodes.config.grid import Cell, grid_cells
from manymodes.config.loading import RUN_FILE
from manymodes.config.schema import DataConfig, Recipe
from manymodes.data import load_splits
from manymodes.engine.samplers import release_memory
from manymodes.errors import ManymodesError, explained
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute
from manymodes.records import Splits
from manymodes.runtime.distributed import gather, is_main, process_count
from manymodes.store.run_folder import RunFolder

log = logging.getLogger(__name__)


class Grid:
    def __init__(self, recipe: Recipe) -> None:
        """Every cell is checked here, before any weights load."""
        self.folder = RunFolder(recipe.output, "grid")
        self.table_file = self.folder.path / "table.md"
        self.cells = grid_cells(recipe)
        self.failures: dict[str, str] = {}
        self.finished: list[Cell] = []
        self.plans: dict[str, dict[str, str]] = {}
        """For the first seed of each cell, what is done with each stage."""
        self._loaded: dict[str, Splits] = {}
        first_seeds: dict[tuple[str, ...], Cell] = {}
        for cell in self.cells:
            first = first_seeds.setdefault((cell.data, cell.strategy, cell.method), cell)
            if first is cell:
                with self._surviving(cell):
                    self.plans[cell.name] = self._plan(cell).lines
            elif first.name in self.failures:  # The checks do not depend on the seed.
                self.failures[cell.name] = self.failures[first.name]
        self.failures = dict(gather(list(self.failures.items())))

    @property
    def viable(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.name not in self.failures]

    @property
    def finished_by_data(self) -> dict[str, list[Path]]:
        """Run folders, in the order of the grid."""
        folders = defaultdict(list)
        for cell in self.cells:
            if cell in self.finished:
                folders[cell.data].append(Path(cell.recipe.output))
        return folders

    def execute(self, after_cell: Callable[[], None]) -> None:
        failed_before = self.folder.header.get("failures", {})
        turns = {name: turn for turn, name in enumerate(failed_before, start=1)}
        with self.folder.writing() if is_main() else nullcontext():
            # Earlier failures go last and take turns, because with several processes one ends the command.
            waiting = sorted(self.viable, key=lambda cell: turns.get(cell.name, 0))
            for number, cell in enumerate(waiting, start=1):
                log.info("\nCell %d of %d: %s", number, len(waiting), cell.name)
                with self._surviving(cell):
                    execute(self._plan(cell))
                release_memory()
                failed_before.pop(cell.name, None)
                if cell.name not in self.failures:
                    self.finished.append(cell)
                elif process_count() > 1:
                    with suppress(OSError):  # Other processes may be writing the same.
                        self.folder.note(failures=failed_before | self.failures)
                    raise ManymodesError(
                        f"{cell.name} failed. Run the same command to go on with the rest; "
                        f"results so far are in {self.table_file}"
                    )
                if is_main():
                    self.folder.note(failures=failed_before | self.failures)
                    after_cell()

    def _plan(self, cell: Cell) -> Plan:
        siblings = [
            RunFolder(file.parent)
            for file in sorted((self.folder.path / cell.data).glob(f"*/*/*/{RUN_FILE}"))
        ]
        plan = Plan(cell.recipe, load_splits=self._splits, siblings=siblings)
        plan.footprint.check(plan.context.recipe)
        return plan

    def _splits(self, data: DataConfig) -> Splits:
        if (key := data.model_dump_json()) not in self._loaded:
            self._loaded[key] = load_splits(data)
        return self._loaded[key]

    @contextmanager
    def _surviving(self, cell: Cell) -> Iterator[None]:
        try:
            with explained():
                yield
        except Exception as error:
            expected = isinstance(error, ManymodesError)
            cause = str(error) if expected else f"{type(error).__name__}: {error}"
            told = (
                "as above"
                if cause in self.failures.values()
                else cause
                if expected
                else traceback.format_exc()
            )
            log.error("%s failed: %s", cell.name, told)
            self.failures[cell.name] = cause
