"""The GPU's kernels and graphs. Without a GPU, `tests/test_pretend_cuda.py` gives them a pretend one."""

import pytest
import torch
from tiny import make_model, merged, plain_logprobs, random_adapter, recipe_for

from manymodes.config.schema import SamplerConfig
from manymodes.engine.lora import trainable_policy
from manymodes.records import Example, Prompt
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Decoding, Request

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SHAPES = {"qwen2": {}, "qwen3": {"head_dim": 128}}
BATCH = [
    Example((*range(30), *range(prompt, 90)), (*[7] * (member % 3), *range(member, 70 + 20 * member)))
    for prompt in (40, 50)
    for member in range(5)
] + [Example((*range(30), *range(40, 90)), (0, 1, 2))]  # It ends inside another one.


@pytest.fixture(params=SHAPES)
def source(request, tmp_path):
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
    requests = [Request(Prompt([], tuple(range(10, 20 + 30 * n))), tuple(range(6))) for n in range(4)]
    for seed, tokens in enumerate((40, 10)):
        sampler.use(adapter := random_adapter(source, seed, size=0.05))
        groups = sampler.sample(requests, Decoding(tokens, 1.0))
        pairs = [(r.prompt, each) for r, group in zip(requests, groups, strict=True) for each in group]
        examples = [Example(prompt.token_ids, each.token_ids) for prompt, each in pairs]
        found = torch.tensor([value for _, each in pairs for value in each.logprobs])
        assert_as_exact_as_transformers(source, adapter, examples, found)


def test_in_fp32_the_graphs_of_several_lengths_give_the_adapted_models_logprobs(tmp_path):
    source = make_model(tmp_path, "qwen2", eos_token_id=list(range(3)))
    sampler = BuiltinSampler(source, SamplerConfig(batch_size=24))
    requests = [Request(Prompt([], tuple(range(10, 20 + 30 * n))), tuple(range(9))) for n in range(4)]
    sampler.use(adapter := random_adapter(source))
    plain = merged(source, adapter)
    for request, group in zip(requests, sampler.sample(requests, Decoding(60, 0.5)), strict=True):
        for completion in group:
            expected = plain_logprobs(plain, request.prompt.token_ids, completion.token_ids, 0.5)
            assert completion.logprobs == pytest.approx(expected.tolist(), abs=1e-4)
