"""A fresh process that takes calls, and does not outlive this one."""

import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from types import ModuleType


def start_child() -> tuple[ProcessPoolExecutor, int]:
    """With its process id."""
    pool, script = ProcessPoolExecutor(1, get_context("spawn")), sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")  # Or the child would run the user's script again.
    try:
        return pool, pool.submit(_follow_parent).result()
    finally:
        sys.modules["__main__"] = script


def _follow_parent() -> int:
    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    os.setsid()  # The terminal's Ctrl-C would otherwise count as a second signal.
    threading.Thread(target=end_with_parent, daemon=True).start()
    return os.getpid()
