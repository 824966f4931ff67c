"""Train a language model to reason in many modes."""

from typing import Any

__all__ = ["launch"]


def launch(namespace: dict[str, Any]) -> None:
    """Run the recipe file that Python is executing. Its `_launch` line calls this with `globals()`."""
    # Spawned workers execute the file again under another name.
    if namespace["__name__"] == "__main__":
        import sys

        from manymodes.cli import main

        main(["run", namespace["__file__"], *sys.argv[1:]])
