"""The paper's recipe timed in parts on this machine, and the total that they project.

Weights may be random, so completion lengths are imposed: they follow a gamma distribution.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from math import ceil
from random import Random
from statistics import median
from timeit import repeat, timeit
from typing import Any

import peers
import torch
from harness import Clock, Figures, hardware, now
from paper_run import PROBLEMS
from product import alternating_reward, context_of, rollout_groups, sft_trainer, steps_of

from manymodes.config.schema import Recipe
from manymodes.engine.context import Context
from manymodes.engine.lora import trained_adapter
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.models.tree import PrefixTree
from manymodes.pipeline.cards import Card
from manymodes.pipeline.duration import MEAN_SHARE_OF_LIMIT, completion_lengths, work_counts
from manymodes.pipeline.footprint import device_bytes
from manymodes.records import Example
from manymodes.rl.loop import GrpoLoop
from manymodes.runtime.machine import GB
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Decoding, Sampler

TIMED_STEPS = 16


def impose_lengths(sampler: Sampler, recipe: Recipe) -> None:
    lengths = completion_lengths(recipe, 1000)
    if isinstance(sampler, BuiltinSampler):
        sampler.goes_on = lambda each, _: len(each.token_ids) < lengths[each.token_ids[0] % len(lengths)]
    else:
        params = sampler._sampling_params
        sampler._sampling_params = lambda decoding, seed: params(
            replace(decoding, max_tokens=lengths[seed % len(lengths)]), seed
        )


def fixed_batches(context: Context, prompts: int, rollouts: int, count: int) -> list[list[Example]]:
    rng, chat = Random(0), context.source.chat
    lengths = iter(completion_lengths(context.recipe, prompts * rollouts * count))
    ordinary = range(max(chat.tokenizer.all_special_ids) + 1, len(chat.tokenizer))
    examples = [
        Example(
            chat.prompt(context.strategy.messages(problem)).token_ids,
            tuple(rng.choices(ordinary, k=next(lengths))),
        )
        for problem in context.splits.train[: prompts * count]
        for _ in range(rollouts)
    ]
    return [
        examples[start : start + prompts * rollouts] for start in range(0, len(examples), prompts * rollouts)
    ]


def our_passes(recipe: Recipe, batches: Sequence[Sequence[Example]], clock: Clock) -> None:
    """GRPO steps on given rollouts: gradient and update."""
    context = context_of(recipe)
    loop = GrpoLoop(context, None, Adapter())
    for batch in batches:
        groups = rollout_groups(context, batch, [each.tolist() for each in loop.policy.logprobs(batch)])
        useful = len(PrefixTree([each.input_ids for each in batch], torch.device("cpu")).tokens)
        with clock.lap() as figures:
            loop.step(groups, staleness=0)
            figures["useful_tokens_a_second"] = useful / clock.elapsed()


def peer_passes(
    recipe: Recipe, setting: peers.Setting, batches: Sequence[Sequence[Example]], clock: Clock
) -> None:
    waiting = iter(batches)

    def rollouts(*_: Any) -> dict[str, Any]:
        batch = next(waiting)
        return {
            "prompt_ids": [list(each.prompt_ids) for each in batch],
            "completion_ids": [list(each.completion_ids) for each in batch],
            "logprobs": None,
        }

    rows = [{"prompt": "unused"}] * recipe.grpo.prompts_per_step * len(batches)
    peers.train_in_laps(
        peers.grpo_trainer(recipe, setting, rows, alternating_reward, rollout_func=rollouts), clock, "step"
    )


def measured_card(source: ModelSource) -> Card:
    """This machine's device, with its rates in a large product, a large copy and the least of kernels."""

    def seconds(work: Any) -> float:
        return median(repeat(work, timer=now, number=10, repeat=7)) / 10

    side = 8192 if source.device.type == "cuda" else 1024
    matrix = torch.randn(side, side, device=source.device, dtype=source.dtype)
    original = matrix.new_ones(8 * side**2)
    copy, one = torch.empty_like(original), matrix.new_ones(1)
    return Card(
        hardware(),
        device_bytes(source.device) / GB,
        2 * side**3 / seconds(lambda: matrix @ matrix),
        2 * original.nbytes / seconds(lambda: copy.copy_(original)),
        seconds(lambda: one + one),
    )


def limits(context: Context) -> Figures:
    """What the device can do at best: tokens a second in a LoRA pass, and seconds to read the weights."""
    source, card = context.source, measured_card(context.source)
    weights = sum(
        each.weight.numel() for each in source.skeleton.modules() if isinstance(each, torch.nn.Linear)
    )
    return {
        "tflops": card.flops / 1e12,
        "gb_a_second": card.bandwidth / 1e9,
        "training_tokens_a_second": card.flops / (4 * weights),
        "decoding_seconds_a_token": weights * source.dtype.itemsize / card.bandwidth,
    }


