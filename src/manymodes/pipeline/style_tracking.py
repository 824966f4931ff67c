"""A run's styles: followed while GRPO trains, and labelled for every model at the end."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import torch

from manymodes.errors import InputError, ManymodesError
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.stages import Result, Stages
from manymodes.processes import is_main, on_main
from manymodes.records import Labels, Trajectory
from manymodes.storage import file_digest
from manymodes.stored_steps import STEPS_FILE
from manymodes.styles.shift import shift
from manymodes.styles.stage import label_drift, label_model, stored_answers, style_metrics
from manymodes.trajectories import TRAJECTORIES_FILE, validation_files

CHUNK = 2048
LEFT_OUT = "Styles are left out until a later command can add them: %s"

log = logging.getLogger(__name__)


class StyleTracking:
    def __init__(self, plan: Plan, stages: Stages) -> None:
        self._plan, self._stages, self._folder = plan, stages, plan.folder.path
        self._failed = False

    def metrics(self, validated: Sequence[Trajectory]) -> dict[str, float]:
        """Always by the fast classifier, because a judge would hold training up."""
        classifier = self._plan.classifier
        return style_metrics(validated, classifier.fast) if classifier and is_main() and self._loads else {}

    def describe(self, summary: dict[str, Any]) -> dict[str, Any]:
        """The entries that styles add to the summary."""
        if not self._plan.classifier:
            return {}
        classify = self._classify
        answers = {model: self._folder / "eval" / model / TRAJECTORIES_FILE for model in summary["eval"]}
        profiles = {
            model: result
            for model, file in answers.items()
            if (result := self._label(model, [file], partial(label_model, file, classify)))
        }
        labelled = {
            model: stored_answers(answers[model], self._folder / "styles" / model / STEPS_FILE)
            for model in profiles
        }
        shifts = {f"{b}_vs_{a}": shift(labelled[a], labelled[b]) for a, b in combinations(labelled, 2)}
        files = validation_files(self._folder / "grpo") if "grpo" in summary else {}
        drift = files and self._label("drift", list(files.values()), partial(label_drift, files, classify))
        self._plan.classifier.unload()
        if unreadable := sum(each["unreadable_steps"] for each in profiles.values()):
            log.warning(
                "%d of the judge's verdicts were unreadable; it may need more styles.judge.max_new_tokens",
                unreadable,
            )
        return {"styles": profiles, "style_shifts": shifts, "style_drift": drift or None}

    def _label(self, name: str, files: Sequence[Path], work: Callable[[Path], Result]) -> Result | None:
        assert self._plan.classifier
        place = f"styles/{name}"
        given = self._plan.classifier.identity | {"answers": {each.name: file_digest(each) for each in files}}
        finished = self._stages.finished(place, given)
        if finished or not self._stages.may_run("eval"):
            return finished
        if not (self._plan.recipe.styles.judge or on_main(lambda: self._loads)) or self._failed:
            return None
        try:
            return self._stages.run("eval", given, work, place)
        except ManymodesError as error:  # The models are trained and evaluated all the same.
            log.warning(LEFT_OUT, error)
            self._failed = True
            return None

    def _classify(self, steps: Sequence[str]) -> list[Labels | None]:
        """On the main process, in chunks so that the others do not time out waiting."""

        def attempt(start: int) -> Sequence[Labels | None] | str:
            assert self._plan.classifier
            try:
                return self._plan.classifier(steps[start : start + CHUNK])
            except (ManymodesError, torch.OutOfMemoryError) as error:
                return str(error)

        labels: list[Labels | None] = []
        for start in range(0, len(steps), CHUNK):
            if isinstance(found := on_main(partial(attempt, start)), str):
                raise ManymodesError(found)
            labels += found
        return labels

    @cached_property
    def _loads(self) -> bool:
        """A machine without the hub can train a local model, and must not be stopped by the encoder."""
        assert self._plan.classifier
        try:
            return self._plan.classifier.fast.model is not None
        except InputError as error:
            log.warning(LEFT_OUT, error)
            return False
