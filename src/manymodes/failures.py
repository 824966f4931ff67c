"""What to tell the user when the machine fails, and not the program."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from manymodes.errors import ManymodesError

RESUME = "Saved work is intact, and the same command goes on from it"
# Libraries wrap these in errors of their own, so only the wording identifies them.
CAUSES = {
    r"No space left|Disk quota|File too large|unexpected pos \d+|file write failed": (
        "a file could not be written, because the disk or a quota is full. Free some space"
    ),
    r"MemoryError|out of memory|can't allocate memory|Cannot allocate memory": (
        "memory ran out. Lower memory.limit_gb, or memory.micro_batch_tokens and sampler.batch_size"
    ),
    r"Connection (closed|reset) by peer|Dist(Backend|Network|Store)Error|Timed out waiting \d+ms": (
        "another process of this run has died or stopped answering; its own message says why"
    ),
    r"BrokenProcessPool": "the process that trains with Unsloth has died",
}


@contextmanager
def explained() -> Iterator[None]:
    """Turns such a failure into a `ManymodesError`."""
    try:
        yield
    except ManymodesError:
        raise
    except Exception as error:
        if cause := explain(error):
            raise ManymodesError(cause) from error
        raise


def explain(error: BaseException) -> str | None:
    for pattern, cause in CAUSES.items():
        if re.search(pattern, f"{type(error).__name__}: {error}"):
            return f"{cause}. {RESUME}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return None
