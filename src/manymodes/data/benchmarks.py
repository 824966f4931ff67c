"""The published benchmarks: where each lives, how its files are recognised, and how its rows are read."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from manymodes.data.answer_key import Notation
from manymodes.data.entries import Entry, Options, read_options
from manymodes.data.rows import Row, as_text
from manymodes.records import Kind


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    name: str
    hub_name: str
    hub_config: str | None = None
    train_split: str | None = "train"
    """None if its authors ask that it not be trained on."""
    test_split: str = "test"
    recognises: Callable[[Row], bool]
    """Whether a file that starts with this row has one of the benchmark's schemas."""
    read: Callable[[Row], Entry]
    kind: Kind = "choice"
    notations: tuple[Notation, ...] = (Notation.LABEL,)


def _is_arc(row: Row) -> bool:
    return row.has("answerKey") and any(isinstance(row.peek(name), dict) for name in ("question", "choices"))


def _read_arc(row: Row) -> Entry:
    question, choices = row.take("question"), row.take("choices")
    if isinstance(question, dict):  # Ai2 nests what the hub keeps side by side.
        choices = question.get("choices")
        question = question.get("stem")
    options = read_options(choices)
    return Entry(row, row.take_text("id"), as_text(question, "question"), row.take_text("answerKey"), options)


def _is_medmcqa(row: Row) -> bool:
    return row.has("opa", "opb", "opc", "opd") and (row.has("cop") or row.has("choice_type"))


def _read_medmcqa(row: Row) -> Entry:
    answer = row.take_text("cop")
    if answer in ("", "-1"):
        raise ValueError(
            "'cop' gives no answer. MedMCQA's test split is published without labels: "
            "evaluate on its validation split (medmcqa:validation, or dev.json)"
        )
    options = Options(tuple(row.take_text(column) for column in ("opa", "opb", "opc", "opd")))
    return Entry(row, row.take_text("id"), row.take_text("question"), answer, options)


def _read_medxpertqa(row: Row) -> Entry:
    if row.take("images"):
        raise ValueError("the question needs its images; use MedXpertQA's Text subset")
    label = row.take("label")
    if isinstance(label, list) and len(label) == 1:
        [label] = label
    question = row.take_text("question").rsplit("Answer Choices:", 1)[0].rstrip()
    options = read_options(row.take("options"))
    return Entry(row, row.take_text("id"), question, as_text(label, "label"), options)


def _is_gsm8k(row: Row) -> bool:
    answer = row.peek("answer")
    return row.has("question") and isinstance(answer, str) and "#### " in answer


def _read_gsm8k(row: Row) -> Entry:
    solution, marker, answer = row.take_text("answer").rpartition("####")
    if not marker:
        raise ValueError("the answer does not end with '#### ' and a number, as the first row's does")
    solution = re.sub(r"<<[^<>]*>>", "", solution).strip()
    return Entry(row, row.take_text("id"), row.take_text("question"), answer.strip(), solution=solution)


BENCHMARKS = (
    Benchmark(
        name="arc_challenge",
        hub_name="allenai/ai2_arc",
        hub_config="ARC-Challenge",
        recognises=_is_arc,
        read=_read_arc,
    ),
    Benchmark(
        name="medmcqa",
        hub_name="openlifescienceai/medmcqa",
        test_split="validation",
        recognises=_is_medmcqa,
        read=_read_medmcqa,
        notations=(Notation.LABEL, Notation.POSITION),
    ),
    Benchmark(
        name="medxpertqa",
        hub_name="TsinghuaC3I/MedXpertQA",
        hub_config="Text",
        train_split=None,
        recognises=lambda row: row.has("options", "label", "medical_task"),
        read=_read_medxpertqa,
    ),
    Benchmark(
        name="gsm8k",
        hub_name="openai/gsm8k",
        hub_config="main",
        recognises=_is_gsm8k,
        read=_read_gsm8k,
        kind="number",
    ),
)
