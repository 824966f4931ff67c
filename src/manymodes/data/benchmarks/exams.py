"""Multiple-choice examinations."""

import re
from collections.abc import Iterator

from manymodes.data.answer_key import Notation
from manymodes.data.benchmarks.declaration import Benchmark, Origin, has_only, letter_at, required_options
from manymodes.data.entries import Entry
from manymodes.data.options import Options, shuffled
from manymodes.data.rows import Row, as_text


def _is_arc(row: Row) -> bool:
    return row.has("answerKey") and any(isinstance(row.peek(name), dict) for name in ("question", "choices"))


def _read_arc(row: Row, origin: Origin) -> Iterator[Entry]:
    question, choices = row.take("question"), row.take("choices")
    if isinstance(question, dict):  # Ai2 nests what the hub keeps side by side.
        question, choices = row.peek("question.stem"), row.peek("question.choices")
    options = required_options(choices)
    yield Entry(row, row.take_text("id"), as_text(question, "question"), row.take_text("answerKey"), options)


ARC = Benchmark(
    name="arc_challenge",
    description="ARC-Challenge (Clark et al. 2018). Options labelled 1 to 4 get letters.",
    hub_name="allenai/ai2_arc",
    hub_configs=("ARC-Challenge",),
    recognises=_is_arc,
    read=_read_arc,
)


def _is_commonsenseqa(row: Row) -> bool:
    question = row.peek("question")
    if isinstance(question, dict):
        return "question_concept" in question
    return row.has("question_concept") and isinstance(row.peek("choices"), dict) and row.has("answerKey")


def _read_commonsenseqa(row: Row, origin: Origin) -> Iterator[Entry]:
    if not row.peek("answerKey"):
        raise ValueError(
            _unlabelled("'answerKey'", "CommonsenseQA", "commonsenseqa, or dev_rand_split.jsonl")
        )
    return _read_arc(row, origin)


def _unlabelled(column: str, benchmark: str, instead: str) -> str:
    return (
        f"{column} gives no answer. {benchmark}'s test split is published without labels: "
        f"evaluate on its validation split ({instead})"
    )


COMMONSENSEQA = Benchmark(
    name="commonsenseqa",
    description="CommonsenseQA (Talmor et al. 2019). Its test split has no labels and is refused.",
    hub_name="tau/commonsense_qa",
    test_splits=("validation",),
    recognises=_is_commonsenseqa,
    read=_read_commonsenseqa,
)


def _is_medmcqa(row: Row) -> bool:
    return row.has("opa", "opb", "opc", "opd") and (row.has("cop") or row.has("choice_type"))


def _read_medmcqa(row: Row, origin: Origin) -> Iterator[Entry]:
    answer = row.take_text("cop")
    if answer in ("", "-1"):
        raise ValueError(_unlabelled("'cop'", "MedMCQA", "medmcqa:validation, or dev.json"))
    options = Options(tuple(row.take_text(column) for column in ("opa", "opb", "opc", "opd")))
    yield Entry(row, row.take_text("id"), row.take_text("question"), answer, options)


MEDMCQA = Benchmark(
    name="medmcqa",
    description="MedMCQA (Pal, Umapathi and Sankarasubbu 2022). Its test split has no labels and is "
    "refused. `cop` counts from 1 in the authors' files and from 0 on the hub. "
    "`data.columns.solution=exp` takes its explanations as solutions.",
    hub_name="openlifescienceai/medmcqa",
    test_splits=("validation",),
    recognises=_is_medmcqa,
    read=_read_medmcqa,
    notations=(Notation.LABEL, Notation.POSITION),
)


def _read_medxpertqa(row: Row, origin: Origin) -> Iterator[Entry]:
    if row.take("images"):
        raise ValueError("the question needs its images; use MedXpertQA's Text subset")
    label = row.take("label")
    if isinstance(label, list) and len(label) == 1:
        [label] = label
    question = row.take_text("question").rsplit("Answer Choices:", 1)[0].rstrip()
    options = required_options(row.take("options"))
    yield Entry(row, row.take_text("id"), question, as_text(label, "label"), options)


MEDXPERTQA = Benchmark(
    name="medxpertqa",
    description="MedXpertQA's Text subset (Zuo et al. 2025). Its authors ask that it not be trained on, so "
    "it is refused as `data.train` unless `data.test_size` is set. The paper uses 950.",
    hub_name="TsinghuaC3I/MedXpertQA",
    hub_configs=("Text",),
    train_split=None,
    evaluation_only=True,
    recognises=lambda row: row.has("options", "label", "medical_task"),
    read=_read_medxpertqa,
)


def _read_gpqa(row: Row, origin: Origin) -> Iterator[Entry]:
    question = row.require_text("Question")
    wrong = [row.require_text(f"Incorrect Answer {number}") for number in (1, 2, 3)]
    answer, options = shuffled(row.require_text("Correct Answer"), wrong, f"{origin.seed}/{question}")
    fields = {"domain": row.take_text("High-level domain"), "subdomain": row.take_text("Subdomain")}
    yield Entry(
        row, row.take_text("Record ID"), question, answer, options, row.take_text("Explanation"), fields
    )


GPQA = Benchmark(
    name="gpqa",
    description="GPQA Diamond (Rein et al. 2023), which is gated. `gpqa:gpqa_main` picks another subset. "
    "Options are shuffled by `data.seed`. Fields: `domain`, `subdomain`.",
    hub_name="Idavidrein/gpqa",
    hub_configs=("gpqa_diamond",),
    train_split=None,
    test_splits=("train",),  # The name of its only split.
    suffix_names="config",
    recognises=lambda row: row.has("Question", "Correct Answer", "Incorrect Answer 3"),
    read=_read_gpqa,
)


def _is_agieval(row: Row) -> bool:
    as_published = row.has("passage", "question", "options", "label", "answer") and row.peek("answer") is None
    return as_published or has_only(row, "query", "choices", "gold")


def _read_agieval(row: Row, origin: Origin) -> Iterator[Entry]:
    listed = required_options(row.take("options", "choices")).texts
    options = Options(tuple(re.sub(r"^\([A-Z]\)\s*(?=\S)", "", text) for text in listed))
    if row.has("query"):  # The hub has a whole prompt, options included.
        passage, _, asked = row.require_text("query").rsplit("Answer Choices:", 1)[0].rpartition("Q: ")
        gold = row.take("gold")
        answer = letter_at(str(gold[0] if isinstance(gold, list) and len(gold) == 1 else gold), options)
    else:
        passage, asked, answer = (
            row.take_text("passage"),
            row.take_text("question"),
            row.require_text("label"),
        )
    yield Entry(row, origin.row_id(row), asked.strip(), answer, options, fields={}, passage=passage.strip())


LSAT_AR = Benchmark(
    name="lsat_ar",
    description="LSAT analytical reasoning, from AGIEval (Zhong et al. 2021, 2023).",
    hub_name="hails/agieval-lsat-ar",
    train_split=None,
    recognises=_is_agieval,
    read=_read_agieval,
)
