"""The settings that name, read and split the problems."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, field_validator

from manymodes.config.schema.section import Section
from manymodes.records import Kind

Role = Literal["question", "context", "options", "answer", "solution", "id", "split", "unused"]
Sources = str | tuple[str, ...] | None


class DataConfig(Section):
    train: Sources = None
    """The training problems: a file, a folder of one benchmark's files, a benchmark, a data set on the hub
    (`owner/name`) or a generator. A list is a mixture, in which each source is split as it would be alone,
    the sizes below apply to each, and ids start with the source's name."""
    test: Sources = None
    """The test problems, named in the same way. By default they are the rows that a `split` column marks, or
    the benchmark's test split, or a part of `train`."""
    max_train: PositiveInt | None = 1500
    """The most training problems to use, apart from the validation problems. Raising it adds problems and
    changes no other split."""
    max_test: PositiveInt | None = None
    """The most test problems to use."""
    test_size: PositiveInt | None = None
    """How many problems to hold out of `train` for testing. A source without a test split gives a fifth by
    default."""
    validation_size: NonNegativeInt | None = None
    """How many problems to hold out of `train` to pick GRPO's best checkpoint. The default is a tenth, and at
    most 150."""
    kind: Kind | None = None
    """How all answers without options are compared. By default each gold answer's form decides. Setting it
    also accepts gold answers that would be refused as doubtful, such as `025` or `3,5`, and makes any item of
    a list correct."""
    answer_base: Annotated[Literal[0, 1], BeforeValidator(int)] | None = None
    """Whether answers that give an option's position count from 0 or from 1. It is needed only where the file
    does not show this."""
    columns: dict[Role, str | tuple[str, ...]] = {}
    """The column or columns for each role, where their names do not say. Dots reach into nested fields, as in
    `messages.0.content`. It applies to every source, and a benchmark or one file of several that lacks the
    column is read without it."""
    encoding: str = "utf-8-sig"
    """The encoding of every text file of the run, such as `cp1252`."""
    overlap: Literal["similar", "exact"] = "similar"
    """What is kept from spanning two splits. `exact` covers repeated problems. `similar` adds problems on one
    passage, and near copies: those with the same answer and numbers and 80% of their characters in common, or
    95% where the answer is a frequent one."""
    seed: int = 0
    """The seed that draws the splits and generated problems, and shuffles options. It is apart from `seed`,
    so that runs with different seeds share their problems."""

    @field_validator("train", "test", mode="before")
    @classmethod
    def _one_source_or_several(cls, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        if not (value and isinstance(value, list | tuple) and all(s and isinstance(s, str) for s in value)):
            raise ValueError("expected the name of a source, or a list of names")
        if len(set(value)) < len(value):
            raise ValueError("a source is listed twice")
        return value if len(value) > 1 else value[0]

    @property
    def train_sources(self) -> tuple[str, ...]:
        return self._listed(self.train)

    @property
    def test_sources(self) -> tuple[str, ...]:
        return self._listed(self.test)

    @property
    def test_name(self) -> str:
        """The test sources, or else the training sources, without the paths that lead to them."""
        sources = self.test_sources or self.train_sources
        paths = [Path(re.sub(r"^(winocontrol):.*", r"\1", source)) for source in sources]
        # In a mixture, train.jsonl says little without its folder.
        vague = ("train", "dev", "validation", "test") if len(paths) > 1 else ()
        return " + ".join(str(Path(p.parent.name, p.name)) if p.stem in vague else p.name for p in paths)

    @staticmethod
    def _listed(sources: Sources) -> tuple[str, ...]:
        return (sources,) if sources and isinstance(sources, str) else tuple(sources or ())
