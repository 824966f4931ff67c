"""Each family's tiny model trains and samples like its own forward pass on separate sequences."""

import pytest
import torch
from tiny import make_family, make_model, merged, plain_logprobs, random_adapter, recipe_for
from transformers import DynamicCache

from manymodes.config.schema import SamplerConfig
from manymodes.engine.lora import trainable_policy
from manymodes.records import Example, Prompt
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Decoding, Request

MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 9}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
LINEAR = {
    f"linear_{name}": size
    for name, size in [
        ("key_head_dim", 16),
        ("value_head_dim", 16),
        ("num_key_heads", 2),
        ("num_value_heads", 4),
    ]
}
FLAT = {
    "mistral": {"sliding_window": 9},
    "gemma2": MIXED | {"head_dim": 16, "attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0},
    "gemma3_text": MIXED | {"head_dim": 16},
    "gemma4_text": MIXED
    | {
        "head_dim": 16,
        "global_head_dim": 32,
        "vocab_size_per_layer_input": 264,
        "hidden_size_per_layer_input": 8,
    },
    "smollm3": {"no_rope_layer_interval": 2},
    "phi3": {},
    "qwen3_moe": EXPERTS,
    "gpt_oss": MIXED | {"head_dim": 16, "num_local_experts": 4, "num_experts_per_tok": 2},
    "olmo2": {},
}
PADDED = {
    "granite": {"logits_scaling": 4.0},
    "mamba": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": LINEAR | {"layer_types": ["linear_attention", "full_attention"], "head_dim": 32},
}
BATCH = [
    Example((*range(12), *range(prompt, 50)), (*[7] * (member % 3), *range(member, 20 + 9 * member)))
    for prompt in (30, 40)
    for member in range(3)
]


@pytest.fixture(scope="module", params=[*FLAT, *PADDED])
def source(request, tmp_path_factory):
    shape = (FLAT | PADDED)[request.param] | {"eos_token_id": list(range(9))}
    source = make_model(tmp_path_factory.mktemp(request.param), request.param, **shape)
    assert source.runs_flat == (request.param in FLAT)
    return source


def tokens_of_an_exact_gradient(source, checkpointing=False):
    """How many tokens the model read for it."""
    recipe = recipe_for(source, memory={"gradient_checkpointing": checkpointing})
    policy, passes = trainable_policy(source, random_adapter(source, size=0.03), recipe), []
    for parameter in policy.parameters:
        parameter.data.normal_(std=0.03)
    embeddings = policy.model.get_input_embeddings()
    hook = embeddings.register_forward_hook(lambda _, tokens, __: passes.append(tokens[0].numel()))
    policy.backward(BATCH, lambda index, logprobs: (index - 2.2) * logprobs.sum())
    hook.remove()
    total = sum(
        (index - 2.2) * plain_logprobs(policy.model, each.prompt_ids, each.completion_ids).sum()
        for index, each in enumerate(BATCH)
    )
    expected = torch.cat([each.flatten() for each in torch.autograd.grad(total, policy.parameters)])
    ours = torch.cat([each.grad.flatten() for each in policy.parameters])
    assert (ours - expected).norm() <= 1e-4 * expected.norm()
    return sum(passes)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_the_gradient_is_that_of_separate_sequences_and_a_prompt_is_read_once(source, checkpointing):
    is_shared = tokens_of_an_exact_gradient(source, checkpointing) < sum(len(e.input_ids) for e in BATCH)
    fails_the_trial = source.config.model_type == "mamba"
    assert is_shared == (source.runs_flat or not (checkpointing or fails_the_trial))


@pytest.mark.parametrize("family", ["Qwen3-VL", "Qwen3.5", "Ministral-3", "Gemma-3", "Gemma-4"])
def test_so_is_that_of_a_decoder_in_a_multimodal_wrapper(family, tmp_path):
    assert tokens_of_an_exact_gradient(make_family(tmp_path, family)) < sum(len(e.input_ids) for e in BATCH)


def test_a_state_that_carries_no_gradient_is_not_forked(tmp_path, monkeypatch):
    update = DynamicCache.update_recurrent_state
    monkeypatch.setattr(
        DynamicCache, "update_recurrent_state", lambda self, state, layer: update(self, state.detach(), layer)
    )
    source = make_model(tmp_path, "qwen3_5_text", **PADDED["qwen3_5_text"])
    assert tokens_of_an_exact_gradient(source) >= sum(len(each.input_ids) for each in BATCH)


def test_prompts_are_sampled_together_with_the_adapted_models_logprobs(source):
    sampler, adapter = BuiltinSampler(source, SamplerConfig(batch_size=6)), random_adapter(source, size=0.03)
    requests = [Request(Prompt([], tuple(range(10, 15 + 7 * n))), (1, 2, 3)) for n in range(3)]
    sampler.use(adapter)
    plain = merged(source, adapter)
    for request, group in zip(requests, sampler.sample(requests, Decoding(24, 1.0)), strict=True):
        for completion in group:
            expected = plain_logprobs(plain, request.prompt.token_ids, completion.token_ids)
            assert completion.logprobs == pytest.approx(expected.tolist(), abs=2e-4)


@pytest.mark.parametrize("architecture", ["gpt_bigcode", "nemotron"])
def test_layers_that_cannot_run_flat_take_padded_batches(architecture, tmp_path):
    assert not make_model(tmp_path, architecture).runs_flat


@pytest.mark.parametrize("method", ["mxfp4", "fp8"])
def test_a_checkpoint_that_was_published_quantised_is_unpacked(method, tmp_path, monkeypatch):
    source = make_model(tmp_path)
    source.config.quantization_config = {"quant_method": method}
    monkeypatch.setattr(source, "_read", lambda _, **options: options["quantization_config"])
    unpacking = source.load()
    assert (unpacking.quant_method, unpacking.get_loading_attributes()["dequantize"]) == (method, True)
