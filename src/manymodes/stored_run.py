"""Run folders, opened for reading only."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from manymodes.config.formats import for_format
from manymodes.config.loading import load_recipe
from manymodes.config.settings import deciding_settings
from manymodes.errors import InputError
from manymodes.jsonl import read_jsonl
from manymodes.records import Step, Trajectory
from manymodes.results_table import model_label
from manymodes.run_folder import PROBLEMS_FILE, RECIPE_FILE, SUMMARY_FILE, RunFolder
from manymodes.storage import read_json
from manymodes.stored_steps import STEPS_FILE, read_steps
from manymodes.trajectories import METRICS_FILE, TRAINING_STAGES, TRAJECTORIES_FILE, read_trajectories


class StoredRun:
    def __init__(self, path: Path, name: str) -> None:
        if not (path / SUMMARY_FILE).is_file():
            raise InputError(f"{path}: not a run folder with results")
        self.path, self.name, folder = path, name, RunFolder(path)
        self.summary: dict[str, Any] = read_json(path / SUMMARY_FILE)
        self.recipe = for_format(load_recipe(path / RECIPE_FILE), folder.format)
        self.models = list(self.summary["eval"])

    def label(self, model: str) -> str:
        return model_label(self.summary, model)

    def settings(self, model: str) -> dict[str, Any]:
        return deciding_settings(self.recipe, self.label(model).split("+"))

    def trajectories(self, model: str) -> list[Trajectory]:
        return read_trajectories(self.path / "eval" / model / TRAJECTORIES_FILE)

    def steps(self, model: str) -> dict[str, list[Step]]:
        labelled = model in self.summary.get("styles", {})
        return read_steps(self.path / "styles" / model / STEPS_FILE) if labelled else {}

    @cached_property
    def problems(self) -> dict[str, dict[str, Any]]:
        """The test problems by id. Runs of early releases have none."""
        file = self.path / PROBLEMS_FILE
        return {row["id"]: row for _, row in read_jsonl(file)} if file.exists() else {}

    @cached_property
    def metrics(self) -> dict[str, list[dict[str, float]]]:
        """The steps of each finished training stage."""
        stages = (stage for stage in TRAINING_STAGES if stage in self.summary)
        return {stage: [row for _, row in read_jsonl(self.path / stage / METRICS_FILE)] for stage in stages}


def open_runs(paths: Sequence[Path]) -> list[StoredRun]:
    """A folder that is not a run stands for the evaluated runs beneath it. Names are as short as can be."""
    if not paths:
        raise InputError("give at least one run folder")
    found: dict[Path, None] = {}
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path}: no such run folder")
        runs = list(_evaluated_runs(path.resolve()))
        if not runs:
            raise InputError(f"{path}: no run here has been evaluated; run `manymodes run` or `eval` first")
        found |= dict.fromkeys(runs)
    common = os.path.commonpath([path.parent for path in found])
    return [StoredRun(path, path.relative_to(common).as_posix()) for path in found]


def _evaluated_runs(folder: Path) -> Iterator[Path]:
    if not (folder / "run.json").is_file():
        for inner in sorted(folder.glob("[!.]*/")):
            if not inner.is_symlink():
                yield from _evaluated_runs(inner)
    elif (folder / SUMMARY_FILE).is_file() and read_json(folder / SUMMARY_FILE)["eval"]:
        yield folder
