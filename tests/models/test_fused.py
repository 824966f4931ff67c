"""What a GPU would compile is traced here by the real compiler, which stops short of writing kernels."""

from functools import partial

import pytest
import torch
from tiny import make_model, random_adapter, recipe_for

from manymodes.config.schema import SamplerConfig
from manymodes.engine.lora import trainable_policy
from manymodes.models import kernels
from manymodes.records import Example, Prompt
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Decoding, Request


@pytest.mark.skipif(torch.cuda.is_available(), reason="test_kernels.py compiles them")
def test_fused_functions_trace_whole_in_few_variants_and_change_nothing(tmp_path, monkeypatch):
    source = make_model(tmp_path, "qwen3", head_dim=16)
    recipe = recipe_for(source, memory={"gradient_checkpointing": True})
    sampler = BuiltinSampler(source, SamplerConfig())
    sampler.use(adapter := random_adapter(source))
    policy = trainable_policy(source, adapter, recipe, temperature=0.7)

    def steps():
        for rollouts, temperature in ((1, 0), (3, 0.7), (5, 0.7)):
            prompt = Prompt([], tuple(range(4 * rollouts)))
            (group,) = sampler.sample([Request(prompt, tuple(range(rollouts)))], Decoding(4, temperature))
            examples = [Example(prompt.token_ids, each.token_ids) for each in group]
            policy.backward(examples, lambda _, logprobs: logprobs.sum())
            gradients = [each.grad for each in policy.parameters]
            yield [each.logprobs for each in group], policy.logprobs(examples), gradients

    expected = list(steps())
    monkeypatch.setattr(kernels, "has_fast_kernels", lambda _: True)
    monkeypatch.setattr(kernels, "WIDEST_FLASH_HEAD", 0)
    # With `fullgraph`, a break and too many variants are errors, where a run would only slow down.
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager", fullgraph=True))
    torch.testing.assert_close(list(steps()), expected, atol=1e-4, rtol=1e-4)
