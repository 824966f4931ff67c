"""TypedThinker's own stages: the memory, the meta-thinker, and the types chosen for the test problems.

Each is made when a later stage first needs it, and only if that stage may work.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from manymodes.dashboard import Dashboard
from manymodes.errors import InputError
from manymodes.jsonl import read_jsonl
from manymodes.models.adapter import Adapter
from manymodes.models.chat import ChatFormat
from manymodes.models.policy import published_adapter
from manymodes.pipeline import inputs
from manymodes.pipeline.inputs import Inputs
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.stages import Result
from manymodes.processes import on_main
from manymodes.records import Example, Messages, Problem, Trajectory, known_type, reasoning_of
from manymodes.solver import Solver, write_rows
from manymodes.storage import digest, file_digest
from manymodes.strategies import Task
from manymodes.trajectories import TRAJECTORIES_FILE, read_trajectories
from manymodes.typed import meta_thinker
from manymodes.typed.experience import effectiveness
from manymodes.typed.inference import Prompter, choose_types, rate_types
from manymodes.typed.memory import ENTRIES_FILE, VECTORS_FILE, Memory, key_of

SCORES_FILE = "scores.jsonl"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TypedStages:
    plan: Plan
    stage: Callable[[str, Inputs, Callable[[Path], Result], str], Result | None]
    solver: Callable[[], Solver]
    dashboard: Dashboard

    def memory_inputs(self, needed_by: str) -> Inputs | None:
        """What a stage that retrieves depends on. None if the memory is not finished."""
        plan, config = self.plan, self.plan.recipe.typed
        if not config.memory and not (
            self._collected and self.stage(needed_by, inputs.memory_inputs(plan), self._remember, "memory")
        ):
            return None
        files = [file_digest(plan.memory_folder / name) for name in (ENTRIES_FILE, VECTORS_FILE)]
        return {
            "memory": files,
            # The test problems are left out of a memory, and only another run's can hold any.
            "forgotten": digest(sorted(map(key_of, plan.splits.test))) if config.memory else None,
            "typed.min_similarity": config.min_similarity,
            "max_prompt_tokens": plan.recipe.max_prompt_tokens,
        }

    def evaluation_inputs(self) -> Inputs | None:
        """None if the memory or the meta-thinker is not finished."""
        plan, config = self.plan, self.plan.recipe.typed
        memory = self.memory_inputs("eval") if config.examples == "memory" else {}
        if memory is None:
            return None
        if config.selection not in ("meta", "prompt"):
            return memory
        weights = None
        if config.selection == "meta":
            trained = plan.borrowed_meta or (
                self._collected and self.stage("eval", inputs.meta_inputs(plan), self._train_meta, "meta")
            )
            if not trained:
                return None
            weights = trained["weights"]
        if not self.stage(
            "eval", inputs.choice_inputs(plan, weights), partial(self._choose, weights), "types"
        ):
            return None
        return memory | {"types": file_digest(plan.folder.path / "types" / SCORES_FILE)}

    def reasoner_prompts(self, posed: Sequence[tuple[Problem, str]]) -> list[Messages]:
        choices = [(problem, reasoning_of(name), 1.0) for problem, name in posed]
        tasks = on_main(lambda: self._prompter(self.plan.source.chat, retrieves=True).tasks(choices))
        return [task.messages for task in tasks]

    def _prompter(self, chat: ChatFormat | None, retrieves: bool) -> Prompter:
        memory = Memory.load(self.plan.memory_folder, without=self.plan.splits.test) if retrieves else None
        return Prompter(self.plan.recipe, memory, chat)

    def test_tasks(self, chat: ChatFormat | None) -> list[Task]:
        plan, config = self.plan, self.plan.recipe.typed
        rows = (
            read_jsonl(plan.folder.path / "types" / SCORES_FILE)
            if config.selection in ("meta", "prompt")
            else ()
        )
        scores = {row["problem_id"]: row["scores"] for _, row in rows}
        choices = [each for p in plan.splits.test for each in choose_types(config, p, scores.get(p.id))]
        return on_main(lambda: self._prompter(chat, config.examples == "memory").tasks(choices))

    @property
    def _collected(self) -> bool:
        return bool(on_main(lambda: self.plan.folder.result("collect", inputs.collect_inputs(self.plan))))

    @property
    def _trajectories(self) -> list[Trajectory]:
        return read_trajectories(self.plan.folder.path / "collect" / TRAJECTORIES_FILE)

    def _remember(self, folder: Path) -> Result:
        encoder = self.plan.recipe.typed.encoder
        return on_main(lambda: Memory.of(self.plan.collected, self._trajectories, encoder).save(folder))

    def _train_meta(self, folder: Path) -> Result:
        from manymodes.sft.stage import train_sft

        plan, config, chat = self.plan, self.plan.recipe.typed, self.plan.source.chat
        scores = effectiveness(self._trajectories)
        solved = [problem for problem in plan.collected if any(scores.get(problem.id, {}).values())]
        if not solved:
            raise InputError(
                "meta: no problem was solved in any type; raise collect.samples or use a teacher"
            )
        held_out = int(len(solved) * config.held_out)
        unseen, taught = solved[:held_out], solved[held_out:]
        examples = [
            Example(
                chat.prompt(meta_thinker.rating_request(problem)).token_ids,
                chat.completion_ids(meta_thinker.rating(scores[problem.id])),
            )
            for problem in taught
        ]
        write_rows(folder / meta_thinker.TAUGHT_FILE, [{"key": key_of(problem)} for problem in taught])
        recipe = plan.recipe.model_copy(update={"sft": config.meta})
        result = train_sft(recipe, plan.source, examples, folder, self.dashboard)
        predicted = rate_types(
            plan.recipe,
            unseen,
            self.solver(),
            published_adapter(plan.source, folder, result["weights"]),
            folder,
        )
        return result | {
            "unseen": meta_thinker.ranking_quality([scores[each.id] for each in unseen], predicted)
        }

    def _choose(self, weights: str | None, folder: Path) -> Result:
        plan, problems = self.plan, self.plan.splits.test
        meta = published_adapter(plan.source, plan.meta_folder, weights) if weights else Adapter()
        scores = rate_types(plan.recipe, problems, self.solver(), meta, folder)
        write_rows(
            folder / SCORES_FILE,
            [{"problem_id": p.id, "scores": s} for p, s in zip(problems, scores, strict=True)],
        )
        chosen = list(map(meta_thinker.best_type, scores))
        result: dict[str, Any] = {
            "n": len(problems),
            "unreadable": scores.count(None),
            "chosen": dict(Counter(chosen)),
        }
        if known := [(own, pick) for p, pick in zip(problems, chosen, strict=True) if (own := known_type(p))]:
            result["known_type_accuracy"] = fmean(own == pick for own, pick in known)
            result["known_type_by_one_type"] = max(Counter(own for own, _ in known).values()) / len(known)
        log.info("types: %s", ", ".join(f"{name} {value}" for name, value in result.items()))
        return result