def timed_parts(recipe: Recipe, repeats: int, most_gb: float, clock: Clock) -> None:
    """Seconds for a unit of each stage's work, all in one process as in a run."""
    _allow_only(most_gb)
    context = context_of(recipe)
    recipe, source, problems = context.recipe, context.source, context.splits.train
    sft_step, loop = _loop_after_sft(context, repeats)
    solver = loop.solver

    def seconds(work: Any, units: int) -> float:
        return timeit(work, timer=now, number=1) / units

    with closing(steps_of(loop)) as steps:
        list(islice(steps, recipe.grpo.steps_per_generation))
        grpo_step = seconds(lambda: list(islice(steps, TIMED_STEPS)), TIMED_STEPS)
    decoding, batch = Decoding(recipe.max_new_tokens, 1.0), recipe.sampler.rollouts_at_once
    tasks, validation = context.tasks(problems), context.tasks(context.splits.validation)
    chunk = tasks[: 2 * batch // recipe.collect.samples]
    collected = seconds(lambda: solver.solve(chunk, decoding, recipe.collect.samples, "collect"), len(chunk))
    validated = seconds(lambda: solver.solve(validation, decoding, 1, "eval"), len(validation))

    sixteen = replace(solver, sampler=BuiltinSampler(source, recipe.sampler))
    sixteen.sampler.use(Adapter.stack([loop.parent, trained_adapter(loop.policy.model)]))
    tokens = ceil(recipe.max_new_tokens * MEAN_SHARE_OF_LIMIT)
    per_token = seconds(lambda: sixteen.solve(tasks[:2], Decoding(tokens, 1.0), 8, "decode"), tokens)
    clock.report(
        0,
        sft_step=sft_step,
        grpo_step=grpo_step,
        collected_problem=collected,
        evaluated_problem=validated,
        token_at_16_rollouts=per_token,
        **_fitted_settings(recipe),
    )


def fullest_steps(recipe: Recipe, most_gb: float, clock: Clock) -> None:
    """SFT, two steps of GRPO and a full batch of collection, for the peak memory."""
    _allow_only(most_gb)
    context = context_of(recipe)
    _, loop = _loop_after_sft(context, repeats=1)
    with closing(steps_of(loop)) as steps:
        list(islice(steps, 2))
    problems = context.splits.train[: context.recipe.sampler.rollouts_at_once]
    loop.solver.solve(context.tasks(problems), Decoding(recipe.max_new_tokens, 1.0), 1, "collect")
    clock.report(0, **_fitted_settings(context.recipe))


def _allow_only(gigabytes: float) -> None:
    """Going beyond fails. A peak alone would count cached blocks, which a smaller GPU would have reused."""
    if torch.cuda.is_available():
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, gigabytes * 2**30 / total))


def _fitted_settings(recipe: Recipe) -> Figures:
    return recipe.memory.model_dump(exclude={"check"}) | {"sampler": recipe.sampler.model_dump()}


def _loop_after_sft(context: Context, repeats: int) -> tuple[float, GrpoLoop]:
    """The seconds of an SFT step, and the GRPO loop on the adapter that it trains."""
    context.source.chat.stop_ids = frozenset()
    recipe = context.recipe
    batches = fixed_batches(context, recipe.sft.batch_size, 1, repeats)
    examples, marks = [each for batch in batches for each in batch], []
    trainer = sft_trainer(context, examples)
    trainer.args.num_train_epochs = 2
    trainer.add_callback(peers.callback(on_epoch_end=lambda: marks.append(now())))
    trainer.train()
    solver = context.samplers.solver()
    impose_lengths(solver.sampler, recipe)
    return (marks[1] - marks[0]) / repeats, GrpoLoop(context, solver, trained_adapter(trainer.model))


def projected_minutes(recipe: Recipe, parts: Figures) -> Figures:
    """For 1,500 training problems that each yield a trajectory, no tied groups, and ARC's test set."""
    counts = work_counts(recipe, **PROBLEMS)
    seconds = {
        "collect": PROBLEMS["collected"] * parts["collected_problem"],
        "sft": counts["sft"] * parts["sft_step"],
        "grpo": recipe.grpo.steps * parts["grpo_step"],
        "eval": (counts["eval"] + counts["validation"]) * parts["evaluated_problem"],
    }
    return {name: value / 60 for name, value in (seconds | {"total": sum(seconds.values())}).items()}
