"""What a command will reuse, redo and refuse. All of it is settled before any weights load."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from manymodes.config.schema import DataConfig, Recipe, StageName
from manymodes.data import load_splits
from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.errors import InputError
from manymodes.evaluation.breakdown import check_columns
from manymodes.pipeline.cards import Card
from manymodes.pipeline.footprint import Footprint
from manymodes.pipeline.siblings import Siblings
from manymodes.pipeline.stages import stages_for, with_stored_stages
from manymodes.records import Splits
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import STAGE_FILE, Inputs, StoredStage

log = logging.getLogger(__name__)


class Plan:
    def __init__(
        self,
        recipe: Recipe,
        only: StageName | None = None,
        load_splits: Callable[[DataConfig], Splits] = load_splits,
        siblings: Siblings | None = None,
        parent: "Plan | None" = None,
    ) -> None:
        """With `only`, that command alone may work. What one of the `siblings` has finished is copied.

        With `parent`, that run's models, or else the recipe's own adapter, are scored on the test problems.
        """
        self.folder, self.parent, self.siblings = RunFolder(recipe.output), parent, siblings or Siblings()
        if "scores_of" in self.folder.header and not parent:
            raise InputError(f"{recipe.output} only holds scores; give the folder of the run that was scored")
        self.commands = {only} if only else {"run", *recipe.stages, *(["collect"] if recipe.collects else [])}
        self.recipe = recipe = (
            recipe if parent else with_stored_stages(self.folder.continued(recipe), self.folder)
        )
        if only and only not in recipe.stages and not (only == "collect" and recipe.collects):
            raise InputError(f"{only} is not among this recipe's stages: {', '.join(recipe.stages)}")
        if recipe.needs_training_problems and not recipe.data.train:
            raise InputError("data.train must be set, unless stages is only eval")
        dates = [{"date": each.header["date"]} for each in self.siblings if "date" in each.header]
        header = (dates[0] if dates else {}) | (parent or self).folder.header
        self.context = Context(recipe, load_splits(recipe.data), self.folder, header)
        check_columns(recipe.eval.by, self.context.splits.test)

        lender = parent if parent and parent.recipe.adapter == recipe.adapter else None
        self.stages = [stage for stage in stages_for(recipe) if stage.uses_test_set or not lender]
        self.inherited = lender.apart_from_test_set() if lender else {}
        self.context.finished = dict(self.inherited)
        self.work: dict[str, Stage[Any]] = {}
        self.outdated: dict[str, str] = {}
        """Why the work in a stage's folder cannot be used."""
        self.lines = {stage.name: line for stage in self.stages if (line := self._decide(stage))}
        self._check_needs()
        self.fit()

    def fit(self, card: Card | None = None) -> None:
        """Chooses the sampler and the open memory settings, for this machine unless a card is given."""
        trains = any(stage.trains for stage in self.work.values())
        self.footprint = Footprint(self.recipe, self.context.samplers, trains, list(self.work), card)
        self.context.recipe = self.context.samplers.recipe = self.footprint.fitted()

    def apart_from_test_set(self) -> dict[str, StoredStage]:
        names = {stage.name for stage in self.stages if not stage.uses_test_set}
        return {name: stored for name, stored in self.context.finished.items() if name in names}

    def may_run(self, stage: Stage[Any]) -> bool:
        return not self.commands.isdisjoint(stage.commands)

    def is_ready(self, stage: Stage[Any]) -> bool:
        return self.context.finished.keys() >= set(stage.needs)

    def holds_other_work(self, stage: Stage[Any], found: StoredStage | None) -> bool:
        """Whether the stage's folder must be set aside, given what `find` gave."""
        path = self.folder.path / stage.name
        return path.exists() and not (found and found.path == path)

    def is_finished(self, stage: Stage[Any], stored: StoredStage) -> bool:
        """What a guard stopped can be evaluated and exported, and its own command goes on with it."""
        return stored.result is not None and not ("stopped" in stored.result and self.may_run(stage))

    def find(self, stage: Stage[Any], claimed: bool = False) -> StoredStage | None:
        """Whole work with the stage's present inputs: finished if there is any, or else begun.

        Once it is `claimed`, no sibling is doing it, so what one of them has begun can be taken over.
        """
        if not self.is_ready(stage):
            return None
        inputs = stage.inputs(self.context)
        with self.siblings.still():
            return self._find(stage, inputs, claimed)

    def _find(self, stage: Stage[Any], inputs: Inputs, claimed: bool) -> StoredStage | None:
        known = [self.folder.stage(stage.name, self.recipe), *self.folder.superseded(stage.name, self.recipe)]
        for sibling in self.siblings if self.may_run(stage) else ():
            stored = sibling.stage(stage.name, self.recipe)
            if stored and (self.is_finished(stage, stored) or (claimed and stored.result is None)):
                known.append(stored)
        for stored in sorted(filter(None, known), key=lambda each: each.result is None):
            kept = {} if self.may_run(stage) else {key: stored.inputs.get(key) for key in stage.incidental}
            if not stored.changes(inputs | kept) and not stored.damage:
                return replace(stored, inputs=inputs | kept)
        return None

    def _decide(self, stage: Stage[Any]) -> str:
        """Files the stage as finished or as work, and gives its line."""
        stored, path = self.find(stage), self.folder.path / stage.name
        if self.holds_other_work(stage, stored):
            self.outdated[stage.name] = self._why_outdated(stage)
        if stored and self.is_finished(stage, stored):
            self.context.finished[stage.name] = stored
            return "reused" if stored.path == path else f"reused from {stored.path}"
        reason = self.outdated.get(stage.name)
        if self.may_run(stage) and not self._lacking(stage):
            self.work[stage.name] = stage
            state = "resumed" if stored else f"redone, because {reason}" if reason else "new"
            return f"{state}: {stage.check(self.context)}".removesuffix(": ")
        return f"set aside, because {reason}" if reason else "not finished" if stage.commands else ""

    def _why_outdated(self, stage: Stage[Any]) -> str:
        if not (own := self.folder.stage(stage.name, self.recipe)):
            folder = self.folder.path / stage.name
            raise InputError(f"{folder} has no {STAGE_FILE}, so it is not this run's work; move it away")
        for name in stage.needs:
            if name not in self.context.finished:
                return self.outdated.get(name, f"{name} comes first")
        if changes := own.changes(stage.inputs(self.context)):
            return f"{', '.join(changes)} changed"
        if any(each.trains and stage.name in (each.name, *each.needs) for each in self.stages):
            own.require_whole()  # Doing it again would repeat training.
        return own.damage or "it was finished elsewhere"

    def _lacking(self, stage: Stage[Any]) -> str | None:
        """The first stage beneath this one that is not finished, and that this command will not finish."""
        for name in stage.needs:
            if name not in self.context.finished and name not in self.work:
                beneath = (self._lacking(each) for each in self.stages if each.name == name)
                return next(beneath, None) or name
        return None

    def _check_needs(self) -> None:
        wanted = [stage for stage in self.stages if self.may_run(stage) and not stage.optional]
        for stage in wanted:
            if not (lacking := self._lacking(stage)):
                continue
            builds_on = f"{min(self.commands.intersection(stage.commands))} builds on {lacking}"
            if lacking in self.outdated:
                raise InputError(
                    f"{builds_on}, which is outdated because {self.outdated[lacking]}. "
                    f"Give the run's folder in place of the recipe, or run {lacking} again"
                )
            if all(map(self._lacking, wanted)):
                raise InputError(f"{builds_on}, which is not finished; run it first")
            log.warning("%s is left out, because %s is not finished", stage.name, lacking)
