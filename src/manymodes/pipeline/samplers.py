"""Starts the sampler that a plan calls for."""

from manymodes.models.source import ModelSource
from manymodes.pipeline.plan import Plan
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Sampler
from manymodes.sampling.vllm_engine import VllmSampler
from manymodes.solver import Solver


def start_solver(plan: Plan) -> Solver:
    """For the model being trained, with room for the adapters of all its stages."""
    return _local_solver(plan, plan.source, plan.adapter_rank)


def start_teacher(plan: Plan) -> Solver:
    if plan.teacher_source:
        return _local_solver(plan, plan.teacher_source, rank=0)
    from manymodes.sampling.endpoint import EndpointSampler

    assert plan.teacher
    return Solver(EndpointSampler(plan.teacher), None, plan.strategy, plan.grader, plan.recipe.seed)


def _local_solver(plan: Plan, source: ModelSource, rank: int) -> Solver:
    recipe = plan.recipe
    sampler: Sampler
    if plan.backend == "vllm":
        length = plan.longest_prompt + recipe.most_new_tokens
        sampler = VllmSampler(
            source, recipe.sampler, max_model_len=length, max_lora_rank=rank, seed=recipe.seed
        )
    else:
        sampler = BuiltinSampler(source, recipe.sampler)
    return Solver(sampler, source.chat, plan.strategy, plan.grader, recipe.seed)
