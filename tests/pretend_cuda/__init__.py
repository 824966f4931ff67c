"""A pretend A100 that computes on the CPU: `pytest -p pretend_cuda`. It changes torch for good."""

import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from pretend_cuda import flash, graphs, memory

BYTES = 80 * 2**30
CARD = SimpleNamespace(name="Pretend A100", total_memory=BYTES, major=8, minor=0)
ANSWERS = {
    "is_available": True,
    "is_bf16_supported": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": CARD.name,
    "get_device_properties": CARD,
    "get_device_capability": (CARD.major, CARD.minor),
    "mem_get_info": (BYTES, BYTES),
    "memory_allocated": 0,
    "memory_reserved": 0,
    **dict.fromkeys(["_lazy_init", "set_device", "empty_cache", "manual_seed_all", "set_rng_state"]),
    "get_rng_state": torch.zeros(16, dtype=torch.uint8),
}


def pytest_configure():
    os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"  # torch's modes hold for one thread.
    for name, answer in ANSWERS.items():
        for module in (torch.cuda, torch.cuda.random):
            setattr(module, name, lambda *_, answer=answer, **__: answer)
    torch.cuda.device = type("device", (nullcontext,), {})
    torch.compile = lambda function, **_: function
    for part in (memory, graphs, flash):
        part.install()

    import transformers.modeling_utils

    transformers.modeling_utils.caching_allocator_warmup = lambda *_: None


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    with memory.Placement(), memory.Kernels():
        return (yield)
