"""Which stages a run has: each paper's method as a list, and what its folder has had before."""

from typing import Any

from manymodes.collect.stage import Collect
from manymodes.config.conflicts import conflicts
from manymodes.config.schema import STAGES, Recipe
from manymodes.engine.stage import Stage
from manymodes.errors import InputError
from manymodes.evaluation.stage import Evaluation
from manymodes.export.stage import Export
from manymodes.rl.stage import Grpo
from manymodes.sft.given import GivenAdapter
from manymodes.sft.stage import Sft
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import EXPORTS
from manymodes.styles.labeller import Labeller
from manymodes.styles.stage import Drift, Styles
from manymodes.typedthinker.collection import TypedCollect
from manymodes.typedthinker.reasoner import Reasoner, Remember, TypedEvaluation
from manymodes.typedthinker.selection import MetaThinker, TypeChoice

FOLDERS = (("sft", "sft"), ("grpo", "grpo"), *(("export", name) for name in EXPORTS))


def stages_for(recipe: Recipe) -> list[Stage[Any]]:
    typed, adapters = recipe.is_typed, recipe.adapters
    labeller = Labeller(recipe.styles) if recipe.styles.track else None
    evaluation = TypedEvaluation if typed else Evaluation
    models = (
        [*(["base"] if recipe.eval.base or not adapters else []), *adapters]
        if "eval" in recipe.stages
        else []
    )
    stages = [
        recipe.collects and (TypedCollect if typed or recipe.collect.strategies else Collect)(recipe),
        recipe.builds_memory and Remember(),
        recipe.trains_meta_thinker and MetaThinker(),
        recipe.chooses_types and TypeChoice(recipe),
        "base" in models and evaluation(recipe, []),
        "sft" in adapters and (GivenAdapter() if recipe.adapter else Reasoner(recipe) if typed else Sft()),
        "sft" in models and evaluation(recipe, ["sft"]),
        "grpo" in adapters and (Grpo(recipe, labeller.metrics) if labeller else Grpo(recipe)),
        "grpo" in models and evaluation(recipe, adapters),
        "export" in recipe.stages and Export(recipe, merge=not recipe.export.merge),
        "export" in recipe.stages and Export(recipe, merge=recipe.export.merge),
        *(labeller and Styles(labeller, model) for model in models),
        labeller and "grpo" in adapters and Drift(labeller),
    ]
    return [stage for stage in stages if isinstance(stage, Stage)]


def answering_stages(recipe: Recipe) -> list[Stage[Any]]:
    """Those that put the test problems to the run's last model."""
    evaluated = [stage for stage in stages_for(recipe) if isinstance(stage, TypeChoice | Evaluation)]
    return [stage for stage in evaluated if isinstance(stage, TypeChoice) or stage is evaluated[-1]]


def with_stored_stages(recipe: Recipe, folder: RunFolder) -> Recipe:
    """Leaving a stage out keeps it from working, and does not take it from a run that has it."""
    stages: set[str] = {*recipe.stages, *recipe.adapters}
    if folder.has_run:
        stages |= {*folder.recipe.stages, *(name for name, place in FOLDERS if folder.has(place))}
        stages -= _left_out(recipe, folder)
    whole = recipe.model_copy(update={"stages": tuple(name for name in STAGES if name in stages)})
    for conflict in conflicts(whole):
        raise InputError(f"{folder.path} holds another kind of run ({conflict}); choose another output")
    if "export" in stages and not whole.adapters:
        raise InputError("export needs a trained adapter: add sft or grpo to stages, or drop export")
    if recipe.export.model == "sft" and "sft" not in stages:
        raise InputError("export.model=sft needs sft among the stages")
    return whole


def _left_out(recipe: Recipe, folder: RunFolder) -> set[str]:
    """The stages that would change what those asked for mean. Where they hold work, the user must choose."""
    asked, left_out = {*recipe.stages, *recipe.adapters}, set()
    grpo_stages = filter(None, [folder.stage("grpo", recipe), *folder.superseded("grpo", recipe)])
    grpo_alone = any(not each.inputs["adapters"] for each in grpo_stages)
    if "sft" not in asked and ("grpo" in asked or (grpo_alone and "sft" not in folder.recipe.stages)):
        if folder.has("sft") and not grpo_alone:
            raise InputError(
                f"{folder.path} has an sft stage, which this grpo would leave out. "
                "Add sft to stages, which reuses it, or choose another output for GRPO alone"
            )
        left_out.add("sft")
    if {"sft", "export"} <= asked and "grpo" not in asked and recipe.export.model == "last":
        if folder.has("grpo") and "grpo" in folder.recipe.stages:
            raise InputError(
                f"{folder.path} has a grpo stage, which this export would leave out. "
                "Add grpo to stages, which reuses it, or set export.model=sft for the SFT model"
            )
        left_out.add("grpo")
    return left_out
