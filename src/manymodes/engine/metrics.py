"""A training stage's metrics: a line for each step in its folder, and in W&B."""

from pathlib import Path

from manymodes.engine.wandb_run import WandbRun
from manymodes.runtime.distributed import is_main
from manymodes.runtime.files import write_text
from manymodes.store.jsonl import to_jsonl
from manymodes.store.run_folder import METRICS_FILE


class Metrics:
    def __init__(self, folder: Path, wandb: WandbRun, keep_lines: int) -> None:
        self._file, self.stage, self._wandb = folder / METRICS_FILE, folder.name, wandb
        if is_main() and self._file.exists():
            # Steps after the last checkpoint are about to be taken again.
            write_text(self._file, "".join(self._file.read_text().splitlines(keepends=True)[:keep_lines]))

    def log(self, step: int, values: dict[str, float]) -> None:
        if is_main():
            row = {"step": step, **values}
            with self._file.open("a") as file:
                file.write(to_jsonl([row]))
            self._wandb.log(self.stage, row)
