"""Keeps one maths worker alive, and replaces it when a comparison ends it."""

import atexit
import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

DEADLINE_SECONDS = 3.0


class MathCheckError(Exception):
    """The comparison gave no verdict."""


_lock = threading.Lock()
_worker: subprocess.Popen[str] | None = None


def verify_in_worker(answer: str, gold: str) -> bool:
    with _lock:
        try:
            return _ask(answer, gold)
        except BaseException as error:
            # After an interrupt too, or its late reply would be taken for the next verdict.
            _close_worker()
            if isinstance(error, OSError):
                raise MathCheckError(f"the math-verify worker failed: {error}") from error
            raise


def _ask(answer: str, gold: str) -> bool:
    global _worker
    if _worker is None:
        # A fresh interpreter: forking is unsafe with CUDA, and multiprocessing would rerun __main__.
        _worker = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("math_worker.py"), str(DEADLINE_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the trainer to handle.
        )
        if not (_worker.stdout and _worker.stdout.readline()):
            raise MathCheckError("the math-verify worker did not start")
    assert _worker.stdin and _worker.stdout
    print(json.dumps([answer, gold]), file=_worker.stdin, flush=True)
    if not (reply := _worker.stdout.readline()):
        raise MathCheckError(f"math-verify gave no verdict within {DEADLINE_SECONDS:g} s")
    return json.loads(reply)


@atexit.register
def _close_worker() -> None:
    global _worker
    if _worker:
        with suppress(BrokenPipeError), _worker:
            _worker.kill()
    _worker = None
