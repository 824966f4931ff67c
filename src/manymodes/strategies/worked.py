"""The written examples of each reasoning type."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import yaml

from manymodes.records import Problem, reasoning_of
from manymodes.strategies.prompts import Strategy, Worked


def with_written_examples(strategy: Strategy, problem: Problem, count: int) -> Strategy:
    """A strategy that is not a reasoning type has none."""
    has_numbers = not problem.choices and any(map(str.isdigit, problem.question))
    is_maths = problem.kind in ("number", "math") if strategy.by_kind else has_numbers
    rows = written_examples()["maths" if is_maths else "logic"]
    own = reasoning_of(strategy.name)
    examples = [Worked(row["question"], f"{row[own]}\nAnswer: {row['answer']}") for row in rows if own in row]
    return replace(strategy, examples=tuple(examples[:count]))


@cache
def written_examples() -> dict[str, list[dict[str, str]]]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
