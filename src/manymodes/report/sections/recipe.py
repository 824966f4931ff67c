"""What was run?"""

import json
from collections.abc import Sequence

from manymodes.config.settings import shareable_settings
from manymodes.report.parts import Fold, Listing, Part, Section
from manymodes.report.runs import ReportedRun
from manymodes.runtime.tables import Table

MOST_LISTED, LONGEST_SETTING = 60, 2000


def recipe_section(runs: Sequence[ReportedRun]) -> Section:
    facts = [_facts(run) for run in runs]
    if len(runs) == 1:
        table = Table("", [["Setting", "Value"], *facts[0].items()], "")
        parts: list[Part] = [table, Fold("The whole recipe", [_listing(runs[0])])]
        return Section("recipe", "What was run?", [_description(runs[0])], parts)
    header = list(dict.fromkeys(name for each in facts for name in each))
    rows = [[run.name, *(own.get(name, "") for name in header)] for run, own in zip(runs, facts, strict=True)]
    more = len(runs[MOST_LISTED:])
    left_out = (
        f"The recipes of {more} runs were left out. Each run's own report has its recipe." if more else ""
    )
    parts = [Table("", [["Run", *header], *rows], left_out)]
    parts += [Fold(f"The recipe of {run.name}", [_listing(run)]) for run in runs[:MOST_LISTED]]
    models = ", ".join(dict.fromkeys(run.recipe.model for run in runs))
    return Section("recipe", "What was run?", [f"{len(runs)} runs of {models}."], parts)


def _description(run: ReportedRun) -> str:
    stages = " and then ".join(stage.upper() for stage in ("sft", "grpo") if stage in run.summary)
    training = f"trained with {stages}" if stages else "not trained in this run"
    return f"{run.recipe.model}, with the {run.recipe.strategy} strategy, {training}."


def _facts(run: ReportedRun) -> dict[str, str]:
    facts = {"Model": run.recipe.model, "Commit": _commit(run), "Seed": str(run.recipe.seed)}
    if run.recipe.adapter:
        facts["SFT"] = "an adapter that was trained elsewhere"
    elif sft := run.summary.get("sft"):
        facts["SFT"] = f"{sft['steps']} steps on {sft['examples']} examples"
    if grpo := run.summary.get("grpo"):
        chosen = f"step {grpo['best_step']} of {grpo['steps']}"
        if grpo["validation_accuracy"] is not None:
            chosen += f", with a validation accuracy of {grpo['validation_accuracy']:.1%}"
        facts["GRPO checkpoint"] = chosen
    return facts


def _commit(run: ReportedRun) -> str:
    if commit := run.header.get("commits", {}).get(run.recipe.model):
        return commit
    weights = run.eval_records[0].get("inputs", {}).get("model") if run.eval_records else None
    if isinstance(weights, dict) and "weights" in weights:
        return f"none; a local model with the digest {weights['weights'][:16]}"
    return "not recorded"


def _listing(run: ReportedRun) -> Listing:
    lines = []
    for key, value in shareable_settings(run.recipe).items():
        text = json.dumps(value, ensure_ascii=False)
        if len(text) > LONGEST_SETTING:
            text = f"{text[:LONGEST_SETTING]}… ({len(text) - LONGEST_SETTING:,} characters left out)"
        lines.append(f"{key}: {text}")
    return Listing(lines)
