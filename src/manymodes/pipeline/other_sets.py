"""Scores a run's models on another test set, in a folder of its own within the run's. It never trains."""

import re
from contextlib import nullcontext
from pathlib import Path

from manymodes.config.schema import DataConfig, Recipe, StageName, WandbConfig
from manymodes.config.settings import section_inputs
from manymodes.data import load_other_test, load_splits
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.results import model_digests, other_sets
from manymodes.pipeline.runner import execute
from manymodes.records import Splits
from manymodes.runtime.distributed import is_main
from manymodes.runtime.files import digest, write_json
from manymodes.store.run_folder import OTHER_SETS, SUMMARY_FILE, RunFolder
from manymodes.store.summary import TRAINING_STAGES, Summary
from manymodes.strategies import posed


def plan_for(recipe: Recipe, only: StageName | None) -> Plan:
    """Where a run is given another `data.test`, the plan is to score that."""
    folder = RunFolder(recipe.output)
    recipe = folder.continued(recipe)
    stored = folder.recipe if folder.summary else recipe
    scoring = only == "eval" or (only is None and any(name in folder.summary for name in TRAINING_STAGES))
    if not scoring or not _is_other_set(recipe.data, stored.data, folder):
        return Plan(recipe, only)

    stages = tuple(dict.fromkeys([*recipe.stages, "eval"]))
    trained = Plan(
        recipe.model_copy(update={"data": stored.data, "eval": stored.eval, "stages": stages}), "eval"
    )
    test = load_other_test(recipe.data, stored.data, trained.context.splits)
    votes = f"-{recipe.eval.samples}-votes" if recipe.eval.samples > 1 else ""
    mark = digest([trained.context.digest(test), section_inputs(recipe, "eval")])[:6]
    name = re.sub(r"[^\w+-]", "-", Path(recipe.data.test_name).stem)[:60]
    own = {
        "output": str(folder.path / OTHER_SETS / f"{name}{votes}-{mark}"),
        "data": recipe.data,
        # Columns of the run's own test set need not be in this one.
        "eval": recipe.eval.model_copy(update={"by": ()} if recipe.eval.by == stored.eval.by else {}),
        "wandb": WandbConfig(),
    }
    return Plan(
        trained.recipe.model_copy(update=own), "eval", lambda _: Splits([], [], test), trained=trained
    )


def _is_other_set(data: DataConfig, stored: DataConfig, folder: RunFolder) -> bool:
    if data.test in (None, stored.test) or data.train != stored.train:
        return False
    if not stored.test:
        return True
    # The run's own test file may have moved.
    test = load_splits(data.model_copy(update={"train": None})).test
    return [(p.id, posed(p), p.answer) for p in test] != [(p.id, posed(p), p.answer) for p in folder.problems]


def score(plan: Plan, trained: Plan) -> Summary:
    with trained.folder.writing() if is_main() else nullcontext():
        plan.folder.header["scores_of"] = model_digests(trained)
        summary = execute(plan)
        if is_main():
            own = RunFolder(trained.folder.path)
            write_json(own.path / SUMMARY_FILE, own.summary | other_sets(trained))
    return summary
