"""Decides what a completion finally commits to: one answer, several (a hedge) or none."""

import re
from collections.abc import Iterator
from typing import Protocol

from manymodes.records import THINK_CLOSE
from manymodes.rewards.prose import DOUBT, last_sentence
from manymodes.rewards.statements import MAX_ANSWER_CHARS, Statement, statements_from_last

MAX_COMPLETION_CHARS = 50_000
NEARBY_CHARS = 200

_PLACEHOLDER = re.compile(r"\W*<(letter|number|answer)>(?!.*</\1>)", re.I)
_DENIED = re.compile(r"\W*(?:not|neither)\b", re.I)
_CORRECTION = re.compile(r"\b(?:wait|actually|sorry|oops|correction|mistake|wrong|i mean|no[,.!])", re.I)
_FILLER = re.compile(r"[,;]? ?\b(?:the|and|or|also|correct|final|answer|is|text)\b", re.I)
_AFTERTHOUGHT = re.compile(
    r"(?:^[\W_]{0,12}(?:or|and)|[.;(\n] ?or|\b(?:maybe|perhaps|possibly|alternatively|otherwise)"
    r"|\b(?:could|might|may)(?: also| well)? be)\b(?:[ ,]{1,2}(?:maybe|perhaps|possibly|it is|it's))?[ ,:]*",
    re.I,
)
_CLAUSE_END = re.compile(r"[.,;!?]\s|\n| (?:if|too|as|is)\b")
_FORETHOUGHT = re.compile(r"(?<!\S)(\S{1,40}) or [$\\(* ]{0,4}$")
_TASK = re.compile(
    r"\?\W{0,9}$|^(?:Find|Compute|Calculate|Determine|Solve|Evaluate|Simplify|Write|Express|Convert|Factor)\s"
)


class Reader(Protocol):
    """Reads answers of one kind. Each method returns every answer on offer, normalised."""

    def stated(self, text: str) -> list[str]:
        """From text that was announced as the answer."""

    def alone(self, line: str) -> list[str]:
        """From a line, if it holds an answer and nothing else."""

    def concluded(self, sentence: str) -> list[str]:
        """From the last sentence of a completion that announces nothing."""


def final_answers(completion: str, reader: Reader) -> list[str]:
    """The distinct answers that the completion ends on."""
    text = completion[-MAX_COMPLETION_CHARS:].rpartition(THINK_CLOSE)[2].strip()
    statements = statements_from_last(text)
    denied: list[str] = []
    for statement in statements:
        if _PLACEHOLDER.match(statement.text):
            return []
        if denial := _DENIED.match(statement.text):
            denied += reader.stated(statement.text[denial.end() :].strip())
        if answers := reader.stated(statement.text):
            if any(answer in denied for answer in answers):
                return []
            earlier = _stated_alongside(text, statement, statements, reader)
            return list(dict.fromkeys(earlier + answers + _offered_nearby(text, statement, reader)))
    return [] if denied else list(dict.fromkeys(_unannounced(text, reader)))


def _stated_alongside(text: str, last: Statement, earlier: Iterator[Statement], reader: Reader) -> list[str]:
    """Answers announced in the same breath as the last one, and not taken back."""
    answers: list[str] = []
    for statement in earlier:
        if last.start - statement.end > NEARBY_CHARS:
            break
        if _CORRECTION.search(text, statement.start, last.start):
            break
        if _is_final(text, last) and not _is_final(text, statement):
            break
        gap = text[statement.end : last.start]
        if re.search(r"\w", _FILLER.sub("", gap)) and not DOUBT.search(last_sentence(gap)):
            break
        if statement.end > last.start:  # Both are in one sentence.
            between = text[statement.marker_end : last.start]
            answers = reader.alone(_FILLER.sub("", between).strip(",; ")) + answers
        elif not _PLACEHOLDER.match(statement.text):
            answers = reader.stated(statement.text) + answers
        last = statement
    return answers


def _is_final(text: str, statement: Statement) -> bool:
    return text.endswith(("final ", "Final ", "FINAL ", "final_"), 0, statement.start)


def _offered_nearby(text: str, statement: Statement, reader: Reader) -> list[str]:
    """Answers slipped in around a statement: "A or \\boxed{B}", "B. Or maybe C", or on the next line."""
    answers = []
    before = text[max(0, statement.start - 50) : statement.start]
    if " or " in before and (forethought := _FORETHOUGHT.search(before)):
        answers += reader.alone(forethought[1])
    after = text[statement.end : statement.end + NEARBY_CHARS]
    if after.strip('$.)*\\"}] \n'):
        for afterthought in _AFTERTHOUGHT.finditer(after):
            answers += reader.alone(_CLAUSE_END.split(after[afterthought.end() :], maxsplit=1)[0])
        answers += reader.alone(after.partition("\n")[2].partition("\n")[0])
    return answers


def _unannounced(text: str, reader: Reader) -> list[str]:
    """A bare answer on the last line or the first, or else what the last sentence concludes."""
    closing, opening = _lines(text[-MAX_ANSWER_CHARS:])[::-1], _lines(text[:MAX_ANSWER_CHARS])
    if not closing or not opening:
        return []
    # A reply that ends on a question or an order is repeating the prompt.
    if _TASK.search(re.split(r"(?<=[.!?])\s+", text[-MAX_ANSWER_CHARS:])[-1]):
        return []
    return (
        _run_of_answers(closing, reader)
        or reader.concluded(last_sentence(closing[0]))
        or _run_of_answers(opening, reader)
    )


def _run_of_answers(lines: list[str], reader: Reader) -> list[str]:
    """The first line's bare answer, with the next line's if they form a list."""
    first = reader.alone(lines[0])
    return first + reader.alone(lines[1]) if first and len(lines) > 1 else first


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip(" \t`$\\]}")]
