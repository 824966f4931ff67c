"""The plan's arithmetic against a trace of the real code, at the widths of Qwen2.5-7B."""

from itertools import batched

import pytest
import torch
from paper_run import UNTRACED
from traced_costs import TracedCosts, fullest_pass, paper_plan, trace_trl
from tracing import Trace

from manymodes.pipeline.cards import card_named
from manymodes.pipeline.duration import Costs, completion_lengths

A100 = card_named("a100-80")


def test_a_trace_counts_arithmetic_traffic_and_live_bytes():
    with Trace() as trace:
        left, right = torch.empty(10, 20, device="meta"), torch.empty(20, 30, device="meta")
        (left @ right).T  # noqa: B018
    assert trace.kernels == [("mm", 2 * 10 * 20 * 30, 4 * (200 + 600 + 300))]
    assert (trace.peak, trace.live) == (4 * (200 + 600 + 300), 4 * (200 + 600))


@pytest.mark.parametrize(
    ("card", "qlora", "checkpointing"),
    [("a100-80", False, False), ("a6000-48", False, True), ("rtx4090-24", True, False)],
)
def test_the_memory_estimate_is_a_little_above_the_trace(tmp_path, card, qlora, checkpointing):
    plan = paper_plan(
        tmp_path, card_named(card), f"load_in_4bit={qlora}", f"memory.gradient_checkpointing={checkpointing}"
    )
    parts = plan.footprint.parts(plan.context.recipe)
    estimate = sum(size for name, size in parts.items() if name not in UNTRACED)
    assert 1 <= estimate / fullest_pass(plan).peak <= 1.25


@pytest.fixture(scope="module")
def costs(tmp_path_factory):
    context = paper_plan(tmp_path_factory.mktemp("costs"), A100, num_hidden_layers=6).context
    given = context.recipe, context.source, A100, 140, 80, 150
    return Costs(*given), TracedCosts(*given, context=context, steps=1)


def test_the_projected_steps_agree_with_the_trace(costs):
    estimated, traced = costs
    assert estimated.grpo_step() == pytest.approx(traced.grpo_step(), rel=0.15)
    assert estimated.sft_step() == pytest.approx(traced.sft_step(), rel=0.15)
    assert trace_trl(traced.context, traced.grpo_batches).seconds(A100) > traced.grpo_step()


@pytest.mark.parametrize("slots", [16, 64])
def test_the_projected_decoding_agrees_with_the_scheduler(costs, slots):
    lengths = completion_lengths(costs[0].recipe, 64)
    estimated, replayed = (
        costs[0].decoding_steps(lengths, 1, slots),
        costs[1].decoding_steps(lengths, 1, slots),
    )
    assert len(estimated) == pytest.approx(len(replayed), rel=0.2)
    assert torch.tensor(estimated).sum(0).tolist() == pytest.approx(
        torch.tensor(replayed).sum(0).tolist(), rel=0.02
    )


def test_the_projected_flight_agrees_with_the_scheduler_and_beats_batches_of_its_size(costs):
    estimated, traced = costs
    grpo = estimated.recipe.grpo
    lengths = completion_lengths(estimated.recipe, grpo.flight_end(0) * 16)
    replayed = len(traced.flight_steps(lengths, 256))
    assert len(estimated.flight_steps(lengths, 256)) == pytest.approx(replayed, rel=0.1)
    assert replayed < 0.9 * sum(map(max, batched(lengths, grpo.steps_per_generation * 16)))
