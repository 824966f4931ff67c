"""The records that pass between modules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple, Self

Kind = Literal["choice", "number", "math", "text"]

SplitName = Literal["train", "validation", "test"]

Messages = list[dict[str, str]]
Scores = dict[str, float]
"""By reasoning type, from 0 to 1."""
Labels = tuple[str, ...]
"""The styles of one step, the main one first. Empty when the step does no reasoning."""

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
OPTION_LETTERS = ascii_uppercase
STYLES = ("deductive", "inductive", "abductive", "analogical", "causal", "comparative", "decompositional")
NO_STYLE = "none"
LABELS = (*STYLES, NO_STYLE)
TYPED, UNTYPED = "typed", "untyped"
TYPES = (*STYLES[:4], UNTYPED)
"""TypedThinker's types of reasoning."""


@dataclass(frozen=True, slots=True)
class Problem:
    id: str
    question: str
    answer: str
    """The gold answer; a capital letter when there are choices."""
    kind: Kind
    choices: tuple[str, ...] | None = None
    solution: str | None = None
    """A worked solution that came with the data."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The row's other columns, as JSON values. Custom rewards receive them."""
    aliases: tuple[str, ...] = ()
    """Other wordings of the gold answer, which count as correct too."""
    variant_of: str | None = None
    """Equal for test problems that are wordings of one problem, and so are no independent evidence."""
    passage: str | None = None
    """The context that opens the question, which other problems may share."""
    split: SplitName | None = None
    """Where the data's own column puts it."""
    row: int | None = field(default=None, compare=False)
    """In its file, for messages."""


class Splits(NamedTuple):
    train: list[Problem]
    validation: list[Problem]
    test: list[Problem]


@dataclass(frozen=True, slots=True)
class Prompt:
    """A conversation and its tokens. Local models read the tokens, endpoints the messages."""

    messages: Messages
    token_ids: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Completion:
    """What a sampler wrote. Endpoints give no token ids or log-probabilities."""

    text: str
    finished: bool
    """False when the token limit cut it off."""
    length: int
    token_ids: tuple[int, ...] = ()
    """Includes the stop token when finished."""
    logprobs: tuple[float, ...] = ()
    opening: tuple[int, ...] = ()
    """Its first tokens, if they were given and not sampled. They have no log-probabilities."""


@dataclass(frozen=True, slots=True)
class Grade:
    answer: str | None
    """The final answer found in the text, or None if there is no single one."""
    correct: bool
    error: str | None = None
    """Set when the grader itself failed or ran out of time, which is not a wrong answer."""


@dataclass(frozen=True, slots=True)
class Trajectory:
    """A graded completion, as stored by collection and evaluation."""

    problem_id: str
    text: str
    finished: bool
    length: int
    answer: str | None
    correct: bool
    grader_error: str | None = None
    strategy: str | None = None
    """Set where a run has several."""
    found_type: str | None = None
    """The verdict of the reverse check, if there was one."""
    variant_of: str | None = None
    token_ids: Sequence[int] = ()
    """As sampled, where the model that sampled them will be trained on them."""

    @classmethod
    def of(cls, problem: Problem, completion: Completion, grade: Grade, strategy: str | None = None) -> Self:
        return cls(
            problem.id,
            completion.text,
            completion.finished,
            completion.length,
            grade.answer,
            grade.correct,
            grade.error,
            strategy,
            variant_of=problem.variant_of,
        )

    @property
    def row(self) -> dict[str, Any]:
        """As it is stored."""
        return {
            key: value
            for key, value in asdict(self).items()
            if value or key not in ("strategy", "found_type", "variant_of", "token_ids")
        }

    @property
    def true_to_type(self) -> bool:
        return self.found_type in (None, reasoning_of(self.strategy or ""))

    @property
    def unparsed(self) -> bool:
        """It ended by itself, yet holds no single answer."""
        return self.finished and self.answer is None and self.grader_error is None

    @property
    def outcome(self) -> Literal["right", "wrong", "unparsed", "cut off"]:
        if self.correct:
            return "right"
        return "unparsed" if self.unparsed else "wrong" if self.finished else "cut off"


class Step(NamedTuple):
    """A stretch of a trajectory's text."""

    start: int
    end: int
    styles: Labels | None
    """None if the judge's verdict could not be read."""


@dataclass(frozen=True, slots=True)
class RolloutGroup:
    """The completions of one prompt, which GRPO ranks against each other."""

    problem: Problem
    prompt: Prompt
    completions: list[Completion]
    grades: list[Grade]
    rewards: list[float] = field(default_factory=list)
    """Filled in by GRPO."""
    strategy: str | None = None

    @property
    def tied(self) -> bool:
        return len(set(self.rewards)) == 1

    @property
    def examples(self) -> list["Example"]:
        """What was sampled in each rollout, after what was given."""
        return [
            Example(self.prompt.token_ids + each.opening, each.token_ids[len(each.opening) :])
            for each in self.completions
        ]

    @property
    def trajectories(self) -> list[Trajectory]:
        return [
            Trajectory.of(self.problem, completion, grade, self.strategy)
            for completion, grade in zip(self.completions, self.grades, strict=True)
        ]


@dataclass(frozen=True, slots=True)
class Example:
    """A completion to score or train on, given its prompt."""

    prompt_ids: tuple[int, ...]
    completion_ids: tuple[int, ...]

    @property
    def input_ids(self) -> tuple[int, ...]:
        """What the model reads. The last token is only ever predicted."""
        return self.prompt_ids + self.completion_ids[:-1]


def reasoning_of(strategy: str) -> str:
    """The last part of a name such as lot+abductive."""
    return strategy.rpartition("+")[2]


def mode_line(mode: str) -> str:
    """How a reply announces the way in which it will reason."""
    return f"Mode: {mode}\n"


def announced_mode(text: str) -> str | None:
    found = re.match(rf"(?:{THINK_OPEN}\n)?{mode_line('([a-z0-9+]+)')}", text)
    return found[1] if found else None


def known_type(problem: Problem) -> str | None:
    """The type that the problem's own solution starts with, where its `family` column says."""
    first = str(problem.fields.get("family")).partition("+")[0]
    return first if first in TYPES else None


def as_tested(problems: Iterable[Problem]) -> dict[str, tuple[str, tuple[str, ...], str]]:
    """Equal for two sets exactly when results on them can be compared."""
    return {each.id: (each.question, tuple(each.choices or ()), each.answer) for each in problems}
