"""GRPO on a real vLLM engine."""

from importlib.util import find_spec

import pytest
from runs import make_recipe, read_rows, run
from toy import TOY_GRPO

from manymodes.models.adapter import Adapter
from manymodes.records import Example
from manymodes.rl.guards import FreshnessGuard

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="needs vllm")


def test_rollouts_follow_the_adapter_and_the_reward_rises(tmp_path, monkeypatch):
    gaps_to_previous, adapters, observe = [], [Adapter()], FreshnessGuard.observe

    def observing(guard, step, groups, current):
        observe(guard, step, groups, current)
        completion = groups[0].completions[0]
        example = Example(groups[0].prompt.token_ids, completion.token_ids)
        (before,) = guard._policy_for(adapters[-1]).logprobs([example])
        gaps_to_previous.append((before - before.new_tensor(completion.logprobs)).abs().mean().item())
        adapters.append(current)

    monkeypatch.setattr(FreshnessGuard, "observe", observing)
    recipe = make_recipe(tmp_path, hidden_size=256)
    settings = [
        "sampler.backend=vllm",
        "sampler.kv_cache_gb=0.25",
        "stages=grpo,eval,export",
        "grpo.learning_rate=2e-3",
        "grpo.prompts_per_step=10",
    ]
    summary = run(recipe, tmp_path / "run", *TOY_GRPO, *settings)

    steps = read_rows(tmp_path / "run/grpo/metrics.jsonl")[1:]
    # The first update has a learning rate of zero; the next three each move the samples with them.
    for step, gap_to_previous in zip(steps[2:5], gaps_to_previous[2:5], strict=True):
        assert step["logprob_gap"] < gap_to_previous / 3
    assert min(step["reward"] for step in steps[-3:]) > max(step["reward"] for step in steps[:3]) + 0.05
    assert list(summary["eval"]) == ["base", "grpo"]
