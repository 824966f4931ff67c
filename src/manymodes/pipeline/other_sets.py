"""Scores another test set, or another adapter, in a folder of its own within a run's. It never trains."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from manymodes.config.schema import DataConfig, Recipe, StageName, WandbConfig
from manymodes.config.settings import section_inputs
from manymodes.data import load_other_test, load_splits
from manymodes.engine.peft_adapter import PeftAdapter
from manymodes.errors import InputError
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.results import model_digests, other_sets
from manymodes.pipeline.runner import execute
from manymodes.pipeline.siblings import Siblings
from manymodes.records import Splits, as_tested
from manymodes.runtime.distributed import is_main
from manymodes.runtime.files import digest, write_json
from manymodes.store.run_folder import OTHER_SETS, SUMMARY_FILE, RunFolder
from manymodes.store.summary import TRAINING_STAGES, Summary


class _ScoredRun(Siblings):
    """It lends the base model's answers to the scoring of another adapter."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def __iter__(self) -> Iterator[RunFolder]:
        yield self._folder


def plan_for(recipe: Recipe, only: StageName | None) -> Plan:
    """Where a run is given another `data.test`, or `eval` another adapter, the plan is to score that."""
    folder = RunFolder(recipe.output)
    recipe = folder.continued(recipe)
    has_trained = any(map(folder.has, TRAINING_STAGES))
    has_results = folder.has_run and (has_trained or only == "eval")
    is_other_set = has_results and _is_other_set(recipe.data, folder)
    is_other_adapter = has_results and only == "eval" and recipe.adapter not in (None, folder.recipe.adapter)
    if not (is_other_set or is_other_adapter):
        return Plan(recipe, only)
    if only not in (None, "eval"):
        raise InputError(
            f"{folder.path} has trained, so another data.test is only for scoring: use `manymodes eval`, "
            "or choose another output to train again"
        )

    stored = folder.recipe
    stages = tuple(dict.fromkeys([*recipe.stages, "eval"]))
    as_stored = {"data": stored.data, "eval": stored.eval, "adapter": stored.adapter, "stages": stages}
    parent = Plan(recipe.model_copy(update=as_stored), "eval")
    for stage in parent.stages:
        if stage.trains and stage.name in parent.outdated:
            raise InputError(
                f"{folder.path}: {stage.name} was trained otherwise ({parent.outdated[stage.name]}). "
                "Give the run's folder in place of the recipe"
            )
    if not is_other_set and recipe.data != stored.data:
        raise InputError(
            f"an adapter is scored on the test problems of {folder.path}, or on another data.test"
        )
    splits = parent.context.splits
    test = load_other_test(recipe.data, stored.data, splits) if is_other_set else splits.test
    votes = f"-{recipe.eval.samples}-votes" if recipe.eval.samples > 1 else ""
    decoding = section_inputs(recipe, "eval") | (section_inputs(recipe, "typed") if recipe.is_typed else {})
    marks = [parent.context.digest(test), parent.context.sampling_inputs(), decoding]
    names = [Path(recipe.data.test_name).stem] if is_other_set else []
    own: dict[str, Any] = {}
    if recipe.adapter and is_other_adapter:
        adapter = PeftAdapter(recipe.adapter, parent.context.source)
        names.insert(0, adapter.name)
        marks.append(adapter.digest)
        own = {"adapter": recipe.adapter, "stages": ("eval",)}
    name = re.sub(r"[^\w+-]", "-", "-".join(names))[:60]
    own |= {
        "output": str(folder.path / OTHER_SETS / f"{name}{votes}-{digest(marks)[:6]}"),
        "data": recipe.data,
        # Columns of the run's own test set need not be in this one.
        "eval": recipe.eval.model_copy(update={"by": ()} if recipe.eval.by == stored.eval.by else {}),
        "wandb": WandbConfig(),
    }
    scoring = parent.recipe.model_copy(update=own)
    siblings = _ScoredRun(folder) if is_other_adapter else None
    return Plan(scoring, "eval", lambda _: Splits([], [], test), siblings, parent)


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
