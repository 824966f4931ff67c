"""Problems from benchmarks and from users' own files, and their division into splits."""

from manymodes.data.loading import load_problems
from manymodes.data.splits import load_other_test, load_splits

__all__ = ["load_other_test", "load_problems", "load_splits"]
