"""Runs decoding steps. On a GPU, launching a step's kernels from Python would take longer than they do."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

Step = Callable[[Tensor], Tensor]

ROW_STEP, LENGTH_STEP = 16, 128


class Eager:
    def padded(self, rows: int, length: int) -> tuple[int, int]:
        return rows, length

    def run(self, step: Step, inputs: Tensor, shape: Hashable) -> Tensor:
        return step(inputs)

    def forget(self) -> None:
        """The tensors that earlier steps used are gone."""


class CudaGraphs(Eager):
    """Records a CUDA graph for each shape, and pads so that there are few. A result lasts until the next.

    Destroying a graph frees its stream's cuBLAS workspace, which the others recorded there still use. So
    these have a stream of their own, and none is destroyed while another is yet to be replayed.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._recordings: dict[Hashable, tuple[Tensor, Callable[[], Tensor]]] = {}
        self._first: Any = None
        """Keeps alive the memory that all the graphs share."""

    def padded(self, rows: int, length: int) -> tuple[int, int]:
        return round_up(rows, ROW_STEP), round_up(length, LENGTH_STEP)

    def run(self, step: Step, inputs: Tensor, shape: Hashable) -> Tensor:
        """Recording calls `step` more than once, which must do no harm."""
        if shape not in self._recordings:
            self._recordings[shape] = inputs, self._record(step, inputs)
        recorded_inputs, replay = self._recordings[shape]
        recorded_inputs.copy_(inputs)
        return replay()

    def forget(self) -> None:
        self._recordings.clear()

    def _record(self, step: Step, inputs: Tensor) -> Callable[[], Tensor]:
        graph, stream = torch.cuda.CUDAGraph(), self._stream
        stream.wait_stream(torch.cuda.current_stream())
        # Not `torch.cuda.graph`, which empties the allocator's cache, for training to fill again.
        with torch.cuda.stream(stream):
            step(inputs)  # Libraries set themselves up at their first call, which cannot be recorded.
            # NCCL's watchdog makes CUDA calls from its own thread meanwhile.
            graph.capture_begin(self._first and self._first.pool(), capture_error_mode="thread_local")
            try:
                output = step(inputs)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)
        self._first = self._first or graph

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay


def graphs_for(device: torch.device) -> Eager:
    return CudaGraphs(device) if device.type == "cuda" else Eager()


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step
