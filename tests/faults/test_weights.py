import pytest
import torch
from safetensors.torch import load_file
from tiny import make_model, random_adapter, recipe_for
from torch.utils._python_dispatch import TorchDispatchMode

from manymodes.config.schema import SamplerConfig
from manymodes.engine.lora import trainable_policy, trained_adapter
from manymodes.export.stage import export
from manymodes.models.adapter import Adapter, Factors
from manymodes.models.projection import Projection
from manymodes.records import Example
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Decoding, Request

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_the_seed_alone_decides_how_an_adapter_starts(llama):
    def start(seed):
        model = trainable_policy(llama, Adapter(), recipe_for(llama, seed=seed)).model
        return torch.cat([down.flatten() for down, _ in trained_adapter(model).factors.values()])

    assert torch.equal(start(0), start(0))
    assert not torch.equal(start(0), start(1))


def test_an_update_below_the_resolution_of_bf16_weights_reaches_the_output():
    layer = torch.nn.Linear(2, 1, bias=False, dtype=torch.bfloat16).requires_grad_(False)
    layer.weight.fill_(1)
    adapter = Adapter({"layer": Factors(torch.tensor([[1.0, 0.0]]), torch.tensor([[1e-3]]))})
    projection = Projection.of({"layer": layer}, torch.bfloat16).adapted(adapter, {})
    # The frozen weights cancel on this row, which leaves the update alone.
    output = projection(torch.tensor([[1.0, -1.0]], dtype=torch.bfloat16))
    assert output.item() == pytest.approx(1e-3, rel=0.01)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("bfloat16", marks=needs_gpu)])
def test_4bit_weights_outlast_new_adapters_and_export_unquantised(tmp_path, dtype):
    source = make_model(tmp_path / "base", source={"load_in_4bit": True, "dtype_name": dtype})
    before = {name: weight.clone() for name, weight in source.instance().state_dict().items()}
    sampler = BuiltinSampler(source, SamplerConfig())
    prompt = source.chat.prompt([{"role": "user", "content": "Why?"}])
    for seed in range(3):
        sampler.use(adapter := random_adapter(source, seed))
        sampler.sample([Request(prompt, (0,))], Decoding(2, 1.0))
    torch.testing.assert_close(source.instance().state_dict(), before, atol=0, rtol=0)

    probes = [(prompt, source.chat.completion_ids("Some words. Answer: B"))]
    result = export(recipe_for(source), source, adapter, probes, "card", tmp_path)
    assert result["gap_to_policy"] < result["base_gap_to_policy"] / 5
    assert min(weight.element_size() for weight in load_file(tmp_path / "model.safetensors").values()) >= 2


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, operation, _types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


def training_pass(source, rollouts, length):
    """A function that takes all the rollouts forwards and backwards in one batch."""
    memory = {"micro_batch_tokens": rollouts * length}
    policy = trainable_policy(source, Adapter(), recipe_for(source, memory=memory))
    examples = [Example((number,), (number,) * length) for number in range(rollouts)]
    return lambda: policy.backward(examples, lambda _, logprobs: logprobs.sum())


def test_a_pass_never_holds_the_logits_of_all_its_tokens(tmp_path):
    train = training_pass(make_model(tmp_path, vocab_size=2**15), rollouts=8, length=128)
    with LargestTensor() as largest:
        train()
    assert 0 < largest.elements <= 8 * 128 * 2**15 / 4


@needs_gpu
def test_the_longest_rollouts_of_a_large_vocabulary_train_within_a_gigabyte(tmp_path):
    source = make_model(tmp_path, "qwen2", source={"dtype_name": "bfloat16"}, vocab_size=151_936)
    train = training_pass(source, rollouts=8, length=1024)  # Their logits would take 2.3 GB in 16 bits.
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    train()
    assert torch.cuda.max_memory_allocated() - held < 2**30
