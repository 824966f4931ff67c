"""What a trial says about a recipe: as figures, as advice and as overrides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, sqrt
from statistics import NormalDist, fmean
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.pipeline.plan import Plan
from manymodes.probe.costs import stage_minutes
from manymodes.probe.trial import run_trial
from manymodes.records import Trajectory
from manymodes.runtime.machine import GB
from manymodes.stats import Z, accuracy_evidence, accuracy_interval, outcome_rates

POWER = 0.8
MANY_CUT_OFF, MANY_UNPARSED, FEW_MIXED, NEARLY_ALL = 0.05, 0.2, 0.2, 0.9
HEADROOM, TOKEN_STEP = 1.25, 64


def probe(plan: Plan, problems: int) -> dict[str, Any]:
    trial, recipe, test = run_trial(plan, problems), plan.recipe, plan.context.splits.test
    samples, marks = trial.trajectories, [[grade.correct for grade in group.grades] for group in trial.groups]
    mixed = sum(len(set(own)) > 1 for own in marks)
    minutes = stage_minutes(plan, trial, mixed / len(marks))
    independent = len({problem.variant_of or problem.id for problem in test})
    found = {
        "problems": len(marks),
        "samples": len(marks[0]),
        **outcome_rates(samples),
        # A problem's samples are no independent evidence.
        "accuracy_interval": accuracy_evidence([replace(s, variant_of=s.problem_id) for s in samples])[
            "interval"
        ],
        "mixed": mixed / len(marks),
        "mixed_interval": accuracy_interval(mixed, len(marks)),
        "max_new_tokens": token_limit(samples, recipe.max_new_tokens),
        "test_problems": len(test),
        "detectable_gain": detectable_gain(marks, independent),
        "minutes": sum(minutes.values()),
        "stage_minutes": minutes,
        "disk_gb": sum(each.size for each in plan.footprint.host.files()) / GB,
        "reused": trial.is_kept,
    }
    remarks = list(advice(found, recipe))
    return found | {
        "advice": [text for text, _ in remarks],
        "overrides": [override for _, override in remarks if override],
    }


def token_limit(samples: Sequence[Trajectory], present: int) -> int:
    """Nothing shows how long a reply that was cut off would have been."""
    if fmean(not each.finished for each in samples) > MANY_CUT_OFF:
        return 2 * present
    longest = max(each.length for each in samples)
    return min(present, TOKEN_STEP * ceil(HEADROOM * longest / TOKEN_STEP))


def detectable_gain(marks: Sequence[Sequence[bool]], tested: int) -> float:
    """By the paired test, if two models disagree as two samples do, and on the gain besides."""
    chance = fmean(2 * sum(own) * (len(own) - sum(own)) / len(own) / (len(own) - 1) for own in marks)
    needed = (Z + NormalDist().inv_cdf(POWER)) ** 2 / tested
    # The root of gain² = needed * (chance + gain).
    return min(1.0, (needed + sqrt(needed**2 + 4 * needed * chance)) / 2)


def advice(found: dict[str, Any], recipe: Recipe) -> Iterator[tuple[str, str | None]]:
    """The verdict comes first. Each remark may have an override."""
    limit, has_sft = f"max_new_tokens={found['max_new_tokens']}", recipe.collects and "sft" in recipe.stages
    is_taught = has_sft and (recipe.collect.trajectories or recipe.collect.teacher)
    if found["mixed"] >= FEW_MIXED:
        yield (
            "This data suits this model: enough groups have both right and wrong answers to learn from.",
            None,
        )
    elif found["accuracy"] >= NEARLY_ALL:
        yield "This data is too easy for this model. Use harder problems or a smaller model.", None
    elif found["accuracy"] > 1 - NEARLY_ALL:
        rest = "grpo" in recipe.stages and not recipe.grpo.rest_tied_problems
        yield (
            "Most problems are always right or always wrong, so few groups will teach GRPO anything.",
            "grpo.rest_tied_problems=true" if rest else None,
        )
    elif is_taught:
        yield "The model seldom solves these problems yet, so GRPO depends on what SFT teaches it.", None
    else:
        yield (
            "The model seldom solves these problems, so it has little of its own to learn from. Use a larger "
            "model, easier problems, or worked solutions (collect.trajectories, collect.teacher).",
            None,
        )
    if found["max_new_tokens"] > recipe.max_new_tokens:
        yield "Many replies are cut off, and count as wrong. Raise the limit and probe again.", limit
    elif 2 * found["max_new_tokens"] <= recipe.max_new_tokens and not is_taught:
        yield "Replies are far below the token limit. A lower one needs less memory.", limit
    if found["unparsed"] > MANY_UNPARSED:
        yield (
            "Many replies state no single answer. SFT teaches the form; a prompt needs {answer_format}.",
            None,
        )
    if found["detectable_gain"] > 1 - found["accuracy"]:
        yield "The test set is too small to show any gain that is left. Add test problems.", None
