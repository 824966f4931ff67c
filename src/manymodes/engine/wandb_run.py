"""The W&B run of a run folder. Its failures are warnings, and text reaches it only on request."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.config.settings import flatten, shareable_settings
from manymodes.runtime.distributed import is_main
from manymodes.runtime.files import write_json
from manymodes.store.answers import read_trajectories
from manymodes.store.jsonl import read_json
from manymodes.store.rollouts import GroupPlace, RankedRollouts, StoredGroup
from manymodes.store.run_folder import METRICS_FILE, RunFolder
from manymodes.store.summary import Summary

LEDGER_FILE = "wandb.json"
PATIENCE_SECONDS, STEPS_BETWEEN_NOTES = 120, 50
DETAILS = ("breakdowns", "styles", "style_drift", "other_sets")
COMPLETION_COLUMNS = ["id", "question", "gold", "completion", "answer", "correct"]
ROLLOUT_COLUMNS = ["step", "id", "question", "gold", "completion", "answer", "outcome", "reward", "advantage"]

log = logging.getLogger(__name__)


class WandbRun:
    """Does nothing outside `connected`, or for a recipe that names no project."""

    _run: Any = None

    @contextmanager
    def connected(self, recipe: Recipe, folder: RunFolder) -> Iterator[None]:
        self._config, self._folder = recipe.wandb, folder
        self._axes: dict[str, Any] = {}
        if recipe.wandb.project is not None and is_main():
            with self._never_fatal():
                self._connect(recipe)
        succeeded = False
        try:
            yield
            succeeded = True
        finally:
            if self._run:
                with self._never_fatal():
                    self._finish(succeeded)

    def log(self, stage: str, row: Mapping[str, Any]) -> None:
        if not self._run:
            return
        known = self._stages.setdefault(stage, {"sent": -1})
        if row["step"] > known["sent"]:  # A resumed run takes the steps since its checkpoint again.
            with self._never_fatal():
                if stage not in self._axes:
                    self._axes[stage] = self._run.define_metric(f"{stage}/*", step_metric=f"{stage}/step")
                self._run.log({f"{stage}/{name}": value for name, value in row.items()})
                known["sent"] = row["step"]
                if row["step"] % STEPS_BETWEEN_NOTES == 0:
                    self._note()

    def _connect(self, recipe: Recipe) -> None:
        import wandb

        config, folder = recipe.wandb, self._folder.path
        place: dict[str, Any] = {"project": config.project, "entity": config.entity, "mode": config.mode}
        own = {"id": self._folder.header["id"], "place": place}
        self._ledger = read_json(folder / LEDGER_FILE) if (folder / LEDGER_FILE).exists() else []
        if not (entries := [each for each in self._ledger if each | own == each]):
            self._ledger += (entries := [own | {"stages": {}}])
        self._stages: dict[str, dict[str, int]] = entries[0]["stages"]
        self._run = wandb.init(
            **place,
            id=own["id"],
            resume="allow",
            name=config.name or folder.name,
            group=config.group or folder.name,
            job_type="+".join(recipe.adapters) or "prompt",
            dir=folder,
            # W&B reads a dot in a key as nesting.
            config={key.replace(".", "/"): value for key, value in shareable_settings(recipe).items()},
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
        self._catch_up()

    def _catch_up(self) -> None:
        """Send the stored steps that W&B lacks."""
        for stage in (file.parent.name for file in sorted(self._folder.path.glob(f"*/{METRICS_FILE}"))):
            for row in self._folder.metrics(stage):
                self.log(stage, row)

    def _finish(self, succeeded: bool) -> None:
        import wandb

        self._catch_up()
        self._note()
        folder = RunFolder(self._folder.path)
        for model in folder.summary["eval"] if self._config.upload_completions else ():
            answers = zip(folder.problems, read_trajectories(folder.answers_file(model)), strict=True)
            rows = [[p.id, p.question, p.answer, each.text, each.answer, each.correct] for p, each in answers]
            self._run.log({f"completions/{model}": wandb.Table(COMPLETION_COLUMNS, rows)})
        if self._config.upload_rollouts and (rows := _rollout_rows(folder, wandb.Table.MAX_ROWS)):
            self._run.log({"rollouts": wandb.Table(ROLLOUT_COLUMNS, rows)})
        self._run.summary.update(_headlines(folder.summary, succeeded))
        self._run.finish(exit_code=0 if succeeded else 1)

    def _note(self) -> None:
        write_json(self._folder.path / LEDGER_FILE, self._ledger)

    @contextmanager
    def _never_fatal(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning(
                "W&B failed. The metrics are in the run folder, and a later command sends them: %s", error
            )
            failed, self._run = self._run, None
            with suppress(Exception):
                self._note()
                failed.finish(exit_code=1)  # Left open, it would take the metrics of a grid's next cell.


def _rollout_rows(folder: RunFolder, most_rows: int) -> list[list[Any]]:
    """Whole groups, in the order of the steps. W&B would drop a longer table's last steps."""
    ranked = RankedRollouts(folder.path / "grpo")
    kept: dict[GroupPlace, StoredGroup] = {}
    for place, group in ranked:
        if (most_rows := most_rows - len(group["rollouts"])) < 0:
            log.warning("W&B's table has room for %d of the %d stored groups", len(kept), len(ranked.places))
            break
        kept[place] = group
    return [
        [
            *(group["step"], group["problem_id"], group["question"], group["gold"]),
            *(each["text"], each["answer"], each["outcome"], each["reward"], each["advantage"]),
        ]
        for _, group in sorted(kept.items())
        for each in group["rollouts"]
    ]


def _headlines(summary: Summary, succeeded: bool) -> dict[str, Any]:
    """Flat numbers for the run table. `final` is the last model, which gives all methods one column."""
    models = {
        model: {**result, "styles": summary.get("styles", {}).get(model, {}).get("shares", {})}
        for model, result in summary["eval"].items()
    }
    shifts = {pair: shift for pair, shift in summary.get("style_shifts", {}).items() if shift}
    headlines = {name: each for name, each in summary.items() if name not in DETAILS} | {
        "eval": models,
        "final": [*models.values()][-1] if models and succeeded else {},
        "style_shifts": {pair: {"js_distance": each["js_distance"]} for pair, each in shifts.items()},
    }
    return {key: value for key, value in flatten(headlines, "/").items() if isinstance(value, int | float)}
