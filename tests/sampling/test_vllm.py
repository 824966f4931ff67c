"""The vLLM sampler on a real engine, against plain transformers. Run by tests/vllm_env.sh."""

import gc
import json
import os
import random
import subprocess
import sys
import tempfile
import weakref
from contextlib import closing
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path

import numpy as np
import pytest
import torch
from runs import fail_on_call
from tiny import check_update_in_flight, make_model, merged, plain_logprobs, random_adapter, recipe_for
from torch._dynamo.convert_frame import register_bytecode_hook
from transformers import GenerationConfig, TopPLogitsWarper

from manymodes.config.schema import SamplerConfig
from manymodes.errors import InputError, TrainingError
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.sampling.interface import Decoding, Request
from manymodes.sampling.vllm_engine import VllmSampler, vllm_obstacle

pytest.importorskip("vllm")

EXTRA_STOP_IDS = list(range(100, 110))
LONG_QUESTION = "Which of these fills several blocks of the prefix cache? " * 8
PLAIN = Decoding(max_tokens=12, temperature=1.0)
TOLERANCE = 1e-3


def start(source, max_lora_rank=12, max_model_len=1024):
    config = SamplerConfig(kv_cache_gb=0.05)
    return VllmSampler(source, config, max_model_len=max_model_len, max_lora_rank=max_lora_rank, seed=0)


def ask(source, question="Why?", seeds=(0, 1, 2, 3)):
    return Request(source.chat.prompt([{"role": "user", "content": question}]), tuple(seeds))


def gap(model, request, completions, temperature=1.0):
    """The largest difference between the log-probabilities reported and those of `model`."""
    return max(
        (plain_logprobs(model, request.prompt.token_ids, c.token_ids, temperature) - torch.tensor(c.logprobs))
        .abs()
        .max()
        .item()
        for c in completions
    )


