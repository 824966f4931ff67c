"""What each stage's result depends on. A stage is reused exactly when these are unchanged."""

import inspect
import pkgutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from manymodes.config.formats import FORMAT_1_GRPO
from manymodes.config.schema import Section
from manymodes.config.settings import OPERATIONAL
from manymodes.pipeline.plan import Plan
from manymodes.records import Problem
from manymodes.storage import digest, file_digest
from manymodes.trajectories import TRAJECTORIES_FILE

Inputs = dict[str, Any]
Weights = dict[str, str]
"""The digests of the adapters beneath a stage, by the stage that trained them."""


def same_work(first: Inputs, second: Inputs) -> bool:
    """Whether two runs' stages give one result. Greedy evaluation does not depend on the seed."""
    ignored = {"seed": None} if first.get("eval.temperature") == 0 else {}
    return first | ignored == second | ignored


def collect_inputs(plan: Plan) -> Inputs:
    problems = {"problems": _problems(plan, plan.collected)}
    if plan.ready_made:
        return problems | {"trajectories": digest([asdict(trajectory) for trajectory in plan.ready_made])}
    config = plan.recipe.collect
    inputs = (
        _sampling(plan) | problems | _settings("collect", config, "teacher", "max_problems", "trajectories")
    )
    if plan.teacher:
        inputs["model"] = (
            plan.teacher_source.identity if plan.teacher_source else digest(_settings("", plan.teacher))
        )
    return inputs


def sft_inputs(plan: Plan) -> Inputs:
    return {
        **_sampling(plan),
        **_settings("lora", plan.recipe.lora),
        **_settings("sft", plan.recipe.sft),
        "problems": _problems(plan, plan.collected),
        "trajectories": file_digest(plan.folder.path / "collect" / TRAJECTORIES_FILE),
    }


def grpo_inputs(plan: Plan, weights: Weights) -> Inputs:
    # At these values they are left out, so that the stages of format 1 keep their fingerprints.
    unused = [name for name, value in FORMAT_1_GRPO.items() if getattr(plan.recipe.grpo, name) == value]
    return {
        **_sampling(plan),
        **_settings("lora", plan.recipe.lora),
        **_settings("grpo", plan.recipe.grpo, *unused),
        "adapters": weights,
        "problems": _problems(plan, plan.splits.train, whole_rows=plan.recipe.reward.function is not None),
        "validation problems": _problems(plan, plan.splits.validation),
        "reward.function": _reward_function(plan.recipe.reward.function),
    }


def eval_inputs(plan: Plan, weights: Weights) -> Inputs:
    settings = _sampling(plan) | _settings("eval", plan.recipe.eval)
    return settings | {"adapters": weights, "problems": _problems(plan, plan.splits.test)}


def export_inputs(plan: Plan, weights: Weights) -> Inputs:
    settings = _settings("export", plan.recipe.export) | _settings("eval", plan.recipe.eval)
    return settings | {"model": plan.source.identity, "adapters": weights}


def _sampling(plan: Plan) -> Inputs:
    recipe = plan.recipe
    return {
        "model": plan.source.identity,
        "seed": recipe.seed,
        "max_new_tokens": recipe.max_new_tokens,
        "reward.grade_truncated": recipe.reward.grade_truncated,
    }


def _settings(name: str, section: Section, *ignored: str) -> Inputs:
    values = section.model_dump(mode="json", exclude=OPERATIONAL | set(ignored))
    return {f"{name}.{key}": value for key, value in values.items()}


def _problems(plan: Plan, problems: Sequence[Problem], whole_rows: bool = False) -> str:
    """The problems as the model and the grader see them, prompt included."""
    return digest(
        [
            [p.id, plan.strategy.messages(p), p.answer, p.kind, asdict(p) if whole_rows else None]
            for p in problems
        ]
    )


def _reward_function(name: str | None) -> list[str | None] | None:
    if name is None:
        return None
    file = getattr(inspect.getmodule(pkgutil.resolve_name(name)), "__file__", None)
    return [name, file_digest(Path(file)) if file else None]
