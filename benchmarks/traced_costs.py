"""The plan's costs, with the real training code traced and the real scheduler replayed."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from random import Random
from typing import Any, Self

import torch
from models import SHAPES, word_tokenizer
from peft import LoraConfig, get_peft_model
from product import rollout_groups
from tracing import Trace, traced
from transformers import Qwen2Config

from manymodes.config.loading import load_recipe
from manymodes.config.schema import Recipe, SamplerConfig
from manymodes.engine.context import Context
from manymodes.engine.lora import lora_targets, trainable_policy, trained_adapter
from manymodes.engine.solver import Solver
from manymodes.models.adapter import Adapter
from manymodes.models.flat import Head
from manymodes.models.policy import ChunkedLogprobs
from manymodes.pipeline.cards import Card
from manymodes.pipeline.duration import Costs, DecodingSteps, completion_lengths
from manymodes.pipeline.plan import Plan
from manymodes.records import Example, Prompt
from manymodes.rl.curriculum import Curriculum
from manymodes.rl.loop import GrpoLoop
from manymodes.rl.rollouts import Rollouts
from manymodes.rl.state import TrainingState
from manymodes.sampling.builtin import BuiltinSampler, Rollout
from manymodes.sampling.decoders import SharingDecoder
from manymodes.sampling.interface import Decoding, Request

SHARED_TOKENS, OWN_TOKENS, LONGEST_PROMPT = 140, 80, 400


def paper_plan(scratch: Path, card: Card, *overrides: str, **shape: Any) -> Plan:
    """The paper's recipe on the shape of Qwen2.5-7B, with no weights."""
    folder = scratch / "shape"
    Qwen2Config(**SHAPES["qwen2.5-7b"] | shape).save_pretrained(folder)
    if not (folder / "tokenizer.json").exists():
        word_tokenizer(["Answer"]).save_pretrained(folder)
    data = ["data.train=generated", "data.max_train=8", "data.max_test=8", "styles.track=false"]
    plan = Plan(
        load_recipe(
            "cr_grpo", [f"model={folder}", f"output={scratch / 'run'}", "dtype=bfloat16", *data, *overrides]
        )
    )
    plan.context.samplers.longest_prompt = LONGEST_PROMPT
    plan.fit(card)
    return plan


def examples_of(lengths: Sequence[int], group: int, own_tokens: int = OWN_TOKENS) -> list[Example]:
    """Completions of these lengths, `group` to a prompt, which share no opening."""
    rng, examples = Random(0), []
    for own in batched(lengths, group):
        prompt = (*range(SHARED_TOKENS), *rng.choices(range(1000), k=own_tokens))
        examples += [Example(prompt, tuple(rng.choices(range(1000), k=length))) for length in own]
    return examples


def typical_batches(recipe: Recipe, prompts: int, group: int, steps: int) -> list[Sequence[Example]]:
    """Their lengths are spread evenly over the assumed distribution, so that a few steps have its mean."""
    count = steps * prompts * group
    lengths = sorted(completion_lengths(recipe, 64 * count))[32::64]
    Random(0).shuffle(lengths)
    return list(batched(examples_of(lengths, group), prompts * group))


def trace_grpo(context: Context, batches: Sequence[Sequence[Example]], like: str = "cuda") -> Trace:
    """Whole steps on given rollouts: gradient and update."""
    recipe, source = context.recipe, context.source
    with traced(source, like) as trace:
        with torch.device("meta"):
            has_parent = "sft" in recipe.stages
            parent = (
                trained_adapter(trainable_policy(source, Adapter(), recipe).model)
                if has_parent
                else Adapter()
            )
            loop = GrpoLoop(context, None, parent)
        # The optimiser's state stays between steps, as do the best, synced and last checked adapters.
        for parameter in loop.policy.parameters:
            parameter.grad = torch.zeros_like(parameter)
        loop.state.optimizer.step()
        best = trained_adapter(loop.policy.model)
        _held = best, Adapter.stack([parent, best]), Adapter.stack([parent, best])
        trace.restart()
        for batch in batches:
            loop.step(rollout_groups(context, batch, [[0.0] * len(each.completion_ids) for each in batch]), 0)
    return trace


def trace_sft(context: Context, batches: Sequence[Sequence[Example]]) -> Trace:
    with traced(context.source, "cuda") as trace:
        with torch.device("meta"):
            policy = trainable_policy(context.source, Adapter(), context.recipe)
        optimizer = torch.optim.AdamW(policy.parameters, fused=True)
        trace.restart()
        for batch in batches:
            policy.backward(batch, lambda _, logprobs: -logprobs.sum())
            torch.nn.utils.clip_grad_norm_(policy.parameters, 1.0)
            optimizer.step()
    return trace


