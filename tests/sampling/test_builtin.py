from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from tiny import check_update_in_flight, make_model, merged, plain_logprobs, random_adapter
from transformers import GenerationConfig

from manymodes.config.schema import SamplerConfig
from manymodes.models.adapter import Adapter
from manymodes.sampling import builtin
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.cuda_graphs import Eager
from manymodes.sampling.interface import Decoding, Request, derive_seeds
from manymodes.sampling.next_token import sample_tokens

ARCHITECTURES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {"head_dim": 32},
    "mistral": {"sliding_window": 4},
    "mamba": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def requests_for(source, prompts=5, count=3, seed=0):
    return [
        Request(
            source.chat.prompt([{"role": "user", "content": "word " * 7 * n}]), derive_seeds(count, seed, n)
        )
        for n in range(prompts)
    ]


def token_ids(groups):
    return [completion.token_ids for group in groups for completion in group]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_logprobs_are_the_adapted_models_while_rows_come_and_go(architecture, tmp_path):
    source = make_model(tmp_path, architecture, eos_token_id=list(range(6)), **ARCHITECTURES[architecture])
    sampler, requests, ended = BuiltinSampler(source, SamplerConfig(batch_size=7)), requests_for(source), []
    for adapter in (random_adapter(source, seed=1), random_adapter(source, seed=2), Adapter()):
        sampler.use(adapter)
        groups, plain = sampler.sample(requests, Decoding(80, 0.6), ended.append), merged(source, adapter)
        for request, group in zip(requests, groups, strict=True):
            for completion in group:
                expected = plain_logprobs(plain, request.prompt.token_ids, completion.token_ids, 0.6)
                assert completion.logprobs == pytest.approx(expected.tolist(), abs=1e-4)
                assert not source.chat.stop_ids & set(completion.token_ids[:-1])
                assert completion.finished or completion.length == 80
        assert len({len(each) for each in token_ids(groups)}) > 2
    assert sum(ended) == 3 * 15


def test_greedy_decoding_is_that_of_generate(llama):
    requests = requests_for(llama, count=1)
    plain = merged(llama, Adapter())
    expected = [
        plain.generate(torch.tensor([ids], device=llama.device), max_new_tokens=20)[0, len(ids) :].tolist()
        for ids in (request.prompt.token_ids for request in requests)
    ]
    sampled = BuiltinSampler(llama, SamplerConfig()).sample(requests, Decoding(20, 0))
    assert list(map(list, token_ids(sampled))) == expected


def test_seeds_decide_the_samples_and_batching_does_not(llama):
    def sample(batch_size, seed):
        sampler = BuiltinSampler(llama, SamplerConfig(batch_size=batch_size))
        return token_ids(sampler.sample(requests_for(llama, seed=seed), Decoding(12, 1.0)))

    assert sample(64, seed=0) == sample(1, seed=0)
    assert len({*sample(64, seed=0), *sample(64, seed=1)}) == 30


def test_the_checkpoints_generation_defaults_do_not_apply(tmp_path):
    source = make_model(tmp_path)
    GenerationConfig(do_sample=True, top_k=1, repetition_penalty=2.0).save_pretrained(tmp_path)
    (request,) = requests_for(source, prompts=1, count=4000)
    counts = Counter(token_ids(BuiltinSampler(source, SamplerConfig()).sample([request], Decoding(1, 1.0))))
    logits = merged(source, Adapter())(torch.tensor([request.prompt.token_ids], device=source.device)).logits
    expected = logits[0, -1].double().softmax(-1).cpu() * 4000
    assert chisquare([counts[(token,)] for token in range(len(expected))], expected).pvalue > 0.001


def test_top_p_renormalises_over_the_tokens_that_survive():
    logits = torch.tensor([[0.1, 0.5, 0.05, 0.35]]).log().expand(4, -1)
    tokens, logprobs = sample_tokens(
        logits, [0, 1, 2, 3], [0.0, 0.58, 0.6, 0.999999], Decoding(1, 1.0, top_p=0.8)
    )
    assert tokens.tolist() == [1, 1, 3, 3]
    assert logprobs.exp().tolist() == pytest.approx([0.5 / 0.85] * 2 + [0.35 / 0.85] * 2)


@given(
    st.lists(st.sampled_from([0.0, 1e-6, 0.1, 3.0]), min_size=1, max_size=24).filter(any),
    st.sampled_from([1, 16, 128]),
    st.floats(0, 1, exclude_max=True),
)
def test_a_draw_is_the_inverse_of_the_distribution_function(pattern, repeats, uniform):
    shares = torch.tensor(pattern * repeats, dtype=torch.float64) / sum(pattern) / repeats
    (token,), (logprob,) = sample_tokens(shares.log()[None], [0], [uniform], Decoding(1, 1.0))
    assert shares[:token].sum() - 1e-5 <= uniform <= shares[: token + 1].sum() + 1e-5
    assert logprob.exp().item() == pytest.approx(shares[token].item(), rel=1e-4)
    assert shares[token] > 0


@pytest.mark.parametrize("temperature", [0.05, 1.0])
def test_whatever_rollouts_share_is_computed_once_and_ended_ones_cost_nothing(
    tmp_path, temperature, monkeypatch
):
    monkeypatch.setattr(builtin, "graphs_for", lambda _: Eager())  # Graphs run no hooks.
    source, fed = make_model(tmp_path, eos_token_id=list(range(20))), []
    source.fast_llama.model.get_input_embeddings().register_forward_hook(
        lambda _, args, __: fed.append(args[0].numel())
    )
    request = requests_for(source, count=8)[-1]
    (group,) = BuiltinSampler(source, SamplerConfig()).sample([request], Decoding(50, temperature))
    prefixes = {each.token_ids[:end] for each in group for end in range(1, each.length)}
    assert sum(fed) == len(request.prompt.token_ids) + len(prefixes)
    assert (len(prefixes) < sum(each.length - 1 for each in group) * 0.8) == (temperature < 1)


def test_frozen_bf16_weights_survive_a_thousand_updates(tmp_path):
    source = make_model(tmp_path, source={"dtype_name": "bfloat16"})
    before = {name: weight.clone() for name, weight in source.instance().state_dict().items()}
    sampler, adapter, requests = (
        BuiltinSampler(source, SamplerConfig()),
        random_adapter(source),
        requests_for(source),
    )
    sampler.use(adapter)
    first = sampler.sample(requests, Decoding(4, 1.0))
    row = torch.ones(1, 64, dtype=source.dtype, device=source.device)
    for _ in range(1000):
        source.fast_llama.layers[0].qkv.adapted(adapter, {})(row)
    assert sampler.sample(requests, Decoding(4, 1.0)) == first
    torch.testing.assert_close(source.instance().state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_a_rollout_in_flight_goes_on_under_a_new_adapter(tmp_path, family):
    source = make_model(tmp_path, family)
    check_update_in_flight(BuiltinSampler(source, SamplerConfig()), source, 1e-4)


def test_weights_that_the_sampler_loaded_can_be_trained_through(tmp_path):
    source = make_model(tmp_path)
    BuiltinSampler(source, SamplerConfig()).sample(requests_for(source), Decoding(1, 1.0))
    assert not any(weight.is_inference() for weight in source.instance().parameters())
