"""Progress bars, and metrics in the run folder and in W&B."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from manymodes.config.schema import Recipe
from manymodes.jsonl import to_jsonl
from manymodes.processes import is_main
from manymodes.storage import write_text

log = logging.getLogger(__name__)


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


class Dashboard:
    """The W&B run, if the recipe asks for one. It gets settings and numbers, but no questions."""

    def __init__(self) -> None:
        self._run: Any = None

    def start(self, recipe: Recipe, run_id: str) -> None:
        if recipe.wandb.project is None or not is_main():
            return
        with self._never_fatal():
            import wandb

            self._run = wandb.init(
                **recipe.wandb.model_dump(),
                id=run_id,
                resume="allow",
                name=Path(recipe.output).name,
                dir=recipe.output,
                config=recipe.model_dump(mode="json", exclude={"collect": {"teacher": {"base_url"}}}),
                settings=wandb.Settings(
                    console="off", save_code=False, x_disable_meta=True, disable_git=True
                ),
            )
            for stage in ("sft", "grpo"):
                self._run.define_metric(f"{stage}/*", step_metric=f"{stage}/step")

    def log(self, values: dict[str, Any]) -> None:
        if self._run:
            with self._never_fatal():
                self._run.log(values)

    def finish(self, summary: dict[str, Any], succeeded: bool) -> None:
        if self._run:
            with self._never_fatal():
                self._run.summary.update(summary)
                self._run.finish(exit_code=0 if succeeded else 1)

    @contextmanager
    def _never_fatal(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning("W&B failed, and metrics now go to the run folder only: %s", error)
            self._run = None


class Metrics:
    """A training stage's metrics.jsonl, one line a step."""

    def __init__(self, folder: Path, dashboard: Dashboard, keep_lines: int) -> None:
        self._file, self._stage, self._dashboard = folder / "metrics.jsonl", folder.name, dashboard
        if is_main() and self._file.exists():
            # Steps after the last checkpoint are about to be taken again.
            write_text(self._file, "".join(self._file.read_text().splitlines(keepends=True)[:keep_lines]))

    def log(self, step: int, values: dict[str, float]) -> None:
        if is_main():
            row = {"step": step, **values}
            with self._file.open("a") as file:
                file.write(to_jsonl([row]))
            self._dashboard.log({f"{self._stage}/{name}": value for name, value in row.items()})
