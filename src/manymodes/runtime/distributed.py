"""Sharing work between the processes that accelerate started. With one process, all of it is a no-op."""

import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor
from tqdm import tqdm


def state() -> PartialState:
    # Processes wait for one another through whole generation chunks and exports.
    return PartialState(cpu=not torch.cuda.is_available(), timeout=timedelta(hours=1))


def is_main() -> bool:
    return state().is_main_process


def process_count() -> int:
    return state().num_processes


def own_share[T](items: Sequence[T]) -> Sequence[T]:
    """This process's contiguous slice, which may be empty."""
    rank, count = state().process_index, process_count()
    return items[len(items) * rank // count : len(items) * (rank + 1) // count]


def is_own_turn(turn: int) -> bool:
    """For work that comes a piece at a time."""
    return turn % process_count() == state().process_index


def gather[T](items: list[T]) -> list[T]:
    """Every process's items, in the order that `own_share` dealt them."""
    return gather_object(items)


def on_main[T](action: Callable[[], T], shared: tuple[type[Exception], ...] = ()) -> T:
    """Run on the main process while the others wait, and give all of them its result.

    Errors of the `shared` types are raised in every process. Any other ends this one alone.
    """
    outcome: list[Any] = []
    try:
        outcome = [(action(), None)] if is_main() else []
    except shared as error:
        outcome = [(None, error)]
    result, failure = gather(outcome)[0]
    if failure:
        raise failure
    return result


def progress(label: str, total: int, done: int = 0, unit: str = "step", keep: bool = True) -> Any:
    """A bar on the main process."""
    # A log file gets a line now and then instead of a stream of redraws.
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        leave=keep,
        mininterval=interval,
        maxinterval=interval,
        smoothing=0.05,
        disable=not is_main(),
    )


def sum_over_processes(tensors: Sequence[Tensor]) -> None:
    if process_count() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        torch.distributed.all_reduce(flat)
        for tensor, summed in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(summed.view_as(tensor))
