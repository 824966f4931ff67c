from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import PROJECTIONS, make_model, merged, plain_logprobs, random_adapter, recipe_for

from manymodes.engine.lora import frozen_policy, trainable_policy, trained_adapter
from manymodes.models import policy as policy_module
from manymodes.models.adapter import Adapter
from manymodes.models.flat import Head
from manymodes.models.policy import ChunkedLogprobs, micro_batches
from manymodes.models.tree import PrefixTree
from manymodes.pipeline.footprint import activation_bytes
from manymodes.records import Example

# Two symbols and repeated runs make deep shared prefixes that span attention blocks.
tokens = st.lists(st.tuples(st.integers(1, 2), st.integers(1, 40)), min_size=1, max_size=4).map(
    lambda runs: tuple(token for token, length in runs for _ in range(length))
)
examples = st.lists(st.builds(Example, tokens, tokens), min_size=1, max_size=8)


@given(examples, st.integers(1, 600))
@settings(max_examples=30)
def test_any_batch_scores_like_its_separate_sequences(llama, batch, budget):
    adapter = random_adapter(llama)
    policy = frozen_policy(llama, adapter, recipe_for(llama, memory={"micro_batch_tokens": budget}))
    plain = merged(llama, adapter)
    for example, logprobs in zip(batch, policy.logprobs(batch), strict=True):
        expected = plain_logprobs(plain, example.prompt_ids, example.completion_ids)
        torch.testing.assert_close(logprobs, expected, atol=1e-4, rtol=0)


@given(st.lists(tokens, min_size=1, max_size=8))
def test_each_distinct_prefix_is_one_node(sequences):
    tree = PrefixTree(sequences, torch.device("cpu"))
    prefixes = {sequence[: end + 1] for sequence in sequences for end in range(len(sequence))}
    assert len(tree.tokens) == len(prefixes)
    assert [tuple(tree.tokens[path].tolist()) for path in tree.paths] == sequences


@given(examples, st.integers(1, 600))
def test_micro_batches_hold_every_example_once_within_budget(batch, budget):
    batches = list(micro_batches(batch, range(len(batch)), budget))
    assert sorted(index for indices in batches for index in indices) == list(range(len(batch)))
    for indices in batches:
        nodes = len(PrefixTree([batch[index].input_ids for index in indices], torch.device("cpu")).tokens)
        assert nodes <= budget or len(indices) == 1


def test_a_group_that_fits_is_not_split():
    batch = [Example((prompt,) * 10, (member,) * 11) for prompt in (1, 2) for member in range(4)]
    assert list(micro_batches(batch, range(8), budget=80)) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_chunked_logprobs_and_gradients_equal_the_plain_ones(monkeypatch):
    monkeypatch.setattr(policy_module, "LOGITS_PER_CHUNK", {"cpu": 1})
    torch.manual_seed(0)
    hidden, head = torch.randn(700, 8, requires_grad=True), torch.randn(50, 8)
    targets, weights = torch.randint(50, (700,)), torch.randn(700)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.shape) or t, lambda t: t):
        chunked = ChunkedLogprobs.apply(hidden, Head(head), targets, 0.7)
    plain = (hidden @ head.T / 0.7).log_softmax(-1)[range(700), targets]
    torch.testing.assert_close(chunked, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each @ weights, hidden)[0] for each in (chunked, plain)))
    assert saved == [hidden.shape]


@pytest.mark.parametrize(
    ("architecture", "shape", "shares"),
    [
        ("qwen3", {"head_dim": 32}, True),
        ("mistral", {"sliding_window": None}, True),
        ("llama", {"attention_dropout": 0.5}, True),
        ("gemma2", {"head_dim": 16, "sliding_window": 4, "final_logit_softcapping": 2.0}, True),
        ("granite", {"logits_scaling": 4.0}, False),
    ],
)
def test_other_architectures_score_like_their_own_forward(architecture, shape, shares, tmp_path):
    source = make_model(tmp_path, architecture, **shape)
    adapter = random_adapter(source)
    policy = trainable_policy(source, adapter, recipe_for(source))
    batch = [Example(tuple(range(20)), (member, 5, 6, 7)) for member in range(3)]
    assert bool(policy.flat) == shares
    for example, logprobs in zip(batch, policy.logprobs(batch), strict=True):
        expected = plain_logprobs(merged(source, adapter), example.prompt_ids, example.completion_ids)
        torch.testing.assert_close(logprobs, expected, atol=1e-4, rtol=0)


