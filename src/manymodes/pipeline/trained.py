"""A finished run's last model, loaded once to answer new questions. The run is only read."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from manymodes.config.loading import validated
from manymodes.config.schema import DataConfig, EvalConfig, RewardConfig, SamplerConfig, StylesConfig
from manymodes.data.files import read_file
from manymodes.data.questions import asked_problem, check_kind, read_questions
from manymodes.data.roles import named_roles
from manymodes.data.rows import Row
from manymodes.engine.context import Context
from manymodes.errors import InputError, explained
from manymodes.evaluation.results import Replies, answers_and_result
from manymodes.evaluation.stage import Evaluation
from manymodes.pipeline.footprint import Footprint
from manymodes.pipeline.stages import answering_stages
from manymodes.records import Kind, Problem, Splits, Trajectory
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import StoredStage
from manymodes.styles.labeller import Labeller
from manymodes.styles.steps import label_texts
from manymodes.typedthinker.reasoner import TypedEvaluation

VOTING_TEMPERATURE = 0.7

Questions = str | Path | Iterable[str | Mapping[str, Any]]


class TrainedModel:
    """Its weights load with the first question, and stay until `close`."""

    def __init__(self, run: RunFolder, remote: bool, may_use_vllm: bool = True) -> None:
        recipe = run.recipe
        if (recipe.endpoint or (recipe.typed.reasoner and recipe.typed.reasoner.base_url)) and not remote:
            raise InputError(
                f"{run.path} answers through an endpoint; add --remote to send it the question and the key"
            )
        has_vllm = may_use_vllm and recipe.sampler.backend != "builtin" and find_spec("vllm")
        own = {
            "adapter": recipe.adapter and str(run.path / "sft"),  # The original may be gone.
            # Without reward functions, which are code that someone else's run folder may name.
            "reward": RewardConfig(grade_truncated=recipe.reward.grade_truncated),
            "sampler": SamplerConfig(backend="auto" if has_vllm else "builtin"),
            "stages": (*recipe.stages, "eval"),
            "styles": StylesConfig(track=False),
        }
        self._run, self._recipe = run, recipe.model_copy(update=own)
        self._context = context = Context(self._recipe, Splits([], [], []), run, run.header)
        *self._earlier, last = stages = answering_stages(self._recipe)
        assert isinstance(last, Evaluation)
        self._last = last
        for name in {name for stage in stages for name in stage.needs} - {"types"}:
            context.finished[name] = stored = run.finished(name, recipe)
            if "model" in stored.inputs and not context.source.has_weights_of(stored.inputs["model"]):
                raise InputError(f"{recipe.model} no longer holds the weights that {run.path} was trained on")

    @explained()
    def ask(self, question: str, choices: Sequence[str] = (), kind: Kind | None = None) -> dict[str, Any]:
        """The answer, its text, its steps with their styles, and TypedThinker's scores and examples."""
        problem = asked_problem(question, choices, kind or self._usual_kind)
        context, last = self._context, self._last
        with self._answering([problem], self._recipe.eval) as [reply]:
            tasks, scores = (
                (last.tasks(context), last.scores(context)) if isinstance(last, TypedEvaluation) else ([], {})
            )
        [steps] = label_texts([reply.text], self._labeller, [question]) if self._labeller else [[]]
        return {
            "answer": reply.answer,
            "finished": reply.finished,
            "text": reply.text,
            "steps": [{"text": reply.text[start:end], "styles": found} for start, end, found in steps],
            "type": reply.strategy,
            "type_scores": scores.get(problem.id) or None,
            "examples": {task.strategy.name: [e._asdict() for e in task.strategy.examples] for task in tasks},
        }

    @explained()
    def predict(
        self,
        questions: Questions,
        votes: int | None = None,
        kind: Kind | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        encoding: str | None = None,
    ) -> list[dict[str, Any]]:
        """For a file, a `datasets.Dataset`, or a list of texts or of rows, in their order."""
        settings = self._recipe.eval
        if votes is not None:
            temperature = (settings.temperature or VOTING_TEMPERATURE) if votes > 1 else 0
            own = {"samples": votes, "temperature": temperature}
            settings = validated(EvalConfig, settings.model_dump() | own, "votes")
        problems = self._read(questions, check_kind(kind or self._usual_kind), columns or {}, encoding)
        with self._answering(problems, settings) as replies:
            return [
                {"id": each.problem_id, "answer": each.answer, "finished": each.finished, "text": each.text}
                for each in replies
            ]

    def close(self) -> None:
        self._context.samplers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def _read(
        self, questions: Questions, kind: Kind, columns: Mapping[str, Any], encoding: str | None
    ) -> list[Problem]:
        given = validated(DataConfig, {"columns": columns}, "columns")
        usual, named = named_roles(self._recipe.data), named_roles(given)
        if isinstance(questions, str | Path):
            place = str(questions)
            rows = read_file(Path(questions).expanduser(), {**usual, **named}, encoding or given.encoding)
        else:
            place = "questions"
            cells = (each if isinstance(each, Mapping) else {"question": each} for each in questions)
            rows = (Row(number, each) for number, each in enumerate(cells, start=1))
        return read_questions(place, rows, usual, named, kind, "choice" in self._kinds)

    @contextmanager
    def _answering(self, problems: list[Problem], settings: EvalConfig) -> Iterator[list[Trajectory]]:
        """Within the block, the work of the stages that came before the answers can be read."""
        context, samplers = self._context, self._context.samplers
        context.splits, longest = Splits([], [], problems), samplers.longest_prompt
        context.recipe = self._recipe.model_copy(update={"eval": settings})
        self._last.check(context)
        if samplers.longest_prompt > longest and samplers.uses_vllm:
            samplers.close()  # An engine has room for prompts up to a fixed length.
        context.recipe = samplers.recipe = Footprint(context.recipe, samplers, False).fitted()
        with TemporaryDirectory() as scratch:
            for stage in (*self._earlier, self._last):
                Path(scratch, stage.name).mkdir(parents=True)
            for stage in self._earlier:
                folder = Path(scratch, stage.name)
                context.finished[stage.name] = StoredStage(folder, {}, stage.run(context, folder))
            replies = Replies(self._last.sample(context, Path(scratch, self._last.name)))
            yield answers_and_result(replies, problems, context.recipe, Path(scratch))[0]

    @property
    def _usual_kind(self) -> Kind:
        """Of the answers to questions without options."""
        return next((kind for kind, _ in self._kinds.most_common() if kind != "choice"), "text")

    @cached_property
    def _kinds(self) -> Counter[Kind]:
        return Counter(problem.kind for problem in self._run.problems)

    @cached_property
    def _labeller(self) -> Labeller | None:
        styles = self._run.recipe.styles
        return Labeller(StylesConfig(classifier=styles.classifier)) if styles.track else None
