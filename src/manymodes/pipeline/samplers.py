"""Starts the sampler that a plan calls for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from manymodes.config.schema import TeacherConfig
from manymodes.models.source import ModelSource
from manymodes.pipeline.guests import Guest
from manymodes.pipeline.plan import Plan
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Sampler
from manymodes.sampling.vllm_engine import VllmSampler
from manymodes.solver import Solver


def start_solver(plan: Plan) -> Solver:
    """For the recipe's own model, with room for the adapters of all its stages."""
    if hosted := plan.recipe.hosted:
        return _endpoint_solver(plan, hosted, "endpoint")
    return _local_solver(plan, plan.source, plan.adapter_rank)


@contextmanager
def guest_solver(plan: Plan, guest: Guest) -> Iterator[Solver]:
    """A teacher or a reasoner, which holds memory only for as long as it works."""
    if guest.source:
        solver = _local_solver(plan, guest.source, rank=0)
    else:
        solver = _endpoint_solver(plan, guest.config, guest.section)
    with closing(solver.sampler):
        yield solver
    if guest.source:
        guest.source.unload()


def _endpoint_solver(plan: Plan, config: TeacherConfig, section: str) -> Solver:
    from manymodes.sampling.endpoint import EndpointSampler

    return Solver(EndpointSampler(config, section), None, plan.strategy, plan.grader, plan.recipe.seed)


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
