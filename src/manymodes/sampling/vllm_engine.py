"""Sampling on a vLLM engine that lives in the trainer's process and shares its GPU."""

import os
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from inspect import signature
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from accelerate import DistributedType

from manymodes.config.schema import SamplerConfig
from manymodes.errors import RESUME, InputError, TrainingError, advice_for
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.records import Completion
from manymodes.runtime.distributed import state
from manymodes.sampling.interface import Decoding, LocalSampler, Request
from manymodes.sampling.vllm_cleanup import Leftovers

LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""The sizes of adapter slot that vLLM offers."""
ADAPTER_ID = 1
"""Every version has the same one, so that a request in flight goes on under the next."""


def vllm_obstacle(source: ModelSource, max_lora_rank: int, is_float32_on_gpu: bool) -> str | None:
    """Why vLLM cannot sample the very model that the trainer holds, or None if it can."""
    if source.load_in_4bit:
        return "vLLM takes NF4 only through vllm-bnb-plugin, which is not tested against load_in_4bit"
    if max_lora_rank > LORA_RANKS[-1]:
        return f"the adapters' ranks add up to {max_lora_rank}, and vLLM takes at most {LORA_RANKS[-1]}"
    if max_lora_rank and is_float32_on_gpu:
        return "vLLM's LoRA kernels do not take float32"
    return None


class VllmSampler(LocalSampler):
    """One engine a process at a time. Under a launcher, all processes must start theirs together."""

    chunk_size = 1024

    def __init__(
        self, source: ModelSource, config: SamplerConfig, *, max_model_len: int, max_lora_rank: int, seed: int
    ) -> None:
        self._chat, self._device = source.chat, source.device
        self._lora_request: Any = None
        self._serial_numbers = count(1)
        self._launched = state().distributed_type != DistributedType.NO
        _configure_environment()
        self._leftovers = Leftovers()
        with ExitStack() as on_failure, _random_state_kept(source.device), _torch_settings_kept():
            on_failure.callback(self._leftovers.clear)
            self._engine = _start_engine(
                model=source.name,
                revision=source.commit,
                dtype=source.dtype,
                seed=seed,
                max_model_len=max_model_len,
                enable_lora=max_lora_rank > 0,
                max_lora_rank=next(rank for rank in LORA_RANKS if rank >= max_lora_rank),
                kv_cache_memory_bytes=int(config.kv_cache_gb * 2**30),
                # With the cache sized in bytes, this is only the share that must be free at the start.
                gpu_memory_utilization=0.01,
                # These bound the logits and activations, which come on top of weights and cache.
                max_num_seqs=256,
                max_num_batched_tokens=4096,
                distributed_executor_backend="external_launcher" if self._launched else "uni",
                logprobs_mode="processed_logprobs",
                generation_config="vllm",
                skip_tokenizer_init=True,
                language_model_only=True,  # Or it would load a wrapper's processor, and profile its towers.
                disable_log_stats=True,
                use_tqdm_on_load=False,
                # On a CPU, compiling takes longer than it saves.
                enforce_eager=source.device.type == "cpu",
            )
            on_failure.pop_all()

    def use(self, adapter: Adapter) -> None:
        from vllm.lora.request import LoRARequest

        self._lora_request = None
        if not adapter.factors:
            return
        self._engine.remove_lora(ADAPTER_ID)
        with TemporaryDirectory(prefix="manymodes-adapter-") as folder, _loaded_from_memory(adapter):
            adapter.peft_config().save_pretrained(folder)
            # The prefix cache is keyed on the adapter's name, so no two versions may share one.
            self._lora_request = LoRARequest(f"version-{next(self._serial_numbers)}", ADAPTER_ID, folder)
            self._engine.add_lora(self._lora_request)

    def start(self, decoding: Decoding) -> "VllmFlight":
        return VllmFlight(self, decoding)

    def close(self) -> None:
        if self._engine is None:
            return
        if self._launched:
            # A full shutdown, also that by its finalizer, would destroy the trainer's process group.
            self._engine.engine_core._finalizer.detach()
            self._engine.model_executor.shutdown()
        else:
            self._engine.engine_core.shutdown()
        self._engine = None
        self._leftovers.clear()

    def submit(self, prompt_ids: tuple[int, ...], seed: int, decoding: Decoding) -> str:
        """Returns the request's name."""
        name, prompt = str(next(self._serial_numbers)), {"type": "token", "prompt_token_ids": [*prompt_ids]}
        params = self._sampling_params(decoding, seed)
        self._engine.add_request(name, prompt, params, lora_request=self._lora_request)
        return name

    def step(self) -> dict[str, Completion]:
        """Those that have ended, by name."""
        try:
            with _random_state_kept(self._device):
                return {each.request_id: self._completion(each.outputs[0]) for each in self._engine.step()}
        except RuntimeError as error:
            if advice_for(error):
                raise
            raise TrainingError(f"the vLLM engine has failed: {error}. {RESUME}") from error

    def abort(self, names: list[str]) -> None:
        with suppress(Exception):  # The engine may be what failed.
            self._engine.abort_request(names)

    def _sampling_params(self, decoding: Decoding, seed: int) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        return SamplingParams(
            max_tokens=decoding.max_tokens,
            temperature=decoding.temperature,
            top_p=decoding.top_p,
            seed=seed,
            stop_token_ids=sorted(self._chat.stop_ids),
            ignore_eos=True,  # Adds no stop tokens of vLLM's own choosing.
            logprobs=0,  # The sampled token's, and no alternatives.
            flat_logprobs=True,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )

    def _completion(self, output: Any) -> Completion:
        steps = zip(output.token_ids, output.logprobs, strict=True)
        return self._chat.completion(output.token_ids, [scores[token].logprob for token, scores in steps])


