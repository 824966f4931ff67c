"""A call in a fresh process, which is sent our interruption and does not outlive us."""

import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Any

from manymodes.errors import RESUME, TrainingError
from manymodes.runtime.child import start_child


def call_in_child(function: Callable[..., Any], *arguments: Any) -> Any:
    worker, child = start_child()
    with worker:
        try:
            return worker.submit(function, *arguments).result()
        except BrokenExecutor as error:
            raise TrainingError(f"the process that trains with Unsloth has died. {RESUME}") from error
        except KeyboardInterrupt:
            os.kill(child, signal.SIGTERM)
            raise
