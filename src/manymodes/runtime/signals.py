"""Ctrl-C and SIGTERM both raise `Interrupted`: at once, or after a stage has reached a checkpoint."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


@contextmanager
def interruptible() -> Iterator[None]:
    with _handling(_interrupt):
        yield


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Gives the list of signals received, which the block must act on. A second one interrupts at once."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if received:
            raise Interrupted(number)
        received.append(number)

    with _handling(note):
        yield received
    if received:
        raise Interrupted(received[0])


def _interrupt(number: int, _frame: object) -> NoReturn:
    raise Interrupted(number)


@contextmanager
def _handling(handler: Callable[[int, object], None]) -> Iterator[None]:
    # Only the main thread can receive signals.
    numbers = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