def test_a_snapshot_of_the_policy_scores_like_the_policy(llama, tmp_path):
    recipe, parent = recipe_for(llama), random_adapter(llama)
    policy = trainable_policy(llama, parent, recipe)
    for parameter in policy.model.parameters():
        if parameter.requires_grad:
            parameter.data.normal_(std=0.1)
    Adapter.stack([parent, trained_adapter(policy.model)]).save(tmp_path)
    snapshot = frozen_policy(llama, Adapter.load(tmp_path, llama.device), recipe)
    batch = [Example((1, 2, 3), (4, 5, 6))]
    torch.testing.assert_close(snapshot.logprobs(batch), policy.logprobs(batch))


def test_the_activation_estimate_is_near_what_autograd_keeps(tmp_path):
    source = make_model(tmp_path, "qwen2", hidden_size=256, intermediate_size=1024, num_hidden_layers=16)
    recipe = recipe_for(source, max_new_tokens=100, memory={"micro_batch_tokens": 600})
    policy = trainable_policy(source, random_adapter(source), recipe)
    kept = {}

    def record(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        policy.backward(
            [Example((n,) * 50, (n,) * 100) for n in range(4)], lambda _, logprobs: logprobs.sum()
        )
    for parameter in policy.model.parameters():
        kept.pop(parameter.untyped_storage().data_ptr(), None)
    estimate = activation_bytes(recipe, source, longest=150, key_value=256, itemsize=4, on_cpu=True)
    assert 1.0 <= estimate / sum(kept.values()) <= 1.4


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize(
    ("architecture", "shape", "options", "targets", "tolerance"),
    [
        ("qwen3", {"head_dim": 32}, {}, PROJECTIONS, 1e-4),
        ("llama", {"attention_bias": True, "mlp_bias": True}, {}, ("q_proj", "v_proj", "up_proj"), 1e-4),
        (
            "llama",
            {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 1e4}},
            {},
            ("o_proj",),
            1e-4,
        ),
        ("qwen2", {}, {"load_in_4bit": True}, PROJECTIONS, 1e-3),
        ("qwen2", {}, {"dtype_name": "bfloat16"}, ("k_proj", "gate_proj", "down_proj"), 0.1),
        ("qwen2", {}, {"dtype_name": "bfloat16", "load_in_4bit": True}, PROJECTIONS, 0.1),
    ],
)
def test_the_networks_gradient_is_that_of_the_models_own_layers(
    architecture, shape, options, targets, tolerance, checkpointing, tmp_path
):
    source = make_model(tmp_path, architecture, source=options, **shape)
    recipe = recipe_for(
        source, lora={"r": 4, "target_modules": targets}, memory={"gradient_checkpointing": checkpointing}
    )
    policy = trainable_policy(source, random_adapter(source, size=0.03), recipe)
    parameters = [parameter for parameter in policy.model.parameters() if parameter.requires_grad]
    for parameter in parameters:
        parameter.data.normal_(std=0.02)
    batch = [Example(tuple(range(70)), tuple(range(member, 120))) for member in (0, 5, 9)]

    def gradients(policy):
        policy.backward(batch, lambda index, logprobs: (index - 0.7) * logprobs.sum())
        return [parameter.grad for parameter in parameters]

    for ours, plain in zip(gradients(policy), gradients(replace(policy, flat=None)), strict=True):
        assert (ours - plain).norm() <= tolerance * plain.norm()


def test_joined_weights_take_no_memory_of_their_own(tmp_path):
    source = make_model(tmp_path)
    earlier, joined = source.instance(), source.fast_llama.layers[0].qkv.frozen.weight
    storage = earlier.model.layers[0].self_attn.v_proj.weight.untyped_storage()
    assert storage.data_ptr() == joined.data_ptr()
