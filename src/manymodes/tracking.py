"""Progress bars, and metrics in the run folder and in W&B."""

import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from manymodes.dashboard import Dashboard
from manymodes.jsonl import to_jsonl
from manymodes.processes import is_main
from manymodes.storage import write_text
from manymodes.trajectories import METRICS_FILE


def progress(label: str, total: int, done: int = 0, unit: str = "step", keep: bool = True) -> Any:
    # A log file gets a line now and then instead of a stream of redraws.
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        leave=keep,
        mininterval=interval,
        maxinterval=interval,
        smoothing=0.05,
        disable=not is_main(),
    )


class Metrics:
    """A training stage's metrics.jsonl, one line a step."""

    def __init__(self, folder: Path, dashboard: Dashboard, keep_lines: int) -> None:
        self._file, self.stage, self._dashboard = folder / METRICS_FILE, folder.name, dashboard
        if is_main() and self._file.exists():
            # Steps after the last checkpoint are about to be taken again.
            write_text(self._file, "".join(self._file.read_text().splitlines(keepends=True)[:keep_lines]))
        dashboard.follow(folder, at_work=True)

    def log(self, step: int, values: dict[str, float]) -> None:
        if is_main():
            row = {"step": step, **values}
            with self._file.open("a") as file:
                file.write(to_jsonl([row]))
            self._dashboard.log(self.stage, row)
