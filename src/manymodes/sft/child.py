"""A call in a fresh process, which is sent our interruption and does not outlive us."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from typing import Any

from manymodes.errors import RESUME, TrainingError


def call_in_child(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        child = worker.submit(follow_parent).result()
        try:
            return worker.submit(function, *arguments).result()
        except BrokenExecutor as error:
            raise TrainingError(f"the process that trains with Unsloth has died. {RESUME}") from error
        except KeyboardInterrupt:
            os.kill(child, signal.SIGTERM)
            raise


def follow_parent() -> int:
    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    os.setsid()  # The terminal's Ctrl-C would otherwise count as a second signal.
    threading.Thread(target=end_with_parent, daemon=True).start()
    return os.getpid()
