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
from manymodes.sft.stage import Sft
from manymodes.store.run_folder import RunFolder
from manymodes.styles.labeller import Labeller
from manymodes.styles.stage import Drift, Styles
from manymodes.typedthinker.collection import TypedCollect
from manymodes.typedthinker.reasoner import Reasoner, Remember, TypedEvaluation
from manymodes.typedthinker.selection import MetaThinker, TypeChoice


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
        recipe.uses_memory and not recipe.typed.memory and Remember(),
        recipe.uses_meta_thinker and not recipe.typed.meta_thinker and MetaThinker(),
        recipe.chooses_types and TypeChoice(recipe),
        "base" in models and evaluation(recipe, []),
        "sft" in adapters and (Reasoner(recipe) if typed else Sft()),
        "sft" in models and evaluation(recipe, ["sft"]),
        "grpo" in adapters and (Grpo(recipe, labeller.metrics) if labeller else Grpo(recipe)),
        "grpo" in models and evaluation(recipe, adapters),
        "export" in recipe.stages and Export(recipe, merge=not recipe.export.merge),
        "export" in recipe.stages and Export(recipe, merge=recipe.export.merge),
        *(labeller and Styles(labeller, model) for model in models),
        labeller and "grpo" in adapters and Drift(labeller),
    ]
    return [stage for stage in stages if isinstance(stage, Stage)]


def with_stored_stages(recipe: Recipe, folder: RunFolder) -> Recipe:
    """Leaving a stage out keeps it from working, and does not take it from a run that has it."""
    if not folder.summary:
        return recipe
    stages = {*recipe.stages, *folder.recipe.stages}
    exports_last = "export" in recipe.stages and recipe.export.model == "last"
    for left_out, other, matters, advice in (
        ("sft", "grpo", "grpo" in recipe.stages, "choose another output for GRPO alone"),
        ("grpo", "export", exports_last, "set export.model=sft for the SFT model"),
    ):
        if matters and left_out not in recipe.stages:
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
