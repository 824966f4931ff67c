"""Answers one new question with a finished run, which is only read."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from manymodes.config.schema import Recipe, RewardConfig, SamplerConfig, TeacherConfig
from manymodes.errors import InputError
from manymodes.evaluation.stage import answer
from manymodes.models.adapter import Adapter
from manymodes.models.policy import published_adapter
from manymodes.models.source import ModelSource
from manymodes.pipeline.lengths import check_lengths, prompt_lengths
from manymodes.records import Kind, Problem, Scores, Trajectory
from manymodes.rewards import Grader
from manymodes.run_folder import RunFolder
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.solver import Solver
from manymodes.stored_run import StoredRun
from manymodes.strategies import Task, choose_strategy
from manymodes.trajectories import TRAINING_STAGES
from manymodes.typed.inference import Prompter, choose_types, rate_types
from manymodes.typed.memory import Memory

# The grader finds an answer only while comparing it with one of the right form.
STAND_IN_GOLD: dict[Kind, str] = {"choice": "A", "number": "0", "math": "0", "text": "unknown"}


@dataclass(frozen=True)
class Reply:
    trajectory: Trajectory
    scores: Scores | None
    tasks: list[Task]
    """TypedThinker's, with their examples."""


def ask(run: StoredRun, question: str, choices: Sequence[str], kind: Kind | None, remote: bool) -> Reply:
    recipe = run.recipe
    for stage in recipe.adapters:
        if stage not in run.summary:
            raise InputError(f"{run.path}: {stage} is not finished; run its recipe again first")
    own = recipe.hosted or TeacherConfig(model=recipe.model)
    reasoner = (recipe.is_typed and recipe.typed.reasoner) or own
    if (own.base_url or reasoner.base_url) and not remote:
        raise InputError(
            f"{run.path} answers through an endpoint; add --remote to send it the question and the key"
        )
    usual = Counter(row["kind"] for row in run.problems.values() if row["kind"] != "choice")
    kind = "choice" if choices else kind or max(usual, key=usual.__getitem__, default="text")
    problem = Problem("asked", question, STAND_IN_GOLD[kind], kind, tuple(choices) or None)

    source = _source(run, own)
    if source:
        asked = [Task(problem, choose_strategy(recipe))]
        check_lengths(recipe, source, asked, prompt_lengths(source, asked))
        _check_base(run, source)
    adapter = Adapter.stack(
        published_adapter(source, run.path / stage, run.summary[stage]["weights"])
        for stage in recipe.adapters
        if source
    )
    first = _solver(recipe, own, source)
    second = first if reasoner is own else _solver(recipe, reasoner, _source(run, reasoner))
    with TemporaryDirectory() as scratch, closing(first.sampler), closing(second.sampler):
        (folder := Path(scratch, "question")).mkdir()  # Progress bars show its name.
        scores, tasks = None, []
        if recipe.is_typed:
            config = recipe.typed
            if config.selection in ("meta", "prompt"):
                [scores] = rate_types(recipe, [problem], first, _meta_thinker(run, source), folder)
            tasks = Prompter(recipe, _memory(run), second.chat).tasks(choose_types(config, problem, scores))
        [trajectory] = answer(recipe, tasks or [problem], second, adapter, folder)
    return Reply(trajectory, scores, tasks)


def _source(run: StoredRun, config: TeacherConfig) -> ModelSource | None:
    if config.base_url:
        return None
    commit = RunFolder(run.path).header.get("commits", {}).get(config.model)
    return ModelSource(config.model, commit, run.recipe.dtype, run.recipe.load_in_4bit)


def _check_base(run: StoredRun, source: ModelSource) -> None:
    for stage in TRAINING_STAGES:
        record = RunFolder(run.path).record(stage) if stage in run.summary else None
        if record and record["inputs"]["model"]["weights"] != source.identity["weights"]:
            raise InputError(f"{source.name} no longer holds the weights that {run.path} was trained on")


def _solver(recipe: Recipe, config: TeacherConfig, source: ModelSource | None) -> Solver:
    from manymodes.sampling.endpoint import EndpointSampler

    sampler = BuiltinSampler(source, SamplerConfig()) if source else EndpointSampler(config, "endpoint")
    # Without the recipe's reward function, which is code that someone else's run folder may name.
    grader = Grader(RewardConfig(grade_truncated=recipe.reward.grade_truncated))
    return Solver(sampler, source.chat if source else None, choose_strategy(recipe), grader, recipe.seed)


def _memory(run: StoredRun) -> Memory | None:
    config, tested = run.recipe.typed, [Problem(**row) for row in run.problems.values()]
    return (
        Memory.load(Path(config.memory or run.path, "memory"), tested)
        if config.examples == "memory"
        else None
    )


def _meta_thinker(run: StoredRun, source: ModelSource | None) -> Adapter:
    if not source or run.recipe.typed.selection != "meta":
        return Adapter()
    owner = RunFolder(Path(run.recipe.typed.meta_thinker or run.path))
    return published_adapter(source, owner.path / "meta", owner.finished("meta")["result"]["weights"])
