"""When a GRPO run's state goes to disk: on schedule, on an interruption, and at the end."""

import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from manymodes.rl.state import Snapshot, TrainingState
from manymodes.runtime.distributed import is_main, on_main
from manymodes.runtime.files import whole_folder
from manymodes.store.answers import validation_file, validation_files
from manymodes.store.rollouts import ROLLOUTS_FILE
from manymodes.store.run_folder import METRICS_FILE
from manymodes.store.stage_folder import Checkpoints, StoredStage

LAST = "last"
"""The state after the final step, from which a run with more steps goes on."""
KEPT = "kept"
SNAPSHOT_TIME_SHARE = 0.01

log = logging.getLogger(__name__)


class Checkpointer:
    def __init__(self, state: TrainingState, folder: Path, save_steps: int) -> None:
        self._state, self._folder, self._save_steps = state, folder, save_steps
        self._checkpoints = Checkpoints(folder)
        self._saved_step = state.global_step
        self._snapshot: Snapshot | None = None
        self._snapshot_due = 0.0
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def between_flights(self) -> None:
        """Here no rollouts are in flight, so a checkpoint need not hold any."""
        step, started = self._state.global_step, time.perf_counter()
        save_due = step // self._save_steps > self._saved_step // self._save_steps
        if is_main() and (save_due or started >= self._snapshot_due):
            self._snapshot = self._state.snapshot()
            self._snapshot_due = started + (time.perf_counter() - started) / SNAPSHOT_TIME_SHARE
        if save_due:
            on_main(self._write_in_background)
            self._saved_step = step

    def raise_if_failed(self) -> None:
        if self._writing and self._writing.done():
            self._wait()

    @contextmanager
    def saving_on_interruption(self) -> Iterator[None]:
        """The latest snapshot needs neither the step in progress nor the other processes."""
        try:
            yield
        except KeyboardInterrupt:
            self._write_in_background()
            raise
        finally:
            self._wait()

    def keep_last(self) -> None:
        def write() -> None:
            with whole_folder(self._folder / LAST) as folder:
                self._state.snapshot().save(folder)

        on_main(write)

    def _write_in_background(self) -> None:
        self._wait()
        if self._snapshot and self._snapshot.step > self._checkpoints.step:
            self._writing = self._writer.submit(self._write, self._snapshot)

    def _wait(self) -> None:
        """A write's error is raised here."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(self, snapshot: Snapshot) -> None:
        with self._checkpoints.saving(snapshot.step) as folder:
            snapshot.save(folder)


def kept_folder(grpo_folder: Path, step: int) -> Path:
    return grpo_folder / KEPT / f"step-{step}"


def continue_from(shorter_runs: Iterable[StoredStage], folder: Path) -> None:
    """Start an empty stage from the furthest of these."""
    states = [
        (Checkpoints(run.path).step or run.result["steps"], run.path, state)
        for run in shorter_runs
        if (state := Checkpoints(run.path).latest or (run.result and run.path / LAST)) and state.exists()
    ]
    if not states or Checkpoints(folder).latest:
        return
    step, run, state = max(states)
    log.info("grpo: going on from step %d of the shorter run", step)
    for name in (METRICS_FILE, ROLLOUTS_FILE):
        if (run / name).exists():
            shutil.copy(run / name, folder)
    for validated, file in validation_files(run).items():
        if validated <= step:
            validation_file(folder, validated).parent.mkdir(exist_ok=True)
            shutil.copy(file, validation_file(folder, validated))
    if (run / KEPT).exists():
        shutil.copytree(run / KEPT, folder / KEPT, dirs_exist_ok=True)
    with Checkpoints(folder).saving(step) as checkpoint:
        shutil.copytree(state, checkpoint, dirs_exist_ok=True)