class VllmFlight:
    def __init__(self, sampler: VllmSampler, decoding: Decoding) -> None:
        self._sampler, self._decoding = sampler, decoding
        self._pending: dict[str, Future[Completion]] = {}

    def add(self, requests: Sequence[Request]) -> list[list[Future[Completion]]]:
        # A row for each seed. The prefix cache shares the prompt among the rows of a request.
        submit = partial(self._sampler.submit, decoding=self._decoding)
        return [
            [self._pending.setdefault(submit(each.prompt.token_ids, seed), Future()) for seed in each.seeds]
            for each in requests
        ]

    def tick(self) -> int:
        ended = self._sampler.step() if self._pending else {}
        for name, completion in ended.items():
            self._pending.pop(name).set_result(completion)
        return len(ended)

    def close(self) -> None:
        self._sampler.abort(list(self._pending))  # Or they would turn up among the next flight's results.
        self._pending.clear()


@contextmanager
def _loaded_from_memory(adapter: Adapter) -> Iterator[None]:
    """vLLM reads adapters only from files, which for a 7B model would take most of a step."""
    from vllm.lora.lora_model import LoRAModel

    def load(_folder: str, adaptable: set[str], **options: Any) -> Any:
        options["expected_lora_modules"] = adaptable
        tensors, build = adapter.peft_weights(), LoRAModel.from_lora_tensors
        options["device"] = str(next(iter(tensors.values())).device)
        accepted = options.keys() & signature(build).parameters
        return build(tensors=tensors, **{name: options[name] for name in accepted})

    with patch.object(LoRAModel, "from_local_checkpoint", load):
        yield


def _configure_environment() -> None:
    """vLLM reads some of these as it is imported, which is why this file imports it late."""
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    os.environ["VLLM_LOGGING_STREAM"] = "ext://sys.stderr"
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
    os.environ.setdefault("TRITON_PRINT_AUTOTUNING", "0")  # vLLM would switch it on; it prints to stdout.
    os.environ.setdefault("VLLM_USE_FLASHINFER_SAMPLER", "0")  # Seeded rows never use it; skip its build.
    os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")
    if state().num_processes == int(os.environ.get("LOCAL_WORLD_SIZE", 1)):
        # Even a lone engine opens process groups. On one machine they need not face the network.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")


def _start_engine(**arguments: Any) -> Any:
    try:
        from vllm import EngineArgs, LLMEngine
    except ImportError as error:
        raise InputError(
            f"cannot import vLLM ({error}); install manymodes[vllm], or set sampler.backend=builtin"
        ) from error
    try:
        return LLMEngine.from_engine_args(EngineArgs(**arguments))
    except ValueError as error:
        raise InputError(
            "vLLM cannot start; check sampler.kv_cache_gb and the token limits, "
            f"or set sampler.backend=builtin. It says: {error}"
        ) from error


@contextmanager
def _random_state_kept(device: torch.device) -> Iterator[None]:
    """vLLM reseeds the global generators as it starts, and may draw from them as it samples."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def _torch_settings_kept() -> Iterator[None]:
    """A CUDA engine leaves torch with one thread and a precision of its own choosing."""
    threads, precision = torch.get_num_threads(), torch.get_float32_matmul_precision()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_float32_matmul_precision(precision)
