"""Whole runs on a GPU. Without one, `tests/test_pretend_cuda.py` gives them a pretend one."""

import pytest
import torch
from runs import Killed, fail_on_call, make_recipe, read_rows, run, write_rows
from safetensors.torch import load_file
from tiny import FAMILIES

from manymodes.rl.loop import GrpoLoop
from manymodes.sft.trainer import CompletionTrainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SHORT = ["sft.epochs=3", "grpo.steps=4", "grpo.save_steps=2", "grpo.eval_steps=4", "grpo.num_generations=4"]
SHORT += ["data.max_train=16", "data.max_test=4", "data.validation_size=4", "eval.base=false"]
SHORT += ["reward.function=toy.low_token_share", "reward.grade_truncated=true"]


def check(summary, folder, gap):
    """The sampler and the trainer are two codes for one model, so their gap shows a fault in either."""
    steps = [row for row in read_rows(folder / "grpo/metrics.jsonl")[1:] if row["trained_tokens"]]
    fresh = [row["logprob_gap"] for row in steps if not row["staleness"]]
    assert fresh and max(fresh) < gap
    assert all(row["grad_norm"] > 0 for row in steps)
    losses = [row["loss"] for row in read_rows(folder / "sft/metrics.jsonl")]
    assert losses[-1] < 0.9 * losses[0]
    assert summary["eval"]["grpo"]["n"] == 4


def weights(folder):
    return load_file(folder / "merged/model.safetensors")


def test_a_run_in_fp32_resumes_in_both_stages_to_the_weights_of_an_unbroken_one(
    recipe, tmp_path, monkeypatch
):
    check(run(recipe, tmp_path / "whole", *SHORT), tmp_path / "whole", 1e-4)
    sft_steps = fail_on_call(monkeypatch, CompletionTrainer, "training_step", 9)
    grpo_steps = fail_on_call(monkeypatch, GrpoLoop, "step", 4)
    for _ in range(2):
        with pytest.raises(Killed):
            run(recipe, tmp_path / "broken", *SHORT)
    summary = run(recipe, tmp_path / "broken", *SHORT)
    assert (len(sft_steps), len(grpo_steps)) == (summary["sft"]["steps"] + 2, 4 + 2)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [["grpo.beta=0.01"], ["load_in_4bit=true", "memory.gradient_checkpointing=true"]],
    ids=["kl", "qlora"],
)
def test_a_run_in_bf16(recipe, tmp_path, settings):
    check(run(recipe, tmp_path, *SHORT, "dtype=auto", *settings), tmp_path, 0.05)


def test_modes_and_rested_problems_survive_a_resumption(recipe, tmp_path, monkeypatch):
    rows = [
        {"id": f"p{n}", "text": f"Answer: {letter}", "strategy": mode}
        for n in range(60)
        for mode, letter in {"deductive": "A", "abductive": "B"}.items()
    ]
    settings = [*SHORT, f"collect.trajectories={write_rows(tmp_path / 'typed.jsonl', rows)}", "dtype=auto"]
    settings += ["collect.strategies=[deductive, abductive]", "sft.announce_mode=true", "max_new_tokens=30"]
    settings += ["grpo.spread_modes=true", "grpo.rest_tied_problems=true", "stages=sft,grpo,eval"]
    fail_on_call(monkeypatch, GrpoLoop, "step", 3)
    with pytest.raises(Killed):
        run(recipe, tmp_path / "run", *settings)
    check(run(recipe, tmp_path / "run", *settings), tmp_path / "run", 0.05)


@pytest.mark.parametrize("family", ["LFM2", "Gemma-3-text"])
def test_a_hybrid_model_and_one_with_windows_run_on_their_own_layers(family, tmp_path):
    architecture, _, shape = FAMILIES[family]
    recipe = make_recipe(tmp_path, architecture=architecture, **shape)
    check(run(recipe, tmp_path / "run", *SHORT, "dtype=auto"), tmp_path / "run", 0.05)
