"""Runs the cells of a grid in turn. They share finished stages, and one that fails does not stop the rest."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

from manymodes.config.grid import Cell, grid_cells
from manymodes.config.schema import Recipe
from manymodes.data import load_splits
from manymodes.errors import ManymodesError
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.run import Run
from manymodes.pipeline.stages import release_memory
from manymodes.processes import is_main, process_count
from manymodes.run_folder import RunFolder

log = logging.getLogger(__name__)


class Grid:
    def __init__(self, recipe: Recipe) -> None:
        """Every cell is checked here, before any weights load."""
        self.folder = RunFolder(Path(recipe.output), "grid")
        self.cells = grid_cells(recipe)
        self.failures: dict[str, str] = {}
        self._load_splits = cache(load_splits)
        first_seeds: dict[tuple[str, ...], Cell] = {}
        for cell in self.cells:
            first = first_seeds.setdefault((cell.data, cell.strategy, cell.method), cell)
            if first is cell:
                with self._surviving(cell):
                    self._plan(cell)
            elif first.name in self.failures:  # The checks do not depend on the seed.
                self.failures[cell.name] = self.failures[first.name]

    @property
    def finished(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.name not in self.failures]

    def execute(self) -> None:
        failed_before = self.folder.header.get("failures", {})
        with self.folder.writing() if is_main() else nullcontext():
            # Last, because with several processes a failure ends the command.
            waiting = sorted(self.finished, key=lambda cell: cell.name in failed_before)
            for number, cell in enumerate(waiting, start=1):
                log.info("\nCell %d of %d: %s", number, len(waiting), cell.name)
                with self._surviving(cell):
                    Run(self._plan(cell), siblings=self._siblings(cell)).execute()
                release_memory()
                if cell.name not in self.failures:
                    failed_before.pop(cell.name, None)
                if is_main() or cell.name in self.failures:
                    self.folder.note(failures=failed_before | self.failures)
                if cell.name in self.failures and process_count() > 1:
                    raise ManymodesError(f"{cell.name} failed; run the same command to go on with the rest")

    def _plan(self, cell: Cell) -> Plan:
        plan = Plan(cell.recipe, self._load_splits)
        plan.check_memory()
        return plan

    def _siblings(self, cell: Cell) -> list[RunFolder]:
        others = (Path(other.recipe.output) for other in self.finished if other.data == cell.data)
        return [RunFolder(path) for path in others if (path / "run.json").exists()]

    @contextmanager
    def _surviving(self, cell: Cell) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            expected = isinstance(error, ManymodesError)
            self.failures[cell.name] = str(error) if expected else f"{type(error).__name__}: {error}"
            log.error("%s failed: %s", cell.name, error if expected else traceback.format_exc())
