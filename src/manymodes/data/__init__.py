"""Problems from benchmarks and from users' own files, and their division into splits."""

from manymodes.data.sources import load_problems
from manymodes.data.splits import load_splits

__all__ = ["load_problems", "load_splits"]
