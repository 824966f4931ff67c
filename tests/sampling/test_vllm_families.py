"""Today's families on a real vLLM engine. Run by tests/vllm_env.sh."""

import pytest
from runs import make_recipe, read_rows, run
from tiny import MULTIMODAL, family_tokenizer

pytest.importorskip("vllm")

WIDE = {"hidden_size": 256, "head_dim": 64}
FAMILIES = {
    "qwen3": ("qwen3", WIDE),
    "gemma3_text": (
        "gemma3",
        WIDE | {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 16},
    ),
    "qwen3_5_text": (
        "qwen3_5_think",
        WIDE | {"layer_types": ["linear_attention", "full_attention"], "linear_num_value_heads": 16},
    ),
}
FAMILIES |= {wrapper: FAMILIES[MULTIMODAL[wrapper][0]] for wrapper in ("gemma3", "qwen3_5")}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_engine_follows_the_adapter_and_loads_the_export(family, tmp_path):
    template, shape = FAMILIES[family]
    recipe = make_recipe(tmp_path, architecture=family, tokenizer=family_tokenizer(template), **shape)
    vllm = ["sampler.backend=vllm", "sampler.kv_cache_gb=0.25", "eval.temperature=0", "data.max_test=8"]
    # On a CPU, vLLM has Qwen3.5's recurrent layers only in bf16.
    dtype, tolerance = ("bfloat16", 0.03) if family.startswith("qwen3_5") else ("float32", 1e-3)
    vllm.append(f"dtype={dtype}")
    run(recipe, tmp_path / "run", *vllm, "grpo.steps=3", "grpo.steps_per_generation=1", "grpo.keep=last")
    assert max(step["logprob_gap"] for step in read_rows(tmp_path / "run/grpo/metrics.jsonl")[1:]) < tolerance

    run(recipe, tmp_path / "again", *vllm, "stages=eval", f"model={tmp_path / 'run/merged'}")
    trained, exported = (
        [row["text"] for row in read_rows(tmp_path / file / "trajectories.jsonl")]
        for file in ("run/eval/grpo", "again/eval/base")
    )
    assert exported == trained
    assert all(text.startswith("Answer: ") for text in exported)
