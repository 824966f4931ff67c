"""GRPO on a real vLLM engine."""

from importlib.util import find_spec
from statistics import fmean

import pytest
from runs import make_recipe, read_rows, run
from toy import TOY_GRPO

from manymodes.engine.lora import frozen_policy, trained_adapter
from manymodes.models.adapter import Adapter
from manymodes.rl.loop import GrpoLoop

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="needs vllm")


def test_rollouts_follow_the_adapter_and_the_reward_rises(tmp_path, monkeypatch):
    gaps_to_previous, adapters, step = [], [Adapter()], GrpoLoop.step

    def observed_step(loop, groups, staleness):
        (before,) = frozen_policy(loop.context.source, adapters[-1], loop.context.recipe).logprobs(
            groups[0].examples[:1]
        )
        gaps_to_previous.append(
            (before - before.new_tensor(groups[0].completions[0].logprobs)).abs().mean().item()
        )
        adapters.append(trained_adapter(loop.policy.model))
        return step(loop, groups, staleness)

    monkeypatch.setattr(GrpoLoop, "step", observed_step)
    recipe = make_recipe(tmp_path, hidden_size=256)
    settings = [
        "sampler.backend=vllm",
        "sampler.kv_cache_gb=0.25",
        "stages=grpo,eval,export",
        "grpo.learning_rate=2e-3",
        "grpo.prompts_per_step=10",
        "grpo.steps=32",
    ]
    summary = run(recipe, tmp_path / "run", *TOY_GRPO, *settings)

    steps = read_rows(tmp_path / "run/grpo/metrics.jsonl")[1:]
    # The first update has a learning rate of zero; the next three each move the samples with them.
    for row, gap_to_previous in zip(steps[2:5], gaps_to_previous[2:5], strict=True):
        assert row["logprob_gap"] < gap_to_previous / 3
    assert min(step["reward"] for step in steps[-3:]) > max(step["reward"] for step in steps[:3]) + 0.05
    assert list(summary["eval"]) == ["base", "grpo"]


def test_a_run_learns_from_rollouts_that_span_updates(tmp_path):
    settings = ["sampler.backend=vllm", "sampler.kv_cache_gb=0.25", "grpo.steps_per_generation=3"]
    settings += ["grpo.learning_rate=3e-3", "grpo.prompts_per_step=8", "grpo.num_generations=2"]
    recipe = make_recipe(tmp_path, hidden_size=256, eos_token_id=list(range(200, 230)))
    run(
        recipe,
        tmp_path / "run",
        *TOY_GRPO,
        *settings,
        "max_new_tokens=40",
        "grpo.steps=60",
        "grpo.save_steps=60",
    )
    steps = read_rows(tmp_path / "run/grpo/metrics.jsonl")[1:]
    assert 2 < max(step["staleness"] for step in steps) <= 4
    assert fmean(step["reward"] for step in steps[-10:]) > fmean(step["reward"] for step in steps[:10]) + 0.03
