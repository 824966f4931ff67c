"""The W&B run of a run folder. Its failures are warnings, and text reaches it only on request."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.config.settings import deciding_settings, flatten, shareable_settings
from manymodes.jsonl import read_jsonl
from manymodes.processes import is_main
from manymodes.records import Problem, Trajectory
from manymodes.storage import digest, read_json, write_json

TRAINING_STAGES = ("sft", "grpo")
PATIENCE_SECONDS = 120

log = logging.getLogger(__name__)


class Dashboard:
    """Does nothing until it is started with a recipe that names a project."""

    def __init__(self) -> None:
        self._run: Any = None

    def start(self, recipe: Recipe, run_id: str) -> None:
        config, folder = recipe.wandb, Path(recipe.output)
        if config.project is None or not is_main():
            return
        with self._never_fatal():
            import wandb

            self._find_own_run(recipe, run_id)
            group = config.group or folder.name
            trained = [stage for stage in TRAINING_STAGES if stage in recipe.stages]
            # W&B reads a dot in a key as nesting.
            settings = {key.replace(".", "/"): value for key, value in shareable_settings(recipe).items()}
            self._run = wandb.init(
                project=config.project,
                entity=config.entity,
                mode=config.mode,
                id=self._own["id"],
                resume="allow",
                name=_name_in_group(folder, group),
                group=group,
                job_type="+".join(trained) or "prompt",
                dir=folder,
                config=settings,
                allow_val_change=True,
                settings=wandb.Settings(
                    console="off",
                    save_code=False,
                    x_save_requirements=False,
                    x_disable_meta=True,
                    disable_git=True,
                    login_timeout=PATIENCE_SECONDS,
                    finish_timeout=PATIENCE_SECONDS,
                ),
            )
            for stage in TRAINING_STAGES:
                self._run.define_metric(f"{stage}/*", step_metric=f"{stage}/step")

    def log(self, stage: str, row: Mapping[str, Any]) -> None:
        if self._run:
            with self._never_fatal():
                self._run.log({f"{stage}/{name}": value for name, value in row.items()})

    def catch_up(self, stage: str, metrics_file: Path) -> None:
        """Send the steps of a stage that ran, wholly or in part, before this W&B run began."""
        if self._run and stage not in self._own["stages"]:
            with self._never_fatal():
                for _, row in read_jsonl(metrics_file) if metrics_file.exists() else ():
                    self.log(stage, row)
                self._own["stages"].append(stage)
                write_json(self._ledger_file, self._ledger)

    def log_completions(
        self, model: str, problems: Sequence[Problem], trajectories: Sequence[Trajectory]
    ) -> None:
        if self._run:
            with self._never_fatal():
                import wandb

                rows = [
                    [problem.id, problem.question, problem.answer, each.text, each.answer, each.correct]
                    for problem, each in zip(problems, trajectories, strict=True)
                ]
                columns = ["id", "question", "gold", "completion", "answer", "correct"]
                self._run.log({f"completions/{model}": wandb.Table(columns, rows)})

    def finish(self, summary: dict[str, Any], succeeded: bool) -> None:
        if self._run:
            with self._never_fatal():
                self._run.summary.update(_headlines(summary, succeeded))
                self._run.finish(exit_code=0 if succeeded else 1)

    def _find_own_run(self, recipe: Recipe, run_id: str) -> None:
        """Other training settings in the same folder get another W&B run, or their curves would be mixed."""
        self._ledger_file = Path(recipe.output, "wandb.json")
        self._ledger = read_json(self._ledger_file) if self._ledger_file.exists() else {}
        training = deciding_settings(recipe, TRAINING_STAGES, changed_only=True)
        key = digest([recipe.wandb.project, recipe.wandb.entity, training])[:8]
        fresh = {"id": f"{run_id}-{key}" if self._ledger else run_id, "stages": []}
        self._own = self._ledger.setdefault(key, fresh)
        write_json(self._ledger_file, self._ledger)

    @contextmanager
    def _never_fatal(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning("W&B failed, and metrics now go to the run folder only: %s", error)
            failed, self._run = self._run, None
            with suppress(Exception):  # Left open, it would take the metrics of a grid's next cell.
                failed.finish(exit_code=1)


def _name_in_group(folder: Path, group: str) -> str:
    """A grid's cell is known by its path inside the grid."""
    return folder.as_posix().rpartition(f"{group}/")[2] if group in folder.parent.parts else folder.name


def _headlines(summary: dict[str, Any], succeeded: bool) -> dict[str, Any]:
    """Flat numbers for the run table. `final` is the last model, which gives all methods one column."""
    models = {
        model: result | {"styles": summary.get("styles", {}).get(model, {}).get("shares", {})}
        for model, result in summary["eval"].items()
    }
    shifts = {pair: shift for pair, shift in summary.get("style_shifts", {}).items() if shift}
    headlines = {
        "eval": models,
        "final": [*models.values()][-1] if models and succeeded else {},
        "comparisons": summary["comparisons"],
        "style_shifts": {pair: {"js_distance": each["js_distance"]} for pair, each in shifts.items()},
    } | {stage: summary[stage] for stage in ("collect", *TRAINING_STAGES, "export") if stage in summary}
    return {key: value for key, value in flatten(headlines, "/").items() if isinstance(value, int | float)}