def trace_trl(context: Context, batches: Sequence[Sequence[Example]], micro_batch: int = 4) -> Trace:
    """The pass that TRL's GRPO makes: padded rows through transformers and peft, with no checkpointing.

    Its output layer is a Triton kernel, which cannot be traced, so ours stands in.
    """
    recipe, source = context.recipe, context.source
    with traced(source, "cuda") as trace:
        with torch.device("meta"):
            config = LoraConfig(r=recipe.lora.r, target_modules=lora_targets(recipe, source))
            model = get_peft_model(source.instance(), config, autocast_adapter_dtype=False)
        head = Head(model.get_output_embeddings().weight)
        trace.restart()
        for rows in (rows for batch in batches for rows in batched(batch, micro_batch)):
            ids = torch.ones(
                len(rows), max(len(row.input_ids) for row in rows), dtype=torch.long, device="meta"
            )
            hidden = model.get_decoder()(ids, attention_mask=ids, use_cache=False).last_hidden_state
            scored = ids.flatten()[: sum(len(row.completion_ids) for row in rows)]
            ChunkedLogprobs.apply(hidden.flatten(0, 1)[scored], head, scored, 1.0).sum().backward()
    return trace


class Replay(BuiltinSampler):
    """The real scheduler. It is its own decoder, which computes nothing and notes the size of each step."""

    VOCABULARY, prefill_tokens = 128, SharingDecoder.prefill_tokens

    def __init__(self, context: Context, lengths: Sequence[int], slots: int) -> None:
        super().__init__(context.source, SamplerConfig(batch_size=slots))
        self._lengths: dict[Future, int] = defaultdict(iter(lengths).__next__)
        self._written: list[int] = []
        self.steps: DecodingSteps = []

    def decoder(self, *_: int) -> Self:
        return self

    def goes_on(self, rollout: Rollout, decoding: Decoding) -> bool:
        return len(rollout.token_ids) < self._lengths[rollout.completion]

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> torch.Tensor:
        self._written += [0] * len(prompts)
        return torch.zeros(len(prompts), self.VOCABULARY)

    def keep(self, rows: list[int]) -> None:
        self._written = [self._written[row] + 1 for row in rows]

    def step(self, tokens: list[int]) -> torch.Tensor:
        self.steps.append((len(tokens), sum(self._written)))
        return torch.zeros(len(tokens), self.VOCABULARY)


@dataclass(frozen=True, kw_only=True)
class TracedCosts(Costs):
    context: Context
    steps: int

    @property
    def grpo_batches(self) -> list[Sequence[Example]]:
        grpo = self.recipe.grpo
        return typical_batches(self.recipe, grpo.prompts_per_step, grpo.num_generations, self.steps)

    @cached_property
    def grpo_trace(self) -> Trace:
        return trace_grpo(self.context, self.grpo_batches)

    def grpo_step(self) -> float:
        return self.grpo_trace.seconds(self.card) / self.steps

    def sft_step(self) -> float:
        batches = typical_batches(self.recipe, self.recipe.sft.batch_size, 1, self.steps)
        return trace_sft(self.context, batches).seconds(self.card) / self.steps

    def decoding_steps(self, lengths: Sequence[int], group: int, slots: int) -> DecodingSteps:
        replay, prompt = Replay(self.context, lengths, slots), Prompt([], (0,) * OWN_TOKENS)
        replay.sample(
            [Request(prompt, seeds) for seeds in batched(range(len(lengths)), group)], Decoding(1, 1.0)
        )
        return replay.steps

    def flight_steps(self, lengths: Sequence[int], slots: int) -> DecodingSteps:
        context, grpo, replay = self.context, self.recipe.grpo, Replay(self.context, lengths, slots)
        solver, end = Solver(replay, context.source.chat, context.grader, 0), grpo.flight_end(0)
        curriculum = Curriculum(context.splits.train, 0, grpo.num_generations)
        state = TrainingState([torch.zeros(1)], grpo, curriculum)
        rollouts = Rollouts(self.recipe, solver, context.reward, state, [()], end)
        for state.global_step in range(end):
            rollouts.deal()
        return replay.steps


def fullest_pass(plan: Plan) -> Trace:
    """One pass that is as full as the settings allow, with the longest prompt and completions."""
    recipe = plan.context.recipe
    whole, rest = divmod(recipe.memory.tokens_at_once - LONGEST_PROMPT, recipe.max_new_tokens)
    lengths = [recipe.max_new_tokens] * max(whole, 1) + [max(rest, 1)]
    return trace_grpo(plan.context, [examples_of(lengths, len(lengths), LONGEST_PROMPT - SHARED_TOKENS)])
