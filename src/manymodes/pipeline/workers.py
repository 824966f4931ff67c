"""Where a grid's cells run: in a process for each GPU, or else in this one."""

import logging
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import active_children
from pathlib import Path

from manymodes.runtime.child import start_child
from manymodes.runtime.signals import interruptible


class Worker:
    """This process."""

    def submit[T](self, work: Callable[[], T], log_file: Path) -> Future[T]:
        done: Future[T] = Future()
        done.set_result(work())
        return done

    def place(self, log_file: Path) -> str:
        return ""

    def signal(self, number: int) -> None:
        pass

    def close(self) -> None:
        pass


class GpuWorker(Worker):
    """A process that sees one GPU. It starts when it is given work, and again after it was closed."""

    def __init__(self, gpu: str, threads: int) -> None:
        self._gpu, self._threads, self._pid = gpu, threads, 0
        self._pool: ProcessPoolExecutor | None = None

    def submit[T](self, work: Callable[[], T], log_file: Path) -> Future[T]:
        if not self._pool or not self._is_alive:
            self.close()
            self._pool, self._pid = start_child()
            self._pool.submit(_set_up, self._gpu, self._threads).result()
        return self._pool.submit(_logged, work, log_file)

    def place(self, log_file: Path) -> str:
        return f", on GPU {self._gpu}; its log is {log_file}"

    def signal(self, number: int) -> None:
        if self._is_alive:
            os.kill(self._pid, number)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None

    @property
    def _is_alive(self) -> bool:
        return any(child.pid == self._pid for child in active_children())


@contextmanager
def workers_for(gpu_count: int) -> Iterator[Sequence[Worker]]:
    """If the block is interrupted they are too, and may reach a checkpoint. A second signal kills them."""
    workers = [Worker()]
    if gpu_count > 1:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",")[:gpu_count] if visible else map(str, range(gpu_count))
        workers = [GpuWorker(gpu.strip(), max(1, (os.cpu_count() or 1) // gpu_count)) for gpu in gpus]
    try:
        yield workers
    except BaseException:
        for worker in workers:
            worker.signal(signal.SIGTERM)
        raise
    finally:
        try:
            for worker in workers:
                worker.close()
        finally:
            for worker in workers:
                worker.signal(signal.SIGKILL)


def _set_up(gpu: str, threads: int) -> None:
    """This file does not import torch, so that these are set before it reads them."""
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    log = logging.getLogger("manymodes")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)


def _logged[T](work: Callable[[], T], log_file: Path) -> T:
    """Several cells' progress bars cannot share a terminal."""
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with log_file.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    with interruptible():
        return work()
