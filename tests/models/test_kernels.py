"""The GPU's kernels. Elsewhere, flash attention is replaced by its definition, which checks our layouts."""

from itertools import pairwise

import pytest
import torch
from tiny import make_model, merged, plain_logprobs, random_adapter, recipe_for
from torch.nn.functional import scaled_dot_product_attention

from manymodes.config.schema import SamplerConfig
from manymodes.engine.lora import trainable_policy
from manymodes.models import tree
from manymodes.records import Example, Prompt
from manymodes.sampling import decoders
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Decoding, Request

SHAPES = {"qwen2": {}, "qwen3": {"head_dim": 128}}
BATCH = [
    Example((*range(30), *range(prompt, 90)), (*[7] * (member % 3), *range(member, 70 + 20 * member)))
    for prompt in (40, 50)
    for member in range(5)
] + [Example((*range(30), *range(40, 90)), (0, 1, 2))]  # It ends inside another one.


def varlen_by_definition(query, key, value, query_edges, key_edges, most_q, most_k, window_size=None, **_):
    outputs = []
    for (first, last), keys in zip(pairwise(query_edges), pairwise(key_edges), strict=True):
        states = [
            each.transpose(0, 1) for each in (query[first:last], key[slice(*keys)], value[slice(*keys)])
        ]
        rows, columns = states[0].shape[1], states[1].shape[1]
        assert rows <= most_q and columns <= most_k
        seen = torch.ones(rows, columns, dtype=torch.bool).tril(columns - rows) if window_size else None
        outputs.append(scaled_dot_product_attention(*states, seen, enable_gqa=True).transpose(0, 1))
    return torch.cat(outputs)


@pytest.fixture(params=SHAPES)
def source(request, tmp_path, monkeypatch):
    if not torch.cuda.is_available():
        for module in (tree, decoders):
            monkeypatch.setattr(module, "has_flash_attention", lambda _: True)
            monkeypatch.setattr(module, "varlen_attn", varlen_by_definition)
    settings = SHAPES[request.param] | {"eos_token_id": list(range(4))}
    return make_model(tmp_path, request.param, source={"dtype_name": "bfloat16"}, **settings)


def assert_as_exact_as_transformers(source, adapter, examples, found):
    """Both round to bf16, so both are compared with fp32."""
    exact, rounded = (
        torch.cat([plain_logprobs(model, each.prompt_ids, each.completion_ids) for each in examples]).cpu()
        for model in (merged(source, adapter), source.instance(adapter))
    )
    assert (found - exact).abs().mean() < 1.25 * (rounded - exact).abs().mean()
    assert (found - exact).abs().max() < 2.5 * (rounded - exact).abs().max()


def test_a_tree_scores_and_trains_like_its_separate_sequences(source):
    adapter = random_adapter(source, size=0.03)
    policy = trainable_policy(source, adapter, recipe_for(source))
    assert_as_exact_as_transformers(source, adapter, BATCH, torch.cat(policy.logprobs(BATCH)).cpu())

    for parameter in policy.parameters:
        parameter.data.normal_(std=0.02)
    policy.backward(BATCH, lambda index, logprobs: (index - 3.7) * logprobs.sum())
    ours = [parameter.grad for parameter in policy.parameters]
    total = sum(
        (index - 3.7) * plain_logprobs(policy.model, each.prompt_ids, each.completion_ids).sum()
        for index, each in enumerate(BATCH)
    )
    for found, plain in zip(ours, torch.autograd.grad(total, policy.parameters), strict=True):
        assert (found - plain).norm() <= 0.1 * plain.norm()


def test_sampled_logprobs_are_the_adapted_models_from_call_to_call(source):
    sampler = BuiltinSampler(source, SamplerConfig(batch_size=20))
    requests = [Request(Prompt([], tuple(range(10, 20 + 30 * n))), tuple(range(9))) for n in range(4)]
    for seed, tokens in enumerate((150, 20)):
        sampler.use(adapter := random_adapter(source, seed, size=0.05))
        groups = sampler.sample(requests, Decoding(tokens, 1.0))
        pairs = [(r.prompt, each) for r, group in zip(requests, groups, strict=True) for each in group]
        examples = [Example(prompt.token_ids, each.token_ids) for prompt, each in pairs]
        found = torch.tensor([value for _, each in pairs for value in each.logprobs])
        assert_as_exact_as_transformers(source, adapter, examples, found)
