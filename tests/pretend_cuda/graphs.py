"""CUDA graphs. A replay runs the recorded operations on the same addresses, and none of their Python."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_map_only

from pretend_cuda.memory import CPU, involve_host, now, plain_torch, storage, tensors_in


class Stream:
    def __init__(self, _device=None):
        self.workspace = object()
        """cuBLAS's, which torch frees whenever a graph that was recorded on this stream is destroyed."""

    def wait_stream(self, _other):
        """Work is done at once here."""

    def is_capturing(self):
        return now.capture is not None


STREAMS = [Stream()]
"""The default one first, and the current one last."""


@contextmanager
def stream(chosen):
    STREAMS.append(chosen)
    try:
        yield
    finally:
        STREAMS.pop()


@dataclass
class Pool:
    results: dict = field(default_factory=dict)
    """Those of the graph that ran last. Another graph of the pool may use the same memory."""


class Graph:
    def __init__(self):
        self._calls, self._borrowed, self._own, self._stream = [], [], {}, Stream()

    def capture_begin(self, pool=None, capture_error_mode="global"):
        if STREAMS[-1] is STREAMS[0]:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream")
        self._pool, self._stream, now.capture = pool or Pool(), STREAMS[-1], self
        self._workspace = self._stream.workspace

    def capture_end(self):
        now.capture = None
        _spoil(self._own)  # Capturing computes nothing.

    def pool(self):
        return self._pool

    def record(self, op, args, kwargs, made):
        self._own |= {id(storage(each)): storage(each) for each in made if each is not None}
        with plain_torch():
            self._calls.append((op, *tree_map_only(Tensor, self._address, (args, kwargs, made))))

    def replay(self):
        if self._workspace is not self._stream.workspace or any(each.expired() for each in self._borrowed):
            raise RuntimeError("CUDA error: an illegal memory access: the graph uses memory that was freed")
        if self._pool.results is not self._own:
            _spoil(self._pool.results)
            self._pool.results = self._own
        with plain_torch(), torch.inference_mode():
            for op, args, kwargs, made in self._calls:
                for place, value in zip(made, tensors_in([op(*args, **kwargs)]), strict=True):
                    if place is not None:
                        place.copy_(value)

    def __del__(self):
        self._stream.workspace = object()

    def _address(self, tensor):
        """The same memory, without keeping it alive. A number on the host is recorded by value."""
        memory = storage(tensor)
        if not hasattr(memory, "on_gpu"):
            return tensor.clone()
        if id(memory) not in self._own:
            self._borrowed.append(StorageWeakRef(memory))
        pointer = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), CPU, memory.nbytes())
        return tensor.new_empty(0).set_(pointer, tensor.storage_offset(), tensor.shape, tensor.stride())


def _spoil(memories):
    with plain_torch():
        for memory in memories.values():
            memory.fill_(255)  # Not a number, in every floating type.


def install():
    cuda = torch.cuda
    cuda.CUDAGraph, cuda.Stream, cuda.stream = Graph, Stream, stream
    cuda.current_stream = torch.accelerator.current_stream = lambda *_: STREAMS[-1]
    cuda.is_current_stream_capturing = lambda: STREAMS[-1].is_capturing()
    cuda.synchronize = lambda *_: involve_host("synchronize")
