"""Scores a run's models on another test set, in a folder of its own within the run's. It never trains."""

import re
from contextlib import nullcontext
from pathlib import Path

from manymodes.config.schema import DataConfig, Recipe, StageName, WandbConfig
from manymodes.config.settings import section_inputs
from manymodes.data import load_other_test, load_splits
from manymodes.errors import InputError
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.results import model_digests, other_sets
from manymodes.pipeline.runner import execute
from manymodes.records import Splits, as_tested
from manymodes.runtime.distributed import is_main
from manymodes.runtime.files import digest, write_json
from manymodes.store.run_folder import OTHER_SETS, SUMMARY_FILE, RunFolder
from manymodes.store.summary import TRAINING_STAGES, Summary


def plan_for(recipe: Recipe, only: StageName | None) -> Plan:
    """Where a run is given another `data.test`, the plan is to score that."""
    folder = RunFolder(recipe.output)
    recipe = folder.continued(recipe)
    has_trained = any(map(folder.has, TRAINING_STAGES))
    if not (folder.has_run and (has_trained or only == "eval") and _is_other_set(recipe.data, folder)):
        return Plan(recipe, only)
    if only not in (None, "eval"):
        raise InputError(
            f"{folder.path} has trained, so another data.test is only for scoring: use `manymodes eval`, "
            "or choose another output to train again"
        )

    stored = folder.recipe
    stages = tuple(dict.fromkeys([*recipe.stages, "eval"]))
    parent = Plan(
        recipe.model_copy(update={"data": stored.data, "eval": stored.eval, "stages": stages}), "eval"
    )
    for stage in parent.stages:
        if stage.trains and stage.name in parent.outdated:
            raise InputError(
                f"{folder.path}: {stage.name} was trained otherwise ({parent.outdated[stage.name]}). "
                "Give the run's folder in place of the recipe"
            )
    test = load_other_test(recipe.data, stored.data, parent.context.splits)
    votes = f"-{recipe.eval.samples}-votes" if recipe.eval.samples > 1 else ""
    decoding = section_inputs(recipe, "eval") | (section_inputs(recipe, "typed") if recipe.is_typed else {})
    mark = digest([parent.context.digest(test), parent.context.sampling_inputs(), decoding])[:6]
    name = re.sub(r"[^\w+-]", "-", Path(recipe.data.test_name).stem)[:60]
    own = {
        "output": str(folder.path / OTHER_SETS / f"{name}{votes}-{mark}"),
        "data": recipe.data,
        # Columns of the run's own test set need not be in this one.
        "eval": recipe.eval.model_copy(update={"by": ()} if recipe.eval.by == stored.eval.by else {}),
        "wandb": WandbConfig(),
    }
    return Plan(parent.recipe.model_copy(update=own), "eval", lambda _: Splits([], [], test), parent=parent)


def _is_other_set(data: DataConfig, folder: RunFolder) -> bool:
    stored = folder.recipe.data
    ours, theirs = (
        [Path(name).expanduser().resolve() for name in each.train_sources] for each in (data, stored)
    )
    if data.test in (None, stored.test) or ours != theirs:
        return False
    if not stored.test:
        return True
    # The run's own test file may have moved.
    test = load_splits(data.model_copy(update={"train": None})).test
    return as_tested(test) != as_tested(folder.problems)


def score(plan: Plan, parent: Plan) -> Summary:
    with parent.folder.writing() if is_main() else nullcontext():
        plan.folder.header["scores_of"] = model_digests(parent)
        summary = execute(plan)
        if is_main():
            own = RunFolder(parent.folder.path)
            write_json(own.path / SUMMARY_FILE, own.summary | other_sets(parent))
    return summary
