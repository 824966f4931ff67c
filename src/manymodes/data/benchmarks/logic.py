"""Logical reasoning over a passage or a set of premises."""

import re
from collections.abc import Iterator

from manymodes.data.answer_key import Notation
from manymodes.data.benchmarks.declaration import (
    Benchmark,
    Origin,
    PublishedFlawError,
    has_only,
    letter_at,
    required_options,
)
from manymodes.data.entries import Entry
from manymodes.data.options import Options
from manymodes.data.rows import Row, as_text

_FOLIO_QUESTION = "Given the premises, is the conclusion true, false or uncertain?"
_LEADING_LETTER = re.compile(r"[A-Da-d][.? ]")


def _read_logiqa(row: Row, origin: Origin) -> Iterator[Entry]:
    if row.has("lettered options"):
        options, answer = _unlettered(row.take("lettered options")), row.require_text("letter")
    else:
        listed = row.take("options")
        if isinstance(listed, list) and "" in listed:
            raise PublishedFlawError("one of its options is empty")
        options = required_options(listed)
        answer = letter_at(row.require_text("correct_option"), options)
    question, passage = row.require_text("query"), row.take_text("context", "passage")
    yield Entry(row, origin.row_id(row), question, answer, options, fields={}, passage=passage)


def _unlettered(lines: list[str]) -> Options:
    """Some records list A, C, B, D. Their answer names the letter, not the line."""
    if sorted(line[0].upper() for line in lines if _LEADING_LETTER.match(line)) == list("ABCD"):
        lines = sorted(lines, key=str.upper)
    return Options(tuple(map(_without_letter, lines, "ABCD")))


def _without_letter(line: str, letter: str) -> str:
    """Translation left `B.x`, `b.x`, `B? x` and `B x`, and moved some letters: `Professor B.Lin`."""
    for pattern in (rf"(?i)^{letter}[.?]", rf"\b{letter}\.(?=\S)", rf"^{letter} "):
        if re.search(pattern, line):
            return re.sub(pattern, "", line, count=1).strip()
    return line


LOGIQA = Benchmark(
    name="logiqa",
    description="LogiQA (Liu et al. 2020). Prefer the authors' files: 19 test records list their options "
    "out of order, and the hub's copy has no letters to put them right.",
    hub_name="lucasmccabe/logiqa",
    hub_revision="refs/convert/parquet",  # The main branch holds only a loading script.
    recognises=lambda row: has_only(row, "query", "correct_option") or row.has("lettered options"),
    read=_read_logiqa,
)


def _read_folio(row: Row, origin: Origin) -> Iterator[Entry]:
    premises = row.take("premises")
    if not isinstance(premises, list):  # The hub's revision has one text.
        premises = as_text(premises, "premises").splitlines()
    if not premises:
        raise ValueError("'premises' is missing")
    passage = "\n".join(["Premises:", *(as_text(premise, "premise") for premise in premises)])
    question = f"Conclusion: {row.require_text('conclusion')}\n\n{_FOLIO_QUESTION}"
    label = row.require_text("label").replace("Unknown", "Uncertain")
    options = Options(("True", "False", "Uncertain"))
    yield Entry(row, origin.row_id(row), question, label, options, fields={}, passage=passage)


FOLIO = Benchmark(
    name="folio",
    description="FOLIO (Han et al. 2022), which is gated.",
    hub_name="yale-nlp/FOLIO",
    test_splits=("validation",),
    recognises=lambda row: has_only(row, "premises", "conclusion", "label"),
    read=_read_folio,
    notations=(Notation.TEXT,),
)

_TRUTH_VALUES = Options(("True", "False", "N/A"))


def _is_contexthub(row: Row) -> bool:
    in_domains = row.has("question", "answer") and isinstance(row.peek("abstract"), dict)
    return (in_domains and isinstance(row.peek("question"), list)) or has_only(row, "descriptions", "answers")


def _read_contexthub(row: Row, origin: Origin) -> Iterator[Entry]:
    """A row is a template, told many times in each domain. The `_cot` files tell it once, and solve it."""
    template = origin.row_id(row)
    answer = row.require_text("answer", "answers")
    if row.has("descriptions"):
        question, solution = row.require_text("descriptions"), row.take_text("inferences")
        yield Entry(row, template, question, answer, _TRUTH_VALUES, solution, {"domain": "abstract"})
        return
    row.take("question")  # The abstract domain repeats it.
    for domain, topics in row.rest().items():
        if not isinstance(topics, dict):
            raise ValueError(f"the domain {domain!r} must map topics to problems")
        for topic, telling in topics.items():
            question = as_text(telling.get("<nl>"), "problem") if isinstance(telling, dict) else ""
            if not question:
                raise ValueError(f"the topic {topic!r} of {domain!r} has no text under '<nl>'")
            yield Entry(
                row, f"{template}/{domain}/{topic}", question, answer, _TRUTH_VALUES, "", {"domain": domain}
            )


CONTEXTHUB = Benchmark(
    name="contexthub",
    description="ContextHub (Hua et al. 2024). Download its files from `agiresearch/ContextHub` on GitHub. "
    "The options are True, False and N/A. A `_cot` file gives one solved problem for each "
    "template. Field: `domain`.",
    hub_name=None,
    train_split=None,
    recognises=_is_contexthub,
    read=_read_contexthub,
    notations=(Notation.TEXT,),
)
