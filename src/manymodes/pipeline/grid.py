"""Runs a grid's cells, one on each GPU. They share stages, and one that fails does not stop the rest."""

import logging
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from manymodes.config.grid import Cell, grid_cells
from manymodes.config.schema import DataConfig, Recipe
from manymodes.data import load_splits
from manymodes.engine.samplers import release_memory
from manymodes.errors import RESUME, ManymodesError, explained
from manymodes.pipeline.board import Board
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute
from manymodes.pipeline.siblings import Busy, GridSiblings
from manymodes.pipeline.workers import Worker, workers_for
from manymodes.records import Splits
from manymodes.runtime.distributed import gather, is_main, on_main, process_count
from manymodes.runtime.files import digest

POLL_SECONDS = 1
OWN_TO_A_JOB = {"output", "sampler", "memory"}
"""Settings in which the jobs of one grid may differ."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    cause: str
    details: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, ManymodesError):
            return cls(str(error))
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


Outcome = Failure | Busy | None


@dataclass
class CellRunner:
    """Workers are sent a copy, and so use the problems that were checked."""

    grid: Path
    loaded: dict[str, Splits] = field(default_factory=dict)

    def plan(self, cell: Cell) -> Plan:
        plan = Plan(cell.recipe, load_splits=self._splits, siblings=GridSiblings(self.grid, cell.data))
        plan.footprint.check(plan.context.recipe)
        return plan

    def run(self, cell: Cell) -> Outcome:
        outcome: Outcome = None
        try:
            with explained():
                execute(self.plan(cell))
        except Busy as busy:
            outcome = Busy(busy.stage, busy.lock)  # Without the traceback, which keeps the model alive.
        except Exception as error:
            outcome = Failure.of(error)
        release_memory()
        return outcome

    def _splits(self, data: DataConfig) -> Splits:
        if (key := data.model_dump_json()) not in self.loaded:
            self.loaded[key] = load_splits(data)
        return self.loaded[key]


class Grid:
    def __init__(self, recipe: Recipe) -> None:
        """Every cell is checked here, before any weights load."""
        self.path = Path(recipe.output)
        self.table_file = self.path / "table.md"
        self._board, self._runner = Board(self.path), CellRunner(self.path)
        self._settings = digest(recipe.model_dump(mode="json", exclude=OWN_TO_A_JOB))
        self.cells = grid_cells(recipe)
        self.failures: dict[str, str] = {}
        self.finished: list[Cell] = []
        """By this job or by another, in the order of the grid."""
        self.plans: dict[str, dict[str, str]] = {}
        """For the first seed of each cell, what is done with each stage."""
        first_seeds: dict[tuple[str, ...], Cell] = {}
        for cell in self.cells:
            first = first_seeds.setdefault((cell.data, cell.strategy, cell.method), cell)
            if first is cell:
                self._check(cell)
            elif first.name in self.failures:  # The checks do not depend on the seed.
                self.failures[cell.name] = self.failures[first.name]
        self.failures = dict(gather(list(self.failures.items())))

    @property
    def viable(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.name not in self.failures]

    @property
    def finished_by_data(self) -> dict[str, list[Path]]:
        folders = defaultdict(list)
        for cell in self.finished:
            folders[cell.data].append(Path(cell.recipe.output))
        return folders

    def execute(self, write_table: Callable[[], None], write_reports: Callable[[], None]) -> None:
        """Returns once every cell has ended or is being run by another job."""
        with ExitStack() as stack:
            on_main(lambda: stack.enter_context(self._board.joined(self._settings)), (ManymodesError,))
            # Under accelerate, all the processes run one cell together.
            with workers_for(torch.cuda.device_count() if process_count() == 1 else 1) as workers:
                self._deal(workers, write_table)
            self._publish(write_table, write_reports)
        if left := len(self.viable) - len(self.finished):
            log.info("Other jobs are running %d cell(s), and will add them to the table and reports", left)

    def _deal(self, workers: Sequence[Worker], write_table: Callable[[], None]) -> None:
        cells, idle = {cell.name: cell for cell in self.viable}, list(workers)
        running: dict[Future[Outcome], tuple[Cell, Worker]] = {}
        while True:
            while idle and (name := on_main(lambda: self._board.take(list(cells)))):
                cell, worker, log_file = cells[name], idle.pop(0), self.path / f"{name}.log"
                number = list(cells).index(name) + 1
                log.info("\nCell %d of %d: %s%s", number, len(cells), name, worker.place(log_file))
                running[worker.submit(partial(self._runner.run, cell), log_file)] = cell, worker
            if not running:
                if not on_main(lambda: self._board.postponed):
                    return
                time.sleep(POLL_SECONDS)
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                cell, worker = running.pop(future)
                if isinstance(outcome := _outcome(future), Failure):
                    worker.close()  # After an error of CUDA's, a process can no longer use its GPU.
                idle.append(worker)
                self._record(cell, outcome, write_table)

    def _record(self, cell: Cell, outcome: Outcome, write_table: Callable[[], None]) -> None:
        if isinstance(outcome, Failure):
            self._note_failure(cell, outcome)
            self._board.end(cell.name, outcome.cause)
            if process_count() > 1:
                raise ManymodesError(
                    f"{cell.name} failed. Run the same command to go on with the rest; "
                    f"results so far are in {self.table_file}"
                )
        elif not is_main():
            return
        elif outcome:
            log.info("%s is put off until another cell has finished %s", cell.name, outcome.stage)
            self._board.postpone(cell.name, outcome.lock)
            return
        else:
            log.info("%s is finished", cell.name)
            self._board.end(cell.name, None)
        self._publish(write_table)

    def _publish(self, *writers: Callable[[], None]) -> None:
        """One job at a time reads what has ended and writes it up, so the last to write has every cell."""
        with self._board.locks.whole():
            outcomes = self._board.outcomes()
            causes = self.failures | outcomes
            self.failures = {name: cause for name, cause in causes.items() if cause is not None}
            self.finished = [cell for cell in self.viable if cell.name in outcomes]
            for write in writers if is_main() else ():
                write()

    def _check(self, cell: Cell) -> None:
        try:
            with explained():
                self.plans[cell.name] = self._runner.plan(cell).lines
        except Exception as error:
            self._note_failure(cell, Failure.of(error))

    def _note_failure(self, cell: Cell, failure: Failure) -> None:
        told = "as above" if failure.cause in self.failures.values() else failure.details or failure.cause
        log.error("%s failed: %s", cell.name, told)
        self.failures[cell.name] = failure.cause


def _outcome(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except BrokenExecutor:
        return Failure(f"its process died, as one does when the machine's memory runs out. {RESUME}")
    except Exception as error:
        return Failure.of(error)
