"""A stage of a run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from manymodes.engine.context import Context
from manymodes.store.stage_folder import Inputs, StoredStage


class Stage[Result: Mapping[str, Any]](ABC):
    name: str
    """Also its folder, and its place in the summary."""
    needs: tuple[str, ...] = ()
    """The stages that must be finished first."""
    commands: tuple[str, ...] = ("run",)
    """Those that may do its work."""
    products = "*"
    """A glob of the files that must stay as they were written."""
    incidental: tuple[str, ...] = ()
    """Inputs that outdate its work only for a command that may redo it."""
    trains = False
    uses_test_set = False
    """It is done again for each other test set."""
    optional = False
    """Its failure ends the command with a warning, so such stages come last."""

    def check(self, context: Context) -> str:
        """Refuse what cannot work, before any weights load. Gives the plan's description of the work.

        A stage that samples calls `context.samplers.check` here, which sizes the sampler for its prompts.
        """
        return ""

    def rehearse(self, context: Context) -> None:  # noqa: B027
        """In a dry run, call the user's code once, so that it fails now and not after hours of training."""

    @abstractmethod
    def inputs(self, context: Context) -> Inputs:
        """All that the result depends on, as JSON values. Whole work with the same inputs is reused."""

    @abstractmethod
    def run(self, context: Context, folder: Path) -> Result:
        """Work in `folder`, going on from any checkpoints there. Every process calls this."""

    def regraded(self, context: Context, stored: StoredStage) -> Result | None:
        """The result of finished work by today's grader, if that should replace the stored one."""
        return None
