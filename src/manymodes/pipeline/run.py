"""The stages in order, each reused when it is finished with the same inputs."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import asdict
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

from manymodes.accuracy import compare
from manymodes.config.loading import dump_recipe
from manymodes.config.schema import STAGES, StageName
from manymodes.dashboard import Dashboard
from manymodes.errors import InputError
from manymodes.evaluation.breakdown import breakdown
from manymodes.evaluation.stage import evaluate
from manymodes.export.card import model_card
from manymodes.export.stage import export
from manymodes.jsonl import to_jsonl
from manymodes.models.adapter import Adapter
from manymodes.models.policy import published_adapter
from manymodes.pipeline import inputs
from manymodes.pipeline.collection import collect
from manymodes.pipeline.inputs import Inputs, Weights
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.samplers import guest_solver, start_solver
from manymodes.pipeline.stages import Result, Stages, keep_other_results, release_memory
from manymodes.pipeline.style_tracking import StyleTracking
from manymodes.pipeline.typed_stages import TypedStages
from manymodes.processes import is_main, on_main
from manymodes.records import Trajectory
from manymodes.rl.loop import GrpoLoop
from manymodes.rl.saving import continue_from
from manymodes.run_folder import PROBLEMS_FILE, RECIPE_FILE, SUMMARY_FILE, RunFolder
from manymodes.sft.examples import select_examples
from manymodes.sft.unsloth import train_sft_with_unsloth
from manymodes.solver import Solver
from manymodes.storage import write_json, write_text
from manymodes.trajectories import TRAINING_STAGES, TRAJECTORIES_FILE, read_trajectories

EXPORT_PROBES = 4

log = logging.getLogger(__name__)


class Run:
    def __init__(self, plan: Plan, only: StageName | None = None, siblings: Sequence[RunFolder] = ()) -> None:
        """With `only`, that stage alone may do work, and those it builds on must be finished.

        A stage that one of the `siblings` has finished is copied from there.
        """
        if only and only not in plan.recipe.stages and not (only == "collect" and plan.collects):
            raise InputError(f"{only} is not among this recipe's stages: {', '.join(plan.recipe.stages)}")
        self.plan, self.recipe, self.folder = plan, plan.recipe, plan.folder
        self.only, self._stopped = only, False
        self.summary: dict[str, Any] = {"model": self.recipe.model, "eval": {}, "comparisons": {}}
        self._dashboard = Dashboard()
        self._samplers = ExitStack()
        allowed = [only, *(["collect"] if only == "sft" and not plan.samples else [])] if only else None
        # Before a stage works, what the summary said of it and of later ones no longer holds.
        self._stages = Stages(self.folder, allowed, siblings, before_work=self._write_summary)
        self._styles = StyleTracking(plan, self._stages)
        self._typed = TypedStages(plan, self._stage, lambda: self._solver, self._dashboard)

    def execute(self) -> dict[str, Any]:
        """Run what is left to do, and return the summary."""
        run_id = self.folder.header.get("id") or uuid.uuid4().hex[:12]
        commits = self.folder.header.get("commits", {}) | self.plan.commits
        held = self.folder.writing(id=run_id, commits=commits) if is_main() else nullcontext()
        with held, self._samplers:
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
        self._stop_own_model()
        self.summary |= self._styles.describe(self.summary)
        self._write_summary()

    def _models(self) -> Iterator[tuple[str, Weights]]:
        """The base model and each trained one, training them as they are asked for."""
        plan, weights = self.plan, {}
        collected = plan.collects and self._stage("collect", inputs.collect_inputs(plan), self._collect)
        if plan.collects and not collected and self.recipe.is_typed:
            return self._stop_at("collect", inputs.collect_inputs(plan))
        if self.recipe.eval.base or not self.recipe.adapters:
            yield "base", {}
        if "sft" in self.recipe.stages:
            if not collected:
                return self._stop_at("collect", inputs.collect_inputs(plan))
            memory = self._typed.memory_inputs("sft") if self.recipe.is_typed else {}
            if memory is None:
                return self._stop_at("sft", inputs.memory_inputs(plan), "memory")
            given = inputs.sft_inputs(plan, memory)
            if not (result := self._stage("sft", given, self._sft)):
                return self._stop_at("sft", given)
            weights = {"sft": result["weights"]}
            yield "sft", weights
        if "grpo" in self.recipe.stages:
            given = inputs.grpo_inputs(plan, weights)
            if not (result := self._stage("grpo", given, partial(self._grpo, given, weights))):
                return self._stop_at("grpo", given)
            yield "grpo", weights | {"grpo": result["weights"]}
        return None

    def _stage(
        self, name: str, given: Inputs, work: Callable[[Path], Result], place: str = ""
    ) -> Result | None:
        """`name` is the command that may do the work, and `place` its folder, if that differs."""
        place = place or name
        result = self._stages.run(name, given, work, place)
        if result and not place.startswith("eval/"):
            self.summary["export" if name == "export" else place] = result
        if result and place in TRAINING_STAGES:
            self._dashboard.follow(self.folder.path / place)
        return result

    def _stop_at(self, unfinished: StageName, given: Inputs, place: str = "") -> None:
        """A single-stage command has met a stage that is not finished with this recipe's settings."""
        self._stopped = True
        if self.only is None or STAGES.index(self.only) < STAGES.index(unfinished):
            return
        changes = self.folder.changes(place or unfinished, given)
        if changes:
            raise InputError(
                f"{self.only} builds on {unfinished}, which was run with another {changes}. "
                f"Give the run's folder in place of the recipe, or run {unfinished} again"
            )
        if self.only != "eval" or self.recipe.is_typed:
            raise InputError(f"{self.only} builds on {unfinished}, which is not finished; run it first")
        log.warning("%s is not finished, so only earlier models are evaluated", unfinished)

    def _collect(self, folder: Path) -> Result:
        return collect(self.plan, lambda: self._solver, folder)

    def _sft(self, folder: Path) -> Result:
        from manymodes.sft.stage import train_sft  # TRL takes seconds to import.

        plan = self.plan
        trajectories = read_trajectories(self.folder.path / "collect" / TRAJECTORIES_FILE)
        pose = self._typed.reasoner_prompts if self.recipe.is_typed else None
        examples, left_out = select_examples(
            self.recipe, plan.collected, trajectories, plan.source.chat, pose
        )
        log.info("sft: %d examples; trajectories left out: %s", len(examples), left_out or "none")
        if self.recipe.sft.loader == "unsloth":
            self._stop_own_model()
            result = train_sft_with_unsloth(self.recipe, plan.source.commit, examples, folder)
        else:
            result = train_sft(self.recipe, plan.source, examples, folder, self._dashboard)
        return result | {"left_out": left_out}

    def _grpo(self, given: Inputs, weights: Weights, folder: Path) -> Result:
        shorter = [
            (path, record["result"] and record["result"]["steps"])
            for path, record in self.folder.superseded("grpo").items()
            if inputs.only_shorter(record["inputs"], given)
        ]
        on_main(lambda: continue_from(shorter, folder))
        loop = GrpoLoop(self.recipe, self.plan.source, self._adapter(weights), self._solver)
        return loop.train(self.plan.splits, folder, self._dashboard, self._styles.metrics)

    def _evaluate(self, model: str, weights: Weights) -> None:
        plan = self.plan

        def work(folder: Path) -> Result:
            if plan.reasoner:
                self._stop_own_model()
            with guest_solver(plan, plan.reasoner) if plan.reasoner else nullcontext(self._solver) as solver:
                tasks = self._typed.test_tasks(solver.chat) if self.recipe.is_typed else plan.splits.test
                return evaluate(self.recipe, tasks, solver, self._adapter(weights), folder)

        if "eval" not in self.recipe.stages:
            return
        typed = self._typed.evaluation_inputs() if self.recipe.is_typed else {}
        if typed is not None and (
            result := self._stage("eval", inputs.eval_inputs(plan, weights, typed), work, f"eval/{model}")
        ):
            self.summary["eval"][model] = result
            if self.recipe.wandb.upload_completions:
                self._dashboard.log_completions(model, self.plan.splits.test, self._answers(model))

    def _answers(self, model: str) -> list[Trajectory]:
        return read_trajectories(self.folder.path / "eval" / model / TRAJECTORIES_FILE)

    def _export(self, weights: Weights, folder: Path) -> Result:
        plan, chat = self.plan, self.plan.source.chat
        self._stop_sampler()  # The export needs the memory.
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

    def _stop_sampler(self) -> None:
        self._samplers.close()
        vars(self).pop("_solver", None)

    def _stop_own_model(self) -> None:
        """Another model needs the memory."""
        self._stop_sampler()
        self.plan.source.unload()
        release_memory()

    def _write_summary(self) -> None:
        """With the recipe and the problems that it describes, so that the three always agree."""
        records = {model: self._answers(model) for model in self.summary["eval"]}
        self.summary["comparisons"] = {
            f"{after}_vs_{before}": compare(records[before], records[after])
            for before, after in combinations(records, 2)
        }

        if found := {
            model: breakdown(self.plan.splits.test, own, self.recipe.eval.by)
            for model, own in records.items()
        }:
            self.summary["breakdowns"] = found

        def write() -> None:
            keep_other_results(self.folder, self.plan.asked_for)
            write_text(self.folder.path / RECIPE_FILE, dump_recipe(self.plan.asked_for))
            write_text(self.folder.path / PROBLEMS_FILE, self._test_problems)
            write_json(self.folder.path / SUMMARY_FILE, self.summary)

        on_main(write)

    @cached_property
    def _test_problems(self) -> str:
        return to_jsonl(map(asdict, self.plan.splits.test))
