"""Collect in several strategies, and drop the solutions that are not of the type that was asked for."""

import logging
from collections.abc import Sequence
from pathlib import Path

from manymodes.collect.stage import Collect
from manymodes.config.schema import Recipe
from manymodes.engine.context import Context
from manymodes.records import Problem, Trajectory
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import file_digest
from manymodes.store.answers import TRAJECTORIES_FILE, read_trajectories
from manymodes.store.stage_folder import Inputs
from manymodes.store.summary import CollectResult
from manymodes.strategies import Task
from manymodes.styles.labeller import Labeller
from manymodes.typedthinker.experience import describe_experience
from manymodes.typedthinker.prompts import check_typed_prompts, prompt_inputs, written_tasks
from manymodes.typedthinker.type_prediction import (
    UNREADABLE,
    to_check,
    types_by_classifier,
    types_by_model,
    with_verdicts,
)

log = logging.getLogger(__name__)


class TypedCollect(Collect):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self._classifier = Labeller(recipe.styles).classifier if recipe.typed.check == "classifier" else None

    def check(self, context: Context) -> str:
        return f"{super().check(context)}, as {', '.join(each.name for each in self.strategies)}"

    def inputs(self, context: Context) -> Inputs:
        # Like a better grader, a better shipped classifier is no reason to train again.
        own_file = self._classifier and context.recipe.styles.classifier
        checking = {
            "typed.check": context.recipe.typed.check,
            "classifier": file_digest(Path(own_file)) if own_file else None,
        }
        return super().inputs(context) | (prompt_inputs(context.recipe) | checking if self.is_sampled else {})

    def run(self, context: Context, folder: Path) -> CollectResult:
        result = super().run(context, folder)
        trajectories = read_trajectories(folder / TRAJECTORIES_FILE)
        result.update(describe_experience(trajectories, trajectories[len(context.ready_made) :]))
        for name, counts in result["strategies"].items():
            log.info(
                "  {}: kept {kept} of {samples}; removed {cut off} cut off, {unparsed} unparsed, "
                "{wrong} wrong, {other type} of another type and {unreadable} unreadable".format(
                    name, **counts
                )
            )
        return result

    def tasks(self, context: Context, problems: Sequence[Problem]) -> list[Task]:
        """Strategy by strategy, so that a batch shares its worked examples as a prefix."""
        choices = [(problem, each.name) for each in self.strategies for problem in problems]
        return written_tasks(context.recipe, choices, context.recipe.typed.shots)

    def check_prompts(self, context: Context) -> None:
        check_typed_prompts(context, self.author, context.collected)

    def sample(self, context: Context, folder: Path) -> list[Trajectory]:
        sampled = super().sample(context, folder)
        if context.recipe.typed.check == "none" or not (solutions := to_check(sampled)):
            return sampled
        if classifier := self._classifier:
            verdicts = on_main(lambda: types_by_classifier(solutions, classifier))
        else:
            solver = context.samplers.solver(self.author)
            verdicts = types_by_model(solutions, solver, context.recipe.max_new_tokens, folder)
        if (unreadable := verdicts.count(UNREADABLE)) > len(verdicts) / 2:
            log.warning(
                f"collect: {unreadable} of {len(verdicts)} reverse checks were unreadable, which drops those "
                "solutions. typed.check=classifier does not depend on the model"
            )
        return with_verdicts(sampled, dict(zip(solutions, verdicts, strict=True)))
