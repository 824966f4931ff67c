"""Run folders as reports show them: by a short name, and with every answer graded by today's grader."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from manymodes.config.loading import RUN_FILE
from manymodes.config.settings import deciding_settings
from manymodes.errors import InputError
from manymodes.evaluation.results import answers_and_result, regraded_replies, side_by_side
from manymodes.records import as_tested
from manymodes.rewards import grader_version
from manymodes.store.answers import read_trajectories
from manymodes.store.jsonl import read_json
from manymodes.store.rollouts import RankedRollouts
from manymodes.store.run_folder import SUMMARY_FILE, RunFolder
from manymodes.store.stage_folder import STAGE_FILE
from manymodes.store.summary import model_label, pair_name
from manymodes.styles.shift import Answer, profile, shift, stored_drift, styled_answers

FEW_RUNS = 4
"""Up to this many, a report names each run in its sentences and shows each run's every model."""


class ReportedRun(RunFolder):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path)
        self.name, self.models = name, list(self.summary["eval"])
        self.answers = {model: read_trajectories(self.answers_file(model)) for model in self.models}
        files = (path / "eval" / model / STAGE_FILE for model in self.models)
        self.eval_records = [read_json(file) for file in files if file.is_file()]
        if any(record.get("grader") != grader_version() for record in self.eval_records):
            self._regrade()
        self._update_shifts()

    @cached_property
    def questions(self) -> dict[str, Any]:
        """What must be equal for two runs to be compared, by problem id."""
        return as_tested(self.problems)

    @cached_property
    def rollouts(self) -> RankedRollouts:
        return RankedRollouts(self.path / "grpo")

    def label(self, model: str) -> str:
        return model_label(self.summary, model)

    def settings(self, model: str) -> dict[str, Any]:
        return deciding_settings(self.recipe, self.label(model).split("+"))

    def breakdown(self, model: str) -> dict[str, Any]:
        return self.summary.get("breakdowns", {}).get(model, {"by": {}, "measures": {}})

    def _regrade(self) -> None:
        for model in self.models:
            replies = regraded_replies(self.answers_file(model).parent, self.problems, self.recipe)
            self.answers[model], self.summary["eval"][model] = answers_and_result(
                replies, self.problems, self.recipe, self.path
            )
        for model, styles in self.summary.get("styles", {}).items():
            styles |= profile(list(self._styled(model).values()))
        self.summary |= side_by_side(self.answers, self.problems, self.recipe.eval.by)

    def _update_shifts(self) -> None:
        """Earlier releases did not store the mixes that a shift compared, or drew them from other answers."""
        for before, after in pairwise(self.summary.get("styles", {})):
            shifts, pair = self.summary["style_shifts"], pair_name(before, after)
            if shifts[pair] and "before" not in shifts[pair]:
                shifts[pair] = shift(self._styled(before), self._styled(after))
        stored = self.summary.get("style_drift")
        if stored and stored["shift"] and "before" not in stored["shift"]:
            self.summary["style_drift"] = stored_drift(self.path / "grpo", self.path / "styles/drift")

    def _styled(self, model: str) -> dict[str, Answer]:
        return styled_answers(self.answers[model], self.steps_file(model))


def open_runs(paths: Sequence[Path]) -> list[ReportedRun]:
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
    return [ReportedRun(path, path.relative_to(common).as_posix()) for path in found]


def shown_models(runs: Sequence[ReportedRun]) -> list[tuple[str, ReportedRun, str]]:
    """Every model of a single run, or the last model of each, after its heading."""
    if len(runs) == 1:
        return [(runs[0].label(model), runs[0], model) for model in runs[0].models]
    return [(run.name, run, run.models[-1]) for run in runs]


def charted_models(runs: Sequence[ReportedRun]) -> list[tuple[str, ReportedRun, str]]:
    """Charts have room for every model of a few runs."""
    if not 1 < len(runs) <= FEW_RUNS:
        return shown_models(runs)
    return [(f"{run.name}: {run.label(model)}", run, model) for run in runs for model in run.models]


def _evaluated_runs(folder: Path) -> Iterator[Path]:
    if not (folder / RUN_FILE).is_file():
        for inner in sorted(folder.glob("[!.]*/")):
            if not inner.is_symlink():
                yield from _evaluated_runs(inner)
    elif (folder / SUMMARY_FILE).is_file() and read_json(folder / SUMMARY_FILE)["eval"]:
        yield folder