def trainer_state():
    return (
        torch.get_rng_state().tolist(),
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.get_default_dtype(),
        torch.get_num_threads(),
        torch.get_float32_matmul_precision(),
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A checkpoint whose generation defaults would make every sample the same."""
    folder = tmp_path_factory.mktemp("model")
    source = make_model(folder, "qwen2", hidden_size=128)
    GenerationConfig(
        do_sample=True, top_k=1, temperature=0.1, repetition_penalty=2.0, eos_token_id=EXTRA_STOP_IDS
    ).save_pretrained(folder)
    return source


@pytest.fixture(scope="module")
def base(source):
    return merged(source, Adapter())


class TestRunningEngine:
    @pytest.fixture(scope="class")
    @staticmethod
    def running(source):
        sampler = start(source)
        yield sampler
        sampler.close()

    @pytest.fixture
    def sampler(self, running):
        running.use(Adapter())
        return running

    def test_samples_follow_the_adapter_over_three_updates_and_back_to_base(self, sampler, source, base):
        request = ask(source, LONG_QUESTION)
        sft = random_adapter(source, seed=9, rank=8)
        updates = [Adapter.stack([sft, random_adapter(source, seed)]) for seed in range(3)]
        sampler.sample([request], PLAIN)
        previous = base
        for adapter in [*updates, Adapter()]:
            sampler.use(adapter)
            [completions] = sampler.sample([request], PLAIN)
            current = merged(source, adapter)
            assert gap(current, request, completions) < TOLERANCE
            assert gap(previous, request, completions) > 0.1
            previous = current

    def test_rollouts_stay_in_flight_across_an_update(self, sampler, source):
        check_update_in_flight(sampler, source, TOLERANCE)

    def test_an_update_leaves_nothing_of_the_last(self, sampler, source, tmp_path, monkeypatch):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        for seed in range(3):
            sampler.use(random_adapter(source, seed))
        sampler.sample([ask(source)], PLAIN)
        assert len(sampler._engine.list_loras()) == 1
        assert not list(tmp_path.glob("manymodes*"))

        partial = random_adapter(source)
        partial = Adapter({name: f for name, f in partial.factors.items() if name.endswith("v_proj")})
        sampler.use(partial)
        [completions] = sampler.sample([ask(source)], PLAIN)
        assert gap(merged(source, partial), ask(source), completions) < TOLERANCE

    def test_logprobs_are_those_after_temperature(self, sampler, source, base):
        [completions] = sampler.sample([ask(source)], replace(PLAIN, temperature=0.6))
        assert gap(base, ask(source), completions, temperature=0.6) < TOLERANCE

    def test_logprobs_are_those_after_top_p(self, sampler, source, base):
        request = ask(source, seeds=range(32))
        [completions] = sampler.sample([request], Decoding(max_tokens=1, temperature=0.6, top_p=0.8))
        logits = base(torch.tensor([request.prompt.token_ids])).logits[:, -1] / 0.6
        nucleus = TopPLogitsWarper(0.8)(None, logits).log_softmax(-1)[0]
        expected = [nucleus[c.token_ids[0]].item() for c in completions]
        assert [c.logprobs[0] for c in completions] == pytest.approx(expected, abs=TOLERANCE)

    def test_temperature_zero_takes_the_likeliest_token(self, sampler, source, base):
        request = ask(source, seeds=[0])
        [[completion]] = sampler.sample([request], replace(PLAIN, temperature=0.0))
        logits = base(torch.tensor([request.prompt.token_ids + completion.token_ids])).logits[0]
        assert logits[-completion.length - 1 : -1].argmax(-1).tolist() == list(completion.token_ids)

    def test_the_checkpoints_generation_defaults_do_not_apply(self, sampler, source, base):
        request = ask(source, seeds=range(16))
        [completions] = sampler.sample([request], PLAIN)
        assert len({c.token_ids[0] for c in completions}) > 8
        assert gap(base, request, completions) < TOLERANCE

    def test_a_seed_decides_its_completion_whatever_else_is_asked(self, sampler, source):
        [alone] = sampler.sample([ask(source, seeds=[1, 2, 3])], PLAIN)
        requests = [ask(source, "How?", [1]), ask(source, seeds=[]), ask(source, seeds=[3, 1])]
        [_], [], mixed = sampler.sample(requests, PLAIN)
        assert len({c.token_ids for c in alone}) == 3
        assert [c.token_ids for c in mixed] == [alone[2].token_ids, alone[0].token_ids]

    def test_completions_end_at_a_stop_token_or_at_the_limit(self, sampler, source):
        ended = []
        [completions] = sampler.sample([ask(source, seeds=range(64))], PLAIN, ended.append)
        assert sum(ended) == 64
        assert {c.finished for c in completions} == {True, False}
        assert {c.token_ids[-1] for c in completions if c.finished} & set(EXTRA_STOP_IDS)
        for completion in completions:
            assert source.chat.stop_ids.isdisjoint(completion.token_ids[:-1])
            assert completion.finished or completion.length == PLAIN.max_tokens

    def test_a_group_computes_its_prompt_once(self, sampler, source, monkeypatch):
        request, results, step = ask(source, "New. " + LONG_QUESTION), [], sampler._engine.step

        def recorded_step():
            results.extend(latest := step())
            return latest

        monkeypatch.setattr(sampler._engine, "step", recorded_step)
        sampler.sample([request], PLAIN)
        cached = sorted(result.num_cached_tokens for result in results)
        assert cached[0] == 0
        assert cached[1] > 0.75 * len(request.prompt.token_ids)

    def test_an_interrupted_call_does_not_reach_into_the_next(self, sampler, source):
        def interrupt(_count):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            sampler.sample([ask(source, seeds=range(64))], PLAIN, interrupt)
        ended = []
        assert sampler.sample([], PLAIN, ended.append) == []
        assert not ended

    def test_an_engine_that_fails_is_named(self, sampler, source, monkeypatch):
        fail_on_call(monkeypatch, sampler._engine, "step", 1, RuntimeError("a kernel broke"))
        with pytest.raises(TrainingError, match="vLLM engine has failed: a kernel broke"):
            sampler.sample([ask(source)], PLAIN)

    def test_nothing_listens_beyond_loopback(self, sampler):
        import psutil

        sockets = [s for s in psutil.Process().net_connections() if s.status == psutil.CONN_LISTEN]
        assert [s.laddr for s in sockets if not ip_address(s.laddr.ip).is_loopback] == []


def test_an_engine_leaves_the_trainer_alone_and_makes_way_for_another(source, tmp_path):
    teacher = make_model(tmp_path, "llama", hidden_size=128)
    for model, adapter in [(source, random_adapter(source)), (teacher, Adapter())]:
        random.random(), np.random.rand(), torch.rand(1)
        torch.set_float32_matmul_precision("high")
        before = trainer_state()
        sampler = start(model, adapter.rank)
        sampler.use(adapter)
        [completions] = sampler.sample([ask(model)], PLAIN)
        [weights] = sampler._engine.apply_model(lambda held: [weakref.ref(p) for p in held.parameters()])
        # As a compiled model does on a GPU.
        sampler._engine.apply_model(lambda held: bool(register_bytecode_hook(lambda *_, pinned=held: None)))
        sampler.close()
        sampler.close()
        after = trainer_state()
        torch.set_float32_matmul_precision("highest")
        assert after == before
        assert weights
        assert all(weight() is None for weight in weights)
        assert not gc.get_freeze_count()
        assert gap(merged(model, adapter), ask(model), completions) < TOLERANCE


def test_the_benchmarks_can_impose_lengths(source, monkeypatch):
    from paper_parts import completion_lengths, impose_lengths

    monkeypatch.setattr(source.chat, "stop_ids", frozenset())
    recipe = recipe_for(source, max_new_tokens=PLAIN.max_tokens)
    with closing(start(source)) as sampler:
        impose_lengths(sampler, recipe)
        [completions] = sampler.sample([ask(source)], PLAIN)
    assert [each.length for each in completions] == completion_lengths(recipe, 4)


def test_what_vllm_cannot_do_is_refused(source):
    assert "NF4" in vllm_obstacle(replace(source, load_in_4bit=True), 8, is_float32_on_gpu=False)
    assert "at most 512" in vllm_obstacle(source, 513, is_float32_on_gpu=False)
    with pytest.raises(InputError, match="cannot start"):
        start(source, max_model_len=5000)


def test_two_processes_sample_apart_and_keep_their_process_group(source):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    run = subprocess.run(
        [sys.executable, *launcher, __file__, source.name],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "ACCELERATE_USE_CPU": "true"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr
    # Standard output holds this line and nothing from the engines.
    assert json.loads(run.stdout) == [[4, 4], [0, 0]]


def sample_in_one_of_two_processes(folder):
    from accelerate import PartialState
    from accelerate.utils import gather_object

    state = PartialState(cpu=True)
    source, counts = ModelSource(folder, dtype_name="float32"), []
    for _ in range(2):
        sampler = start(source)
        sampler.use(random_adapter(source))
        groups = sampler.sample([ask(source)] if state.is_main_process else [], PLAIN)
        sampler.close()
        counts.append(sum(map(len, groups)))
    state.print(json.dumps(gather_object([counts])))
    state.destroy_process_group()


if __name__ == "__main__":
    sample_in_one_of_two_processes(sys.argv[1])
