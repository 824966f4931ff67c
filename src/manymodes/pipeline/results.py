"""The summary, which is derived from the finished stages and from nothing else."""

from dataclasses import asdict
from itertools import combinations
from typing import Any

from manymodes.config.loading import RECIPE_FILE, RUN_FILE, dump_recipe
from manymodes.evaluation.results import side_by_side
from manymodes.pipeline.plan import Plan
from manymodes.runtime.files import digest, write_json, write_text
from manymodes.store.answers import write_rows
from manymodes.store.run_folder import OTHER_SETS, PROBLEMS_FILE, SUMMARY_FILE, RunFolder
from manymodes.store.stage_folder import EXPORTS
from manymodes.store.summary import Summary, pair_name
from manymodes.styles.shift import shift, styled_answers

ENTRIES = {**dict.fromkeys(EXPORTS, "export"), "styles/drift": "style_drift"}
"""Where a result's place in the summary is not its stage's name."""


def write_results(plan: Plan) -> Summary:
    """With the recipe and the problems that it describes, so that the three always agree."""
    summary, folder = summarise(plan), plan.folder.path
    write_text(folder / RECIPE_FILE, dump_recipe(plan.recipe))
    write_rows(folder / PROBLEMS_FILE, map(asdict, plan.context.splits.test))
    write_json(folder / SUMMARY_FILE, summary)
    return summary


def summarise(plan: Plan) -> Summary:
    context, recipe = plan.context, plan.recipe
    entries: Any = {"model": recipe.model, "eval": {}} | ({"styles": {}} if recipe.styles.track else {})
    for name in (*plan.inherited, *(stage.name for stage in plan.stages)):
        if stored := context.finished.get(name):
            group, _, key = ENTRIES.get(name, name).rpartition("/")
            (entries.setdefault(group, {}) if group else entries)[key] = stored.result
    summary: Summary = entries
    answers = {model: context.trajectories(f"eval/{model}") for model in summary["eval"]}
    summary |= side_by_side(answers, context.splits.test, recipe.eval.by)
    if recipe.styles.track:
        labelled = {
            model: styled_answers(answers[model], plan.folder.steps_file(model))
            for model in summary["styles"]
        }
        pairs = combinations(labelled, 2)
        summary["style_shifts"] = {pair_name(a, b): shift(labelled[a], labelled[b]) for a, b in pairs}
        summary["style_drift"] = drift if "points" in (drift := entries.get("style_drift", {})) else None
    return summary | other_sets(plan)


def other_sets(plan: Plan) -> Summary:
    """The results on other test sets, where they are those of the run's present models."""
    found: dict[str, Summary] = {}
    for folder in (
        RunFolder(file.parent) for file in sorted(plan.folder.path.glob(f"{OTHER_SETS}/*/{RUN_FILE}"))
    ):
        if folder.summary and folder.header["scores_of"].items() <= model_digests(plan).items():
            found[folder.path.name] = {
                "eval": folder.summary["eval"],
                "comparisons": folder.summary["comparisons"],
            }
            if "given" in folder.summary.get("sft", ()):  # It tells the adapter's row from SFT's.
                found[folder.path.name]["sft"] = folder.summary["sft"]
    return {"other_sets": found} if found else {}


def model_digests(plan: Plan) -> dict[str, str]:
    """Of the base model as it is prompted, and of each finished adapter."""
    context = plan.context
    trained = (stage.name for stage in plan.stages if stage.trains and stage.name in context.finished)
    base = digest([context.sampling_inputs(), asdict(context.strategy)])
    return {"base": base, **context.adapter_inputs(list(trained))["adapters"]}
