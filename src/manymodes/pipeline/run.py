"""The stages in order, each reused when it is finished with the same inputs."""

import gc
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, nullcontext
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import torch

from manymodes.collect.stage import sample_trajectories, store_trajectories
from manymodes.config.loading import dump_recipe
from manymodes.config.schema import STAGES, StageName
from manymodes.errors import InputError
from manymodes.evaluation.stage import evaluate
from manymodes.evaluation.statistics import compare
from manymodes.export.card import model_card
from manymodes.export.stage import export
from manymodes.models.adapter import Adapter
from manymodes.models.policy import published_adapter
from manymodes.pipeline import inputs
from manymodes.pipeline.inputs import Inputs, Weights
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.samplers import start_solver, start_teacher
from manymodes.processes import is_main, on_main
from manymodes.rl.loop import GrpoLoop
from manymodes.sft.examples import select_examples
from manymodes.sft.unsloth import train_sft_with_unsloth
from manymodes.solver import TRAJECTORIES_FILE, Solver, read_trajectories
from manymodes.storage import write_json, write_text
from manymodes.tracking import Dashboard

Result = dict[str, Any]

EXPORT_PROBES = 4

log = logging.getLogger(__name__)


class Run:
    def __init__(self, plan: Plan, only: StageName | None = None) -> None:
        """With `only`, that stage alone may do work, and those it builds on must be finished."""
        if only and only not in plan.recipe.stages:
            raise InputError(f"{only} is not among this recipe's stages: {', '.join(plan.recipe.stages)}")
        self.plan, self.recipe, self.folder = plan, plan.recipe, plan.folder
        self.only, self._stopped = only, False
        self.summary: dict[str, Any] = {"model": self.recipe.model, "eval": {}, "comparisons": {}}
        self._dashboard = Dashboard()
        self._samplers = ExitStack()

    def execute(self) -> dict[str, Any]:
        """Run what is left to do, and return the summary."""
        run_id = self.folder.header.get("id") or uuid.uuid4().hex[:12]
        held = self.folder.writing(id=run_id, commits=self.plan.commits) if is_main() else nullcontext()
        with held, self._samplers:
            on_main(lambda: write_text(self.folder.path / "recipe.yaml", dump_recipe(self.plan.asked_for)))
            self._dashboard.start(self.recipe, run_id)
            succeeded = False
            try:
                self._run_stages()
                succeeded = True
            finally:
                self._dashboard.finish(self.summary, succeeded)
        return self.summary

    def _run_stages(self) -> None:
        # Evaluation alone finds all its models first, so that a mismatch is refused before anything moves.
        models = list(self._models()) if self.only == "eval" else self._models()
        for model, weights in models:
            self._evaluate(model, weights)
        if "export" in self.recipe.stages and not self._stopped:
            place = "merged" if self.recipe.export.merge else "adapter"
            self._stage(
                "export", inputs.export_inputs(self.plan, weights), partial(self._export, weights), place
            )
        self._write_summary()

    def _models(self) -> Iterator[tuple[str, Weights]]:
        """The base model and each trained one, training them as they are asked for."""
        plan, weights = self.plan, {}
        collected = plan.collects and self._stage("collect", inputs.collect_inputs(plan), self._collect)
        yield "base", {}
        if "sft" in self.recipe.stages:
            if not collected:
                return self._stop_at("collect", inputs.collect_inputs(plan))
            given = inputs.sft_inputs(plan)
            if not (result := self._stage("sft", given, self._sft)):
                return self._stop_at("sft", given)
            weights = {"sft": result["weights"]}
            yield "sft", weights
        if "grpo" in self.recipe.stages:
            given = inputs.grpo_inputs(plan, weights)
            if not (result := self._stage("grpo", given, partial(self._grpo, weights))):
                return self._stop_at("grpo", given)
            yield "grpo", weights | {"grpo": result["weights"]}
        return None

    def _stage(
        self, name: str, given: Inputs, work: Callable[[Path], Result], place: str = ""
    ) -> Result | None:
        """The stage's result, by reuse or by work. None if it is unfinished and not ours to run."""
        place = place or name
        if self.only in (None, name) or (name == "collect" and self.only == "sft" and self.plan.ready_made):
            on_main(lambda: self._begin(place, given))
            if on_main(lambda: self.folder.result(place, given)):
                log.info("%s: already finished", place)
            else:
                self._write_summary()  # What it said of this stage and later ones no longer holds.
                started = time.perf_counter()
                done = work(self.folder.path / place) | {"seconds": round(time.perf_counter() - started, 1)}
                on_main(lambda: self.folder.finish(place, given, done))
                _release_memory()
        result = on_main(lambda: self.folder.result(place, given))
        if result and name != "eval":
            self.summary[name] = result
        return result

    def _begin(self, place: str, given: Inputs) -> None:
        changed = self.folder.changes(place, given)
        self.folder.begin(place, given)
        for exported in ("merged", "adapter"):
            # An export never outlives an adapter that it was made from.
            if changed and (record := self.folder.record(exported)) and place in record["inputs"]["adapters"]:
                self.folder.set_aside(exported, place)

    def _stop_at(self, unfinished: StageName, given: Inputs) -> None:
        """A single-stage command has met a stage that is not finished with this recipe's settings."""
        self._stopped = True
        if self.only is None or STAGES.index(self.only) < STAGES.index(unfinished):
            return
        changes = self.folder.changes(unfinished, given)
        if changes:
            raise InputError(
                f"{self.only} builds on {unfinished}, which was run with another {changes}. "
                f"Give the same settings as then, or run {unfinished} again"
            )
        if self.only != "eval":
            raise InputError(f"{self.only} builds on {unfinished}, which is not finished; run it first")
        log.warning("%s is not finished, so only earlier models are evaluated", unfinished)

    def _collect(self, folder: Path) -> Result:
        plan = self.plan
        if plan.ready_made:
            result = store_trajectories(plan.collected, plan.ready_made, folder)
        elif plan.teacher:
            teacher = start_teacher(plan)
            with closing(teacher.sampler):
                result = sample_trajectories(self.recipe, plan.collected, teacher, folder)
            if plan.teacher_source:
                plan.teacher_source.unload()
        else:
            result = sample_trajectories(self.recipe, plan.collected, self._solver, folder)
        log.info(
            "collect: {coverage:.0%} of {problems} problems have a correct trajectory; "
            "of {trajectories} trajectories {accuracy:.0%} are correct, {unparsed:.0%} unparsed "
            "and {truncated:.0%} cut off".format(**result)
        )
        return result

    def _sft(self, folder: Path) -> Result:
        from manymodes.sft.stage import train_sft  # TRL takes seconds to import.

        plan = self.plan
        trajectories = read_trajectories(self.folder.path / "collect" / TRAJECTORIES_FILE)
        examples, left_out = select_examples(self.recipe, plan.collected, trajectories, plan.source.chat)
        log.info("sft: %d examples; trajectories left out: %s", len(examples), left_out or "none")
        if self.recipe.sft.loader == "unsloth":
            result = train_sft_with_unsloth(self.recipe, plan.source.commit, examples, folder)
        else:
            result = train_sft(self.recipe, plan.source, examples, folder, self._dashboard)
        return result | {"left_out": left_out}

    def _grpo(self, weights: Weights, folder: Path) -> Result:
        loop = GrpoLoop(self.recipe, self.plan.source, self._adapter(weights), self._solver)
        return loop.train(self.plan.splits, folder, self._dashboard)

    def _evaluate(self, model: str, weights: Weights) -> None:
        def work(folder: Path) -> Result:
            return evaluate(self.recipe, self.plan.splits.test, self._solver, self._adapter(weights), folder)

        given = inputs.eval_inputs(self.plan, weights)
        if "eval" in self.recipe.stages and (result := self._stage("eval", given, work, f"eval/{model}")):
            self.summary["eval"][model] = result

    def _export(self, weights: Weights, folder: Path) -> Result:
        plan, chat = self.plan, self.plan.source.chat
        self._samplers.close()  # The export needs the memory.
        card = model_card(self.recipe, plan.splits.test[0], self.summary)
        probes = [
            (
                chat.prompt(plan.strategy.messages(p)),
                chat.completion_ids(f"{p.solution or p.question}\nAnswer: {p.answer}"),
            )
            for p in plan.splits.train[:EXPORT_PROBES]
        ]
        return on_main(lambda: export(self.recipe, plan.source, self._adapter(weights), probes, card, folder))

    def _adapter(self, weights: Weights) -> Adapter:
        source = self.plan.source
        return Adapter.stack(
            published_adapter(source, self.folder.path / name, weights[name]) for name in weights
        )

    @cached_property
    def _solver(self) -> Solver:
        solver = start_solver(self.plan)
        self._samplers.callback(solver.sampler.close)
        return solver

    def _write_summary(self) -> None:
        records = {
            model: read_trajectories(self.folder.path / "eval" / model / TRAJECTORIES_FILE)
            for model in self.summary["eval"]
        }
        self.summary["comparisons"] = {
            f"{after}_vs_{before}": compare(records[before], records[after])
            for before, after in combinations(records, 2)
        }
        on_main(lambda: write_json(self.folder.path / "summary.json", self.summary))


def _release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
