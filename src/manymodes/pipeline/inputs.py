"""What each stage's result depends on. A stage is reused exactly when these are unchanged."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from manymodes.config.formats import LATER_SETTINGS
from manymodes.config.schema import Section
from manymodes.config.settings import OPERATIONAL
from manymodes.pipeline.plan import Plan
from manymodes.records import Problem
from manymodes.storage import digest, file_digest
from manymodes.strategies.worked import written_examples
from manymodes.trajectories import TRAJECTORIES_FILE
from manymodes.typed import meta_thinker, naming

LATER_FIELDS = ("aliases", "variant_of")

Inputs = dict[str, Any]
Weights = dict[str, str]
"""The digests of the adapters beneath a stage, by the stage that trained them."""


def same_work(first: Inputs, second: Inputs) -> bool:
    """Whether two runs' stages give one result. Greedy evaluation does not depend on the seed."""
    ignored = {"seed": None} if first.get("eval.temperature") == 0 else {}
    return first | ignored == second | ignored


def only_shorter(earlier: Inputs, present: Inputs) -> bool:
    """Whether a GRPO stage differs from the present one only in having fewer steps."""
    return (
        earlier["grpo.steps"] < present["grpo.steps"]
        and earlier | {"grpo.steps": present["grpo.steps"]} == present
    )


def collect_inputs(plan: Plan) -> Inputs:
    recipe = plan.recipe
    inputs: Inputs = {"problems": _problems(plan, plan.collected)}
    if plan.ready_made:
        inputs["trajectories"] = digest([trajectory.row for trajectory in plan.ready_made])
    if plan.samples:
        inputs |= _sampling(plan) | _settings(
            "collect", recipe.collect, "teacher", "max_problems", "trajectories"
        )
        inputs |= {"model": plan.teacher.identity} if plan.teacher else {}
    if plan.samples and plan.collection:
        inputs |= _typed_prompts(plan) | {"typed.check": recipe.typed.check}
        inputs |= {"classifier": file_digest(plan.checker.file)} if plan.checker else {}
    return inputs


def memory_inputs(plan: Plan) -> Inputs:
    return _collection(plan) | {"typed.encoder": plan.recipe.typed.encoder}


def meta_inputs(plan: Plan) -> Inputs:
    recipe = plan.recipe
    settings = _settings("lora", recipe.lora) | _settings("typed.meta", recipe.typed.meta)
    return (
        _sampling(plan)
        | settings
        | _collection(plan)
        | {"typed.held_out": recipe.typed.held_out, "wording": digest(meta_thinker.PROMPT)}
    )


def choice_inputs(plan: Plan, meta_weights: str | None) -> Inputs:
    return {
        "model": plan.identity,
        "meta-thinker": meta_weights,
        "wording": digest(
            meta_thinker.PROMPT if meta_weights else [naming.SELECT, plan.recipe.max_new_tokens]
        ),
        "problems": _problems(plan, plan.splits.test),
    }


def sft_inputs(plan: Plan, memory: Inputs) -> Inputs:
    settings = _settings("lora", plan.recipe.lora) | _settings("sft", plan.recipe.sft)
    return _sampling(plan) | settings | _collection(plan) | (_typed_prompts(plan) | memory if memory else {})


def grpo_inputs(plan: Plan, weights: Weights) -> Inputs:
    return {
        **_sampling(plan),
        **_settings("lora", plan.recipe.lora),
        **_settings("grpo", plan.recipe.grpo),
        "adapters": weights,
        "problems": _problems(plan, plan.splits.train, whole_rows=plan.recipe.reward.function is not None),
        "validation problems": _problems(plan, plan.splits.validation),
        **_reward_function(plan),
    }


def eval_inputs(plan: Plan, weights: Weights, typed: Inputs) -> Inputs:
    """`typed` are the digests of the memory and of the chosen types, where those are used."""
    inputs = _sampling(plan) | _settings("eval", plan.recipe.eval)
    if plan.recipe.is_typed:
        config = plan.recipe.typed
        inputs |= typed | _typed_prompts(plan) | ({"model": plan.reasoner.identity} if plan.reasoner else {})
        inputs |= {
            f"typed.{name}": getattr(config, name) for name in ("selection", "weighted_vote", "examples")
        }
    return inputs | {"adapters": weights, "problems": _problems(plan, plan.splits.test)}


def export_inputs(plan: Plan, weights: Weights) -> Inputs:
    settings = _settings("export", plan.recipe.export) | _settings("eval", plan.recipe.eval)
    return settings | {
        "model": plan.source.identity,
        "adapters": weights,
        "token limit": plan.recipe.eval_tokens,
    }


def _sampling(plan: Plan) -> Inputs:
    recipe = plan.recipe
    return {
        "model": plan.identity,
        "seed": recipe.seed,
        "max_new_tokens": recipe.max_new_tokens,
        "reward.grade_truncated": recipe.reward.grade_truncated,
    }


def _settings(name: str, section: Section, *ignored: str) -> Inputs:
    values = section.model_dump(mode="json", exclude=OPERATIONAL | set(ignored))
    named = {f"{name}.{key}": value for key, value in values.items()}
    return {key: value for key, value in named.items() if LATER_SETTINGS.get(key, ...) != value}


def _collection(plan: Plan) -> Inputs:
    return {
        "problems": _problems(plan, plan.collected),
        "trajectories": file_digest(plan.folder.path / "collect" / TRAJECTORIES_FILE),
    }


def _typed_prompts(plan: Plan) -> Inputs:
    wording = digest([list(map(asdict, plan.collection)), written_examples(), naming.CHECK])
    return {"typed prompts": wording, "typed.shots": plan.recipe.typed.shots}


def _problems(plan: Plan, problems: Sequence[Problem], whole_rows: bool = False) -> str:
    """The problems as the model and the grader see them, prompt included."""

    def seen(problem: Problem) -> list[Any]:
        row = (
            {key: value for key, value in asdict(problem).items() if key not in LATER_FIELDS}
            if whole_rows
            else None
        )
        return [
            problem.id,
            plan.strategy.messages(problem),
            problem.answer,
            problem.kind,
            row,
            *problem.aliases,
        ]

    return digest(list(map(seen, problems)))


def _reward_function(plan: Plan) -> Inputs:
    if not plan.grader.custom:
        return {"reward.function": None}
    defining, *named = plan.grader.custom.digests
    inputs: Inputs = {"reward.function": [plan.recipe.reward.function, defining]}
    return inputs | ({"reward module": named} if named else {})
