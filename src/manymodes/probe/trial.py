"""Sample and time groups on the first training problems, and leave them for the run's collection."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from manymodes.collect.stage import Collect
from manymodes.engine.context import Context
from manymodes.engine.lora import check_can_stop, trainable_policy
from manymodes.engine.solver import save_head_start
from manymodes.errors import InputError
from manymodes.models.adapter import Adapter
from manymodes.pipeline.plan import Plan
from manymodes.records import RolloutGroup, Trajectory
from manymodes.rl.objective import compute_gradients
from manymodes.runtime.distributed import process_count, progress
from manymodes.sampling.interface import Decoding
from manymodes.store.stage_folder import StoredStage

TIMED_GROUPS = 4


@dataclass(frozen=True)
class Trial:
    groups: list[RolloutGroup]
    is_kept: bool
    prompt_seconds: float
    """To read one prompt."""
    token_seconds: float
    """To sample one token, in a full batch."""
    decoding_step_seconds: float
    """What each step of decoding costs beyond that, when the batch is as small as one group."""
    training_seconds: float
    """To train on one token."""

    @property
    def trajectories(self) -> list[Trajectory]:
        return [each for group in self.groups for each in group.trajectories]


def run_trial(plan: Plan, count: int) -> Trial:
    """As the collection will sample, where the model does that itself, and otherwise as GRPO will."""
    context, recipe, collect = plan.context, plan.recipe, _own_collection(plan)
    if process_count() > 1:
        raise InputError("probe runs in one process; start it without accelerate")
    problems = context.collected if collect else context.splits.train or context.splits.test
    tasks = context.tasks(problems[:count])
    decoding, size, purpose = (
        (collect.decoding(recipe), recipe.collect.samples, collect.name)
        if collect
        else (Decoding(recipe.max_new_tokens, recipe.grpo.temperature), recipe.grpo.num_generations, "probe")
    )
    context.samplers.check(recipe.own_model, tasks)
    plan.fit()
    plan.footprint.check(context.recipe)
    given = context.given_adapter
    adapter = given.read().map(lambda each: each.to(context.source.device)) if given else Adapter()

    with closing(context.samplers):
        solver, one_token = context.samplers.solver(), replace(decoding, max_tokens=1)
        solver.sampler.use(adapter)
        solver.solve(tasks[:1], one_token, 1, purpose)  # It loads the weights.
        started = time.perf_counter()
        solver.solve(tasks, one_token, 1, purpose)
        reading = time.perf_counter() - started
        with progress("probe", len(tasks) * size, unit="completion") as bar:
            started = time.perf_counter()
            groups = solver.solve(tasks, decoding, size, purpose, bar.update)
            sampling = time.perf_counter() - started
        started = time.perf_counter()
        [lone] = solver.solve(tasks[:1], decoding, recipe.grpo.num_generations, "probe alone")
        alone = time.perf_counter() - started
        is_kept = bool(collect and _keep(plan, collect, groups))
        trains = plan.footprint.training and recipe.needs_training_problems
        training = _training_seconds(context, adapter, groups) if trains else 0
    tokens = sum(each.length for group in groups for each in group.completions)
    # A sampler with a cache of prompts does not read them a second time.
    writing = sampling - reading if sampling > reading else sampling
    prompt, token = reading / len(tasks), writing / max(tokens, 1)
    lengths = [each.length for each in lone.completions]
    step = max(0, alone - prompt - sum(lengths) * token) / max(lengths)
    return Trial(groups, is_kept, prompt, token, step, training)


def _own_collection(plan: Plan) -> Collect | None:
    """If it gives groups, as the model writes them under the recipe's own prompt."""
    collect, config = plan.work.get("collect"), plan.recipe.collect
    if type(collect) is not Collect or not collect.is_sampled or collect.author != plan.recipe.own_model:
        return None
    return collect if config.samples > 1 and config.temperature else None


def _keep(plan: Plan, collect: Collect, groups: Sequence[RolloutGroup]) -> bool:
    """Only before a run's first command, so that a probe never outdates a result."""
    folder, path = plan.folder, plan.folder.path / collect.name
    if folder.has_run:
        return False
    with folder.writing():
        if path.exists():
            folder.set_aside(collect.name)
        folder.note(**plan.context.pins)
        folder.place(collect.name, StoredStage(path, collect.inputs(plan.context)))
        save_head_start(path, groups)
    return True


def _training_seconds(context: Context, parent: Adapter, groups: Sequence[RolloutGroup]) -> float:
    """Of real gradients, with made-up rewards so that no group ties. A group's prompt counts once."""
    recipe = context.recipe
    check_can_stop(context.source)
    policy = trainable_policy(context.source, parent, recipe)
    config = recipe.grpo.model_copy(update={"beta": 0})
    timed = [
        replace(group, rewards=[1.0, *[0.0] * (len(group.completions) - 1)])
        for group in groups[:TIMED_GROUPS]
    ]
    compute_gradients(timed[:1], policy, policy, config, recipe.max_new_tokens)  # The first pass is slower.
    started = time.perf_counter()
    compute_gradients(timed, policy, policy, config, recipe.max_new_tokens)
    seconds = time.perf_counter() - started
    return seconds / sum(len(g.prompt.token_ids) + sum(each.length for each in g.completions) for g in timed)
