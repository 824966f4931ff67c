"""What a command will reuse, redo and refuse. All of it is settled before any weights load."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from manymodes.config.conflicts import conflicts
from manymodes.config.loading import load_recipe
from manymodes.config.schema import STAGES, Recipe, StageName
from manymodes.data import load_splits
from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.errors import InputError
from manymodes.evaluation.breakdown import check_columns
from manymodes.pipeline.footprint import Footprint
from manymodes.pipeline.stages import stages_for
from manymodes.records import Splits
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import STAGE_FILE, StoredStage

log = logging.getLogger(__name__)


class Found(NamedTuple):
    stored: StoredStage | None
    """Work with the stage's present inputs, finished or not."""
    reason: str = ""
    """Why the work in its folder, if any, is not that."""


class Plan:
    def __init__(
        self,
        recipe: Recipe,
        only: StageName | None = None,
        splits: Splits | None = None,
        siblings: Sequence[RunFolder] = (),
        trained: "Plan | None" = None,
    ) -> None:
        """With `only`, that command alone may work. What one of the `siblings` has finished is copied.

        With `trained`, that run's models are scored on these splits' test problems.
        """
        self.folder, self.trained, self._siblings = RunFolder(recipe.output), trained, siblings
        if "scores_of" in self.folder.header and not trained:
            raise InputError(f"{recipe.output} only holds scores; give the folder of the run that was scored")
        self.commands = {only} if only else {"run", *recipe.stages, *(["collect"] if recipe.collects else [])}
        self.recipe = recipe = recipe if trained else _with_stored_stages(recipe, self.folder)
        if only and only not in recipe.stages and not (only == "collect" and recipe.collects):
            raise InputError(f"{only} is not among this recipe's stages: {', '.join(recipe.stages)}")
        if (recipe.adapters or recipe.collects) and not recipe.data.train:
            raise InputError("data.train must be set, unless stages is only eval")
        commits = (trained or self).folder.header.get("commits", {})
        self.context = Context(recipe, splits or load_splits(recipe.data), commits)
        check_columns(recipe.eval.by, self.context.splits.test)
        self.stages = [stage for stage in stages_for(recipe) if stage.uses_test_set or not trained]
        self.inherited = {
            stage.name: trained.context.finished[stage.name]
            for stage in (trained.stages if trained else ())
            if trained and not stage.uses_test_set and stage.name in trained.context.finished
        }
        self.context.finished = dict(self.inherited)
        self.work: list[Stage[Any]] = []
        self.lines: dict[str, str] = {}
        self._reasons: dict[str, str] = {}
        self._decide()
        self.footprint = Footprint(recipe, self.context.samplers, any(stage.trains for stage in self.work))
        self.context.recipe = self.context.samplers.recipe = self.footprint.fitted()

    def may_run(self, stage: Stage[Any]) -> bool:
        return not self.commands.isdisjoint(stage.commands)

    def is_finished(self, stage: Stage[Any], stored: StoredStage | None) -> bool:
        """What a guard stopped can be evaluated and exported, and its own command goes on with it."""
        if not stored or stored.result is None:
            return False
        return not ("stopped" in stored.result and self.may_run(stage))

    def find(self, stage: Stage[Any]) -> Found:
        own = self.folder.stage(stage.name, self.recipe)
        if not own and (folder := self.folder.path / stage.name).exists():
            raise InputError(f"{folder} has no {STAGE_FILE}, so it is not this run's work; move it away")
        if unfinished := [name for name in stage.needs if name not in self.context.finished]:
            cause = self._reasons.get(unfinished[0]) or f"{unfinished[0]} comes first"
            return Found(None, cause if own else "")
        inputs = stage.inputs(self.context)
        changes = own.changes(inputs) if own else []
        if (
            own
            and not changes
            and any(each.trains and stage.name in (each.name, *each.needs) for each in self.stages)
        ):
            own.require_whole()  # Doing it again would repeat training.
        shared = (each.stage(stage.name, self.recipe) for each in self._siblings if self.may_run(stage))
        known = [
            own,
            *self.folder.superseded(stage.name, self.recipe),
            *(s for s in shared if self.is_finished(stage, s)),
        ]
        usable = (
            each
            for each in sorted(filter(None, known), key=lambda each: each.result is None)
            if not each.changes(inputs) and not each.damage
        )
        reason = f"{', '.join(changes)} changed" if changes else (own and own.damage) or ""
        return Found(next((replace(each, inputs=inputs) for each in usable), None), reason)

    def _decide(self) -> None:
        obstacles: dict[str, str] = {}
        """For each stage that this command will not finish, the first such stage that it builds on."""
        reasons, blocked = self._reasons, []
        for stage in self.stages:
            stored, reason = self.find(stage)
            reasons[stage.name] = reason
            working = {each.name for each in self.work}
            missing = [name for name in stage.needs if name not in {*self.context.finished, *working}]
            if stored and self.is_finished(stage, stored):
                self.context.finished[stage.name] = stored
                in_place = stored.path == self.folder.path / stage.name
                self.lines[stage.name] = "reused" if in_place else f"reused from {stored.path}"
            elif self.may_run(stage) and not missing:
                self.work.append(stage)
                state = "resumed" if stored else f"redone, because {reason}" if reason else "new"
                self.lines[stage.name] = ": ".join(filter(None, [state, stage.check(self.context)]))
            else:
                obstacles[stage.name] = obstacles.get(missing[0], missing[0]) if missing else stage.name
                blocked += [stage] if self.may_run(stage) and not stage.optional else []
                if stage.commands or reason:
                    self.lines[stage.name] = f"set aside, because {reason}" if reason else "not finished"
        for stage in blocked:
            obstacle = obstacles[stage.name]
            builds_on = f"{stage.commands[0]} builds on {obstacle}"
            if reasons.get(obstacle):
                raise InputError(
                    f"{builds_on}, which is outdated because {reasons[obstacle]}. "
                    f"Give the run's folder in place of the recipe, or run {obstacle} again"
                )
            if not any(self.may_run(each) and each.name not in obstacles for each in self.stages):
                raise InputError(f"{builds_on}, which is not finished; run it first")
            log.warning("%s is left out, because %s is not finished", stage.name, obstacle)


def _with_stored_stages(recipe: Recipe, folder: RunFolder) -> Recipe:
    """Leaving a stage out keeps it from working, and does not take it from a run that has it."""
    if not folder.summary:
        return recipe
    stages = {*recipe.stages, *load_recipe(folder.path).stages}
    for left_out, other, advice in (
        ("sft", "grpo", "choose another output for GRPO alone"),
        ("grpo", "export", "set export.model=sft for the SFT model"),
    ):
        if left_out not in recipe.stages and other in recipe.stages and recipe.export.model != "sft":
            if left_out in folder.summary:
                raise InputError(
                    f"{folder.path} has finished {left_out}, which this {other} would leave out. "
                    f"Add {left_out} to stages, which reuses it, or {advice}"
                )
            stages.discard(left_out)
    whole = recipe.model_copy(update={"stages": tuple(name for name in STAGES if name in stages)})
    for conflict in conflicts(whole):
        raise InputError(f"{folder.path} holds another kind of run ({conflict}); choose another output")
    return whole
