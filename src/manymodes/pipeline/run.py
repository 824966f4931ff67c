"""The stages in order, each reused when it is finished with the same inputs."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

from manymodes.accuracy import compare
from manymodes.collect.stage import sample_trajectories, store_trajectories
from manymodes.config.loading import dump_recipe
from manymodes.config.schema import STAGES, StageName
from manymodes.dashboard import Dashboard
from manymodes.errors import InputError
from manymodes.evaluation.stage import evaluate
from manymodes.export.card import model_card
from manymodes.export.stage import export
from manymodes.jsonl import to_jsonl
from manymodes.models.adapter import Adapter
from manymodes.models.policy import published_adapter
from manymodes.pipeline import inputs
from manymodes.pipeline.inputs import Inputs, Weights
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.samplers import start_solver, start_teacher
from manymodes.pipeline.stages import Result, Stages
from manymodes.pipeline.style_tracking import StyleTracking
from manymodes.processes import is_main, on_main
from manymodes.records import Trajectory
from manymodes.rl.loop import GrpoLoop
from manymodes.run_folder import PROBLEMS_FILE, RunFolder
from manymodes.sft.examples import select_examples
from manymodes.sft.unsloth import train_sft_with_unsloth
from manymodes.solver import Solver
from manymodes.storage import write_json, write_text
from manymodes.trajectories import METRICS_FILE, TRAJECTORIES_FILE, read_trajectories

EXPORT_PROBES = 4

log = logging.getLogger(__name__)


class Run:
    def __init__(self, plan: Plan, only: StageName | None = None, siblings: Sequence[RunFolder] = ()) -> None:
        """With `only`, that stage alone may do work, and those it builds on must be finished.

        A stage that one of the `siblings` has finished is copied from there.
        """
        if only and only not in plan.recipe.stages:
            raise InputError(f"{only} is not among this recipe's stages: {', '.join(plan.recipe.stages)}")
        self.plan, self.recipe, self.folder = plan, plan.recipe, plan.folder
        self.only, self._stopped = only, False
        self.summary: dict[str, Any] = {"model": self.recipe.model, "eval": {}, "comparisons": {}}
        self._dashboard = Dashboard()
        self._samplers = ExitStack()
        allowed = [only, *(["collect"] if only == "sft" and plan.ready_made else [])] if only else None
        # Before a stage works, what the summary said of it and of later ones no longer holds.
        self._stages = Stages(self.folder, allowed, siblings, before_work=self._write_summary)
        self._styles = StyleTracking(plan, self._stages)

    def execute(self) -> dict[str, Any]:
        """Run what is left to do, and return the summary."""
        run_id = self.folder.header.get("id") or uuid.uuid4().hex[:12]
        held = self.folder.writing(id=run_id, commits=self.plan.commits) if is_main() else nullcontext()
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
        self._samplers.close()  # A local judge needs the memory.
        self.plan.source.unload()
        self.summary |= self._styles.describe(self.summary)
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
        result = self._stages.run(name, given, work, place or name)
        if result and name != "eval":
            self.summary[name] = result
        if result and name in ("sft", "grpo"):
            self._dashboard.catch_up(name, self.folder.path / name / METRICS_FILE)
        return result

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
        return loop.train(self.plan.splits, folder, self._dashboard, self._styles.metrics)

    def _evaluate(self, model: str, weights: Weights) -> None:
        def work(folder: Path) -> Result:
            return evaluate(self.recipe, self.plan.splits.test, self._solver, self._adapter(weights), folder)

        given = inputs.eval_inputs(self.plan, weights)
        if "eval" in self.recipe.stages and (result := self._stage("eval", given, work, f"eval/{model}")):
            self.summary["eval"][model] = result
            if self.recipe.wandb.upload_completions:
                self._dashboard.log_completions(model, self.plan.splits.test, self._answers(model))

    def _answers(self, model: str) -> list[Trajectory]:
        return read_trajectories(self.folder.path / "eval" / model / TRAJECTORIES_FILE)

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
        """With the recipe and the problems that it describes, so that the three always agree."""
        records = {model: self._answers(model) for model in self.summary["eval"]}
        self.summary["comparisons"] = {
            f"{after}_vs_{before}": compare(records[before], records[after])
            for before, after in combinations(records, 2)
        }

        def write() -> None:
            write_text(self.folder.path / "recipe.yaml", dump_recipe(self.plan.asked_for))
            write_text(self.folder.path / PROBLEMS_FILE, self._test_problems)
            write_json(self.folder.path / "summary.json", self.summary)

        on_main(write)

    @cached_property
    def _test_problems(self) -> str:
        return to_jsonl(map(asdict, self.plan.splits.test))
