"""The W&B run of a run folder. Its failures are warnings, and text reaches it only on request."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.config.settings import flatten, shareable_settings
from manymodes.jsonl import read_jsonl
from manymodes.processes import is_main
from manymodes.records import Problem, Trajectory
from manymodes.run_folder import STAGE_FILE
from manymodes.storage import digest, read_json, write_json
from manymodes.trajectories import METRICS_FILE, TRAINING_STAGES

PATIENCE_SECONDS, STEPS_BETWEEN_NOTES = 120, 50
COMPLETION_COLUMNS = ["id", "question", "gold", "completion", "answer", "correct"]

log = logging.getLogger(__name__)


class Dashboard:
    """Does nothing until it is started with a recipe that names a project.

    A W&B run holds one line of training. If the folder has held others, which run to continue is known only
    once a stage has work to do, so connecting waits until then.
    """

    def __init__(self) -> None:
        self._recipe: Recipe | None = None
        self._run: Any = None
        self._stages: dict[Path, str] = {}
        """The training stages so far, with the digests of their inputs."""
        self._tables: dict[str, list[list[Any]]] = {}

    def start(self, recipe: Recipe, run_id: str) -> None:
        if recipe.wandb.project is not None and is_main():
            self._recipe, self._id, self._ledger_file = recipe, run_id, Path(recipe.output, "wandb.json")
            with self._never_fatal():
                self._ledger = read_json(self._ledger_file) if self._ledger_file.exists() else []
                if not self._ledger:
                    self._connect()

    def follow(self, stage_folder: Path, at_work: bool = False) -> None:
        """Send those of a stage's stored steps that W&B lacks."""
        if self._recipe:
            with self._never_fatal():
                self._stages[stage_folder] = digest(read_json(stage_folder / STAGE_FILE)["inputs"])
                if at_work or self._run:
                    self._catch_up()

    def log(self, stage: str, row: Mapping[str, Any]) -> None:
        if self._run:
            with self._never_fatal():
                self._send(stage, row)

    def log_completions(
        self, model: str, problems: Sequence[Problem], trajectories: Sequence[Trajectory]
    ) -> None:
        self._tables[f"completions/{model}"] = [
            [problem.id, problem.question, problem.answer, each.text, each.answer, each.correct]
            for problem, each in zip(problems, trajectories, strict=True)
        ]

    def finish(self, summary: dict[str, Any], succeeded: bool) -> None:
        if self._recipe and (self._run or succeeded):
            with self._never_fatal():
                import wandb

                self._catch_up()
                for name, rows in self._tables.items():
                    self._run.log({name: wandb.Table(COMPLETION_COLUMNS, rows)})
                self._run.summary.update(_headlines(summary, succeeded))
                self._run.finish(exit_code=0 if succeeded else 1)

    def _catch_up(self) -> None:
        if not self._run:
            self._connect()
        for folder, inputs in self._stages.items():
            self._own["stages"].setdefault(folder.name, {"inputs": inputs, "sent": -1})
            for _, row in read_jsonl(folder / METRICS_FILE) if (folder / METRICS_FILE).exists() else ():
                self._send(folder.name, row)
        write_json(self._ledger_file, self._ledger)

    def _send(self, stage: str, row: Mapping[str, Any]) -> None:
        known = self._own["stages"][stage]
        if row["step"] > known["sent"]:  # A resumed run takes the steps since its checkpoint again.
            self._run.log({f"{stage}/{name}": value for name, value in row.items()})
            known["sent"] = row["step"]
            if row["step"] % STEPS_BETWEEN_NOTES == 0:
                write_json(self._ledger_file, self._ledger)

    def _connect(self) -> None:
        import wandb

        recipe = self._recipe
        assert recipe
        config, folder = recipe.wandb, Path(recipe.output)
        place: dict[str, Any] = {"project": config.project, "entity": config.entity, "mode": config.mode}
        self._own = self._ledger_entry(place)
        self._run = wandb.init(
            **place,
            id=self._own["id"],
            resume="allow",
            name=config.name or folder.name,
            group=config.group or folder.name,
            job_type="+".join(stage for stage in TRAINING_STAGES if stage in recipe.stages) or "prompt",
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
        for stage in TRAINING_STAGES:
            self._run.define_metric(f"{stage}/*", step_metric=f"{stage}/step")

    def _ledger_entry(self, place: dict[str, Any]) -> dict[str, Any]:
        """That of the W&B run whose training agrees with this one, as far as both go."""
        ours = {(folder.name, inputs) for folder, inputs in self._stages.items()}
        for entry in reversed(self._ledger):
            theirs = {(name, stage["inputs"]) for name, stage in entry["stages"].items()}
            if entry["place"] == place and (theirs <= ours or ours <= theirs):
                return entry
        number = f"-{len(self._ledger) + 1}" if self._ledger else ""
        self._ledger.append({"id": self._id + number, "place": place, "stages": {}})
        return self._ledger[-1]

    @contextmanager
    def _never_fatal(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning(
                "W&B failed. The metrics are in the run folder, and a later command sends them: %s", error
            )
            failed, self._run, self._recipe = self._run, None, None
            with suppress(Exception):
                write_json(self._ledger_file, self._ledger)
                failed.finish(exit_code=1)  # Left open, it would take the metrics of a grid's next cell.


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
    } | {
        stage: summary[stage]
        for stage in ("collect", *TRAINING_STAGES, "types", "export")
        if stage in summary
    }
    return {key: value for key, value in flatten(headlines, "/").items() if isinstance(value, int | float)}
