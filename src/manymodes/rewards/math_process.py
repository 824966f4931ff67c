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


class _Worker:
    def __init__(self) -> None:
        # A fresh interpreter: forking is unsafe with CUDA, and multiprocessing would rerun __main__.
        script = Path(__file__).with_name("math_worker.py")
        self._process = subprocess.Popen(
            [sys.executable, "-P", script, str(DEADLINE_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the trainer to handle.
        )
        self._ready = False

    def verify(self, answer: str, gold: str) -> bool:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        self._ready = self._ready or bool(replies.readline())
        if not self._ready:
            raise MathCheckError("the math-verify worker did not start")
        print(json.dumps([answer, gold]), file=requests, flush=True)
        if not (reply := replies.readline()):
            raise MathCheckError(f"math-verify gave no verdict within {DEADLINE_SECONDS:g} s")
        return json.loads(reply)

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


_lock = threading.Lock()
_worker: _Worker | None = None


def verify_in_worker(answer: str, gold: str) -> bool:
    global _worker
    with _lock:
        try:
            _worker = _worker or _Worker()
            return _worker.verify(answer, gold)
        except BaseException as error:
            # After an interrupt too, or its late reply would be taken for the next verdict.
            _close_worker()
            if isinstance(error, OSError):
                raise MathCheckError(f"the math-verify worker failed: {error}") from error
            raise


@atexit.register
def _close_worker() -> None:
    global _worker
    if _worker:
        _worker.close()
    _worker = None
