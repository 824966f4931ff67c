"""Faults that a CPU forgives and a GPU does not. Each is planted in one line of the real code."""

import inspect
import textwrap

import pytest
import torch
from tiny import make_model, random_adapter, recipe_for

from manymodes.config.schema import SamplerConfig
from manymodes.engine.lora import trainable_policy
from manymodes.models.policy import ChunkedLogprobs
from manymodes.models.tree import FlashAttention
from manymodes.records import Example, Prompt
from manymodes.sampling.builtin import BuiltinFlight, BuiltinSampler
from manymodes.sampling.cuda_graphs import CudaGraphs
from manymodes.sampling.decoders import SharingDecoder
from manymodes.sampling.interface import Decoding, Request

MIXED, CAPTURE, FREED, DIFFERS = "same device", "stream is capturing", "was freed", "differs from the trainer"
ROWS = "torch.arange(len(tokens), device=self._device)"
FAULTS = {
    "host tensor": (
        FlashAttention.__init__,
        "upload(np.concatenate(branches), device)",
        "torch.tensor(np.concatenate(branches))",
        MIXED,
    ),
    "host tensor in backward": (ChunkedLogprobs.backward, "* slopes", "* slopes * torch.ones(1)", MIXED),
    "numpy": (BuiltinFlight._extend, "tokens.tolist()", "tokens.numpy().tolist()", "to numpy"),
    "recorded wait": (SharingDecoder._advance, ROWS, f"{ROWS} * bool(positions.any())", CAPTURE),
    "recorded mask": (SharingDecoder._advance, ROWS, f"{ROWS}[positions >= 0]", CAPTURE),
    "recorded upload": (SharingDecoder._advance, ROWS, "upload(range(len(tokens)), self._device)", CAPTURE),
    "recorded host index": (SharingDecoder._advance, ROWS, "torch.arange(len(tokens))", CAPTURE),
    "default stream": (CudaGraphs._record, "self._stream", "torch.cuda.current_stream()", "non-default"),
    "inputs not copied": (CudaGraphs.run, "recorded_inputs.copy_(inputs)", "pass", DIFFERS),
    "graph of a freed cache": (SharingDecoder._reserve, "self._graphs.forget()", "pass", FREED),
    "freed workspace": (CudaGraphs._record, "self._first or graph", "graph", FREED),
    "64-bit edges": (FlashAttention.__init__, "torch.int32", "torch.int64", "int32"),
    "short maximum": (FlashAttention.__init__, ".max()", ".min()", "outside its maximum"),
    "fp32 keys": (
        FlashAttention.__call__,
        "query, key, value, *",
        "query, key.float(), value, *",
        "same dtype",
    ),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("model"), "qwen2", source={"dtype_name": "auto"})


def sample_and_train(source):
    sampler, adapter = BuiltinSampler(source, SamplerConfig()), random_adapter(source, size=0.03)
    sampler.use(adapter)
    for prompt in ((1, 2, 3), (4, 5, 6)):
        (group,) = sampler.sample([Request(Prompt([], prompt), (0, 1, 2))], Decoding(5, 1.0))
    policy = trainable_policy(source, adapter, recipe_for(source))

    def loss_of(index, logprobs):
        assert logprobs.tolist() == pytest.approx(group[index].logprobs, abs=0.1), DIFFERS
        return logprobs.sum()

    loss = policy.backward([Example(prompt, each.token_ids) for each in group], loss_of)
    assert loss.is_cuda and all(each.grad.is_cuda for each in policy.parameters)


def test_the_code_passes_as_it_is(source):
    assert (source.device.type, source.dtype) == ("cuda", torch.bfloat16)
    sample_and_train(source)


@pytest.mark.parametrize(("function", "right", "wrong", "message"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(source, monkeypatch, function, right, wrong, message):
    text, defined = textwrap.dedent(inspect.getsource(function)).removeprefix("@staticmethod"), {}
    assert text.count(right) == 1
    exec(text.replace(right, wrong), function.__globals__, defined)
    monkeypatch.setattr(function, "__code__", defined[function.__name__].__code__)
    with pytest.raises((RuntimeError, TypeError, AssertionError), match=message):
        sample_and_train(source)
