"""Failures that the user can act on. The command line prints them without a traceback."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

RESUME = "Saved work is intact, and the same command goes on from it"
FULL_DISK = "a file could not be written, because the disk or a quota is full. Free some space"
NO_MEMORY = "memory ran out. Lower memory.limit_gb, or memory.micro_batch_tokens and sampler.batch_size"
DEAD_PROCESS = "another process of this run has died or stopped answering; its own message says why"
BY_ERRNO = dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), FULL_DISK) | {errno.ENOMEM: NO_MEMORY}
# The native code of torch and safetensors raises one type for every cause.
BY_WORDING = {
    r"No space left|Disk quota|File too large|unexpected pos \d+|file write failed": FULL_DISK,
    r"out of memory|can't allocate memory": NO_MEMORY,
    r"gloo/|NCCL|TCPStore": DEAD_PROCESS,
}


class ManymodesError(Exception):
    """A failure whose message says what to do about it."""


class InputError(ManymodesError):
    """A recipe, data file or run folder cannot be used as it is."""


class TrainingError(ManymodesError):
    """A run was stopped because going on would waste time or give a wrong result."""


def require(module: str, feature: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{feature} needs {module}: install manymodes with its `{extra}` extra")


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure of the machine into a `ManymodesError`."""
    try:
        yield
    except Exception as error:
        if advice := advice_for(error):
            raise ManymodesError(f"{advice}. {RESUME}.\nCause: {error!r:.300}") from error
        if isinstance(error, OSError) and error.filename:
            raise ManymodesError(f"{error.filename}: {error.strerror}") from error
        raise


def advice_for(error: BaseException) -> str | None:
    if isinstance(error, OSError):
        return BY_ERRNO.get(error.errno or 0)
    if isinstance(error, RuntimeError) or type(error).__name__ == "SafetensorError":
        return next((advice for words, advice in BY_WORDING.items() if re.search(words, str(error))), None)
    return NO_MEMORY if isinstance(error, MemoryError) else None
