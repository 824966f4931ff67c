"""Does a stage's work only if neither this run nor a sibling has finished it with the same inputs."""

import gc
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from manymodes.config.schema import ADAPTER_STAGES, STAGES, Recipe
from manymodes.config.settings import deciding_settings
from manymodes.errors import InputError
from manymodes.pipeline.inputs import Inputs, same_work
from manymodes.processes import on_main
from manymodes.run_folder import RunFolder
from manymodes.stored_run import StoredRun

Result = dict[str, Any]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stages:
    folder: RunFolder
    allowed: Sequence[str] | None
    """The stages that may do work; None for all."""
    siblings: Sequence[RunFolder]
    before_work: Callable[[], None]

    def may_run(self, name: str) -> bool:
        return self.allowed is None or name in self.allowed

    def finished(self, place: str, given: Inputs) -> Result | None:
        return on_main(lambda: self.folder.result(place, given))

    def run(self, name: str, given: Inputs, work: Callable[[Path], Result], place: str) -> Result | None:
        """The stage's result, by reuse or by work. None if it is unfinished and not ours to run."""
        if self.may_run(name):
            if on_main(lambda: self._begin(place, given)):
                log.info("%s: already finished", place)
            else:
                self.before_work()
                started = time.perf_counter()
                done = work(self.folder.path / place) | {"seconds": round(time.perf_counter() - started, 1)}
                on_main(lambda: self.folder.finish(place, given, done))
                release_memory()
        return self.finished(place, given)

    def _begin(self, place: str, given: Inputs) -> bool:
        """Whether no work is left."""
        changed = self.folder.changes(place, given)
        self.folder.begin(place, given)
        finished = self.folder.result(place, given)
        if place in ADAPTER_STAGES and (changed or not finished):
            for exported in ("merged", "adapter"):  # An export is always that of the latest adapters.
                self.folder.set_aside(exported, place)
        if finished:
            return True
        for sibling in self.siblings:
            record = sibling.record(place)
            if record and same_work(record["inputs"], given) and sibling.result(place, record["inputs"]):
                self.folder.copy_from(sibling, place, given, record["result"])
                return True
        return False


def keep_other_results(folder: RunFolder, recipe: Recipe) -> None:
    """Results of other settings leave the summary, and only their recipe can bring them back."""
    try:
        stored = StoredRun(folder.path, "")
    except InputError:  # There are none yet, or their recipe is gone.
        return
    before, now = (deciding_settings(each, stored.recipe.adapters) for each in (stored.recipe, recipe))
    changes = ", ".join(key for key in before | now if before.get(key) != now.get(key))
    if changes and (stored.models or stored.summary.keys() & set(STAGES)):
        log.warning("%s changed; the earlier recipe and results are in %s", changes, folder.keep_results())


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
