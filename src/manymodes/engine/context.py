"""What the stages of one run share."""

from collections.abc import Mapping, Sequence
from typing import Any

from manymodes.config.schema import ModelConfig, Recipe
from manymodes.engine.lora import ADAPTER_FOLDER
from manymodes.engine.peft_adapter import PeftAdapter
from manymodes.engine.samplers import Samplers, template_inputs
from manymodes.engine.wandb_run import WandbRun
from manymodes.models.adapter import Adapter
from manymodes.records import Problem, Splits, Trajectory
from manymodes.rewards import Grader
from manymodes.rewards.terms import Reward
from manymodes.runtime.files import digest
from manymodes.store.answers import TRAJECTORIES_FILE, read_trajectories
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import Inputs, StoredStage
from manymodes.store.summary import Summary
from manymodes.strategies import Task, choose_strategy

REWARD_COLUMNS = ("id", "question", "answer", "kind", "choices", "solution", "fields")


class Context:
    def __init__(self, recipe: Recipe, splits: Splits, folder: RunFolder, header: Mapping[str, Any]) -> None:
        """A run's `header` pins its hub commits and its date, so that no upload or midnight changes it."""
        self.recipe, self.splits, self.folder = recipe, splits, folder
        self.strategy, self.grader = choose_strategy(recipe), Grader(recipe.reward)
        self.reward = Reward(recipe.reward, recipe.max_new_tokens)
        self.samplers = Samplers(recipe, self.grader, header)
        self.source = self.samplers.source(recipe.own_model)
        self.given_adapter = PeftAdapter(recipe.adapter, self.source) if recipe.adapter else None
        if self.given_adapter:
            self.samplers.rank += self.given_adapter.rank - recipe.lora.r
        self.wandb = WandbRun()
        self.finished: dict[str, StoredStage] = {}
        self.summary: Summary = {}
        self.ready_made: list[Trajectory] = []
        """Trajectories that are known before collection."""

    @property
    def collected(self) -> list[Problem]:
        """The problems that trajectories are collected for."""
        return self.splits.train[: self.recipe.collect.max_problems]

    @property
    def pins(self) -> dict[str, Any]:
        """For the run's header."""
        commits = {name: each.commit for name, each in self.samplers.local.items() if each.commit}
        return {
            "commits": self.folder.header.get("commits", {}) | commits,
            "date": self.samplers.today.isoformat(),
        }

    def tasks(self, problems: Sequence[Problem]) -> list[Task]:
        return [Task(problem, self.strategy) for problem in problems]

    def trajectories(self, stage: str) -> list[Trajectory]:
        return read_trajectories(self.finished[stage].path / TRAJECTORIES_FILE)

    def adapter(self, stages: Sequence[str]) -> Adapter:
        """The sum of these stages' adapters."""
        folders = (self.finished[name].path / ADAPTER_FOLDER for name in stages)
        return Adapter.stack(map(self.source.load_adapter, folders))

    def adapter_inputs(self, stages: Sequence[str]) -> Inputs:
        return {"adapters": {name: self.finished[name].result["weights"] for name in stages}}

    def sampling_inputs(self, model: ModelConfig | None = None) -> Inputs:
        model = model or self.recipe.own_model
        return {
            "model": self.samplers.identity(model),
            **self.template_inputs(model),
            "seed": self.recipe.seed,
            "max_new_tokens": self.recipe.max_new_tokens,
            "reward.grade_truncated": self.recipe.reward.grade_truncated,
        }

    def template_inputs(self, model: ModelConfig) -> Inputs:
        return template_inputs(model, self.samplers.source(model))

    def collection_inputs(self) -> Inputs:
        trajectories = self.finished["collect"].files[TRAJECTORIES_FILE]
        return {"problems": self.digest(self.collected), "trajectories": trajectories}

    def digest(self, problems: Sequence[Problem], with_columns: bool = False) -> str:
        """Of the problems as the model and the grader see them. A reward function sees their columns too."""

        def seen(problem: Problem) -> list[Any]:
            columns = {name: getattr(problem, name) for name in REWARD_COLUMNS} if with_columns else None
            messages = self.strategy.messages(problem)
            return [problem.id, messages, problem.answer, problem.kind, columns, *problem.aliases]

        return digest(list(map(seen, problems)))
