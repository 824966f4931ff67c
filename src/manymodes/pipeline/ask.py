"""Answers one new question with a finished run, which is only read."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from manymodes.config.schema import RewardConfig, SamplerConfig, StylesConfig
from manymodes.engine.context import Context
from manymodes.errors import InputError
from manymodes.pipeline.stages import answering_stages
from manymodes.records import Kind, Problem, Splits
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import StoredStage
from manymodes.styles.labeller import Labeller
from manymodes.styles.steps import label_texts
from manymodes.typedthinker.reasoner import TypedEvaluation

# The grader finds an answer only while comparing it with one of the right form.
STAND_IN_GOLD: dict[Kind, str] = {"choice": "A", "number": "0", "math": "0", "text": "unknown"}


def ask(
    run: RunFolder, question: str, choices: Sequence[str], kind: Kind | None, remote: bool
) -> dict[str, Any]:
    recipe = run.recipe
    if (recipe.endpoint or (recipe.typed.reasoner and recipe.typed.reasoner.base_url)) and not remote:
        raise InputError(
            f"{run.path} answers through an endpoint; add --remote to send it the question and the key"
        )
    usual = Counter(problem.kind for problem in run.problems if problem.kind != "choice")
    kind = "choice" if choices else kind or max(usual, key=usual.__getitem__, default="text")
    problem = Problem("asked", question, STAND_IN_GOLD[kind], kind, tuple(choices) or None)

    with TemporaryDirectory() as scratch:
        # Without reward functions, which are code that someone else's run folder may name.
        reward = RewardConfig(grade_truncated=recipe.reward.grade_truncated)
        own = {
            "output": scratch,
            "reward": reward,
            "sampler": SamplerConfig(backend="builtin"),
            "stages": (*recipe.stages, "eval"),
            "styles": StylesConfig(track=False),
        }
        recipe, styles = recipe.model_copy(update=own), recipe.styles
        context = Context(recipe, Splits([], [], [problem]), RunFolder(scratch), run.header)
        *_, last = stages = answering_stages(recipe)
        for name in {name for stage in stages for name in stage.needs} - {"types"}:
            context.finished[name] = stored = run.finished(name, recipe)
            if "model" in stored.inputs and not context.source.has_weights_of(stored.inputs["model"]):
                raise InputError(f"{recipe.model} no longer holds the weights that {run.path} was trained on")
        last.check(context)
        with closing(context.samplers):
            for stage in stages:
                (folder := Path(scratch, stage.name)).mkdir(parents=True)
                context.finished[stage.name] = StoredStage(folder, {}, stage.run(context, folder))
        [reply] = context.trajectories(last.name)
        tasks, scores = (
            (last.tasks(context), last.scores(context)) if isinstance(last, TypedEvaluation) else ([], {})
        )

    classifier = StylesConfig(classifier=styles.classifier)
    [steps] = label_texts([reply.text], Labeller(classifier), [question]) if styles.track else [[]]
    return {
        "answer": reply.answer,
        "finished": reply.finished,
        "text": reply.text,
        "steps": [{"text": reply.text[start:end], "styles": found} for start, end, found in steps],
        "type": reply.strategy,
        "type_scores": scores.get(problem.id) or None,
        "examples": {task.strategy.name: [e._asdict() for e in task.strategy.examples] for task in tasks},
    }
