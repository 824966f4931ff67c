"""Starts the sampler that a plan calls for."""

from manymodes.models.source import ModelSource
from manymodes.pipeline.plan import Plan
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Sampler
from manymodes.solver import Solver


def start_solver(plan: Plan) -> Solver:
    """For the model being trained, with room for the adapters of all its stages."""
    recipe = plan.recipe
    rank = recipe.lora.r * len({"sft", "grpo"} & set(recipe.stages))
    return Solver(
        _local_sampler(plan, plan.source, rank), plan.source.chat, plan.strategy, plan.grader, recipe.seed
    )


def start_teacher(plan: Plan) -> Solver:
    if source := plan.teacher_source:
        return Solver(
            _local_sampler(plan, source, 0), source.chat, plan.strategy, plan.grader, plan.recipe.seed
        )
    from manymodes.sampling.endpoint import EndpointSampler

    assert plan.teacher
    return Solver(EndpointSampler(plan.teacher), None, plan.strategy, plan.grader, plan.recipe.seed)


def _local_sampler(plan: Plan, source: ModelSource, rank: int) -> Sampler:
    recipe = plan.recipe
    if plan.backend == "builtin":
        return BuiltinSampler(source, recipe.sampler)
    from manymodes.sampling.vllm_engine import VllmSampler

    length = plan.longest_prompt + recipe.max_new_tokens
    return VllmSampler(source, recipe.sampler, max_model_len=length, max_lora_rank=rank, seed=recipe.seed)
