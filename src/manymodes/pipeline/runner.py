"""Carries out a plan: puts earlier work in its place, and does what is left."""

import logging
import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from manymodes.engine.lora import check_can_stop
from manymodes.engine.samplers import release_memory
from manymodes.engine.stage import Stage
from manymodes.errors import ManymodesError, TrainingError
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.results import write_results
from manymodes.pipeline.siblings import Busy
from manymodes.rewards import grader_version
from manymodes.runtime.distributed import gather, is_main, on_main
from manymodes.sft.given import GivenAdapter
from manymodes.store.stage_folder import UNFINISHED, StoredStage, fingerprints
from manymodes.store.summary import Summary

log = logging.getLogger(__name__)


def execute(plan: Plan) -> Summary:
    context = plan.context
    gather([])  # Every process has read the folder before the first one changes it.
    with plan.folder.writing() if is_main() else nullcontext(), closing(context.samplers):
        context.finished = _alone(plan, lambda: _arrange(plan))
        context.summary = on_main(lambda: write_results(plan))
        if any(stage.trains and not isinstance(stage, GivenAdapter) for stage in plan.work.values()):
            check_can_stop(context.source)  # It needs the weights, which a plan does not load.
            context.samplers.close()
        with context.wandb.connected(plan.recipe, plan.folder):
            for stage in plan.stages:
                if not plan.is_ready(stage) or not plan.may_run(stage) or stage.name in context.finished:
                    continue
                try:
                    with ExitStack() as claim:
                        _run(plan, stage, claim)
                except ManymodesError as error:
                    if not stage.optional:
                        raise
                    log.warning("%s is left out until a later command can add it: %s", stage.name, error)
                    break
    return context.summary


def _alone[T](plan: Plan, action: Callable[[], T], shared: tuple[type[Exception], ...] = ()) -> T:
    """On the main process, and while no sibling reads or changes a stage's folder."""

    def locked() -> T:
        with plan.siblings.still():
            return action()

    return on_main(locked, shared)


def _arrange(plan: Plan) -> dict[str, StoredStage]:
    """Afterwards, each stage's folder is absent or holds work with its present inputs."""
    context, folder = plan.context, plan.folder
    if plan.outdated and folder.has_run:
        folder.keep_results()
    context.finished, run_id = dict(plan.inherited), folder.header.get("id")
    for stage in plan.stages:
        stored = plan.find(stage)
        if plan.holds_other_work(stage, stored):
            folder.set_aside(stage.name)
            run_id = None if stage.trains else run_id  # It names a line of training, and its W&B run.
        if stored:
            stored = folder.place(stage.name, stored)
        if stored and plan.is_finished(stage, stored):
            if stored.grader != grader_version() and (result := stage.regraded(context, stored)):
                timing = {key: each for key, each in stored.result.items() if key == "seconds"}
                stored = _finish(stage, stored, {**result, **timing})
            context.finished[stage.name] = stored
    folder.note(id=run_id or uuid.uuid4().hex[:12], **context.pins)
    return context.finished


def _run(plan: Plan, stage: Stage[Any], claim: ExitStack) -> None:
    context = plan.context

    def begin() -> StoredStage:
        claim.enter_context(plan.siblings.claim(stage.name, inputs := stage.inputs(context)))
        found = plan.find(stage, claimed=True) or StoredStage(plan.folder.path / stage.name, inputs)
        if plan.holds_other_work(stage, found):  # A sibling has since finished what this run began.
            plan.folder.set_aside(stage.name)
        found = found if plan.is_finished(stage, found) else replace(found, result=None, files={})
        return plan.folder.place(stage.name, found)

    if (stored := _alone(plan, begin, (ManymodesError, Busy))).result is None:
        started = time.perf_counter()
        result = {**stage.run(context, stored.path), "seconds": round(time.perf_counter() - started, 1)}
        stored = _alone(plan, partial(_finish, stage, stored, result))
        release_memory()
    context.finished[stage.name] = stored
    context.summary = on_main(lambda: write_results(plan))
    if cause := stored.result.get("stopped"):
        raise TrainingError(f"{cause}. `manymodes export {plan.recipe.output}` exports the best model so far")


def _finish(stage: Stage[Any], stored: StoredStage, result: dict[str, Any]) -> StoredStage:
    files = fingerprints(stored.path, stage.products)
    stored = replace(stored, result=result, files=files, grader=grader_version()).save()
    if "stopped" not in result:
        shutil.rmtree(stored.path / UNFINISHED, ignore_errors=True)
    return stored
