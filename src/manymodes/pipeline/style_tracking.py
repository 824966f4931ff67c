"""A run's styles: followed while GRPO trains, and labelled for every model at the end."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

from manymodes.errors import InputError
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.stages import Result, Stages
from manymodes.processes import is_main, on_main
from manymodes.records import Trajectory
from manymodes.storage import file_digest
from manymodes.styles.shift import shift
from manymodes.styles.stage import label_drift, label_model, stored_answers, style_metrics
from manymodes.styles.stored import STEPS_FILE
from manymodes.trajectories import TRAJECTORIES_FILE, validation_files

log = logging.getLogger(__name__)


class StyleTracking:
    def __init__(self, plan: Plan, stages: Stages) -> None:
        self._plan, self._stages, self._folder = plan, stages, plan.folder.path

    def metrics(self, validated: Sequence[Trajectory]) -> dict[str, float]:
        """Always by the fast classifier, because a judge would hold training up."""
        classifier = self._plan.classifier
        return style_metrics(validated, classifier.fast) if classifier and is_main() and self._loads else {}

    def describe(self, summary: dict[str, Any]) -> dict[str, Any]:
        """The entries that styles add to the summary."""
        if not (classify := self._plan.classifier):
            return {}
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
        classify.unload()
        return {"styles": profiles, "style_shifts": shifts, "style_drift": drift["points"] if drift else []}

    def _label(self, name: str, files: Sequence[Path], work: Callable[[Path], Result]) -> Result | None:
        assert self._plan.classifier
        place = f"styles/{name}"
        given = self._plan.classifier.identity | {"answers": {each.name: file_digest(each) for each in files}}
        finished = self._stages.finished(place, given)
        if finished or not self._stages.may_run("eval"):
            return finished
        if not (self._plan.recipe.styles.judge or on_main(lambda: self._loads)):
            return None
        return self._stages.run("eval", given, lambda folder: on_main(lambda: work(folder)), place)

    @cached_property
    def _loads(self) -> bool:
        """A machine without the hub can train a local model, and must not be stopped by the encoder."""
        assert self._plan.classifier
        try:
            return self._plan.classifier.fast.model is not None
        except InputError as error:
            log.warning("Styles are left out until a later command can add them: %s", error)
            return False
