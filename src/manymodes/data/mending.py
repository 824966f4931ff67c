"""Habits of hand-made files."""

import logging
import re
from dataclasses import replace
from fractions import Fraction

from manymodes.data.answer_key import LETTERS
from manymodes.data.entries import Entry
from manymodes.data.kinds import as_number
from manymodes.data.options import read_options, split_off_options, unlettered
from manymodes.records import Problem

logger = logging.getLogger(__name__)

_SPELLED_OUT = {"t": "true", "f": "false", "y": "yes", "n": "no"}
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?(?: \w+)?|sum|average|mean|count)(?:[:.]|: ?\d+ \w+| \([^()?]*\))?",
    re.IGNORECASE,
)
_CAPTION = re.compile(r"[^\W\d]+(?: [^\W\d]+){0,2}:?")
_LETTERED = re.compile(r"\(?[A-J](?:[.)]| \()|[A-J]{2,5}$|Option \w$")
_INITIAL = re.compile(r"[A-Z]\. ")


def with_inline_options(entry: Entry) -> Entry:
    """An answer that is a letter points to options in the question's own text."""
    if entry.options or not (LETTERS.fullmatch(entry.answer) or _LETTERED.match(entry.answer)):
        return entry
    question, texts = split_off_options(entry.question)
    # In "Who was older, A. Lincoln or B. Franklin?" the letters are initials.
    are_initials = (
        _INITIAL.match(entry.answer) and entry.question.endswith("?") and "\n" not in entry.question
    )
    if not question or are_initials:
        return entry
    return replace(entry, question=question, options=read_options(texts))


def without_own_letters(entries: list[Entry]) -> list[Entry]:
    """Where most rows' options have no letters, A. Lincoln and B. Franklin keep their initials."""
    bare = {e.options: unlettered(e.options) for e in entries if e.options}
    if 2 * sum(options != bare[options] for options in bare) < len(bare):
        bare = {options: bare[options] for options in bare if not _INITIAL.match(options.texts[0])}
    return [replace(e, options=bare.get(e.options, e.options)) if e.options else e for e in entries]


def with_initial_spelled(problem: Problem) -> Problem:
    """Where the answer is T, F, Y or N, a model will rather write the word."""
    word = _SPELLED_OUT.get(problem.answer.lower()) if problem.kind == "text" else None
    return replace(problem, aliases=problem.aliases or (word,)) if word else problem


def without_totals(source: str, entries: list[Entry]) -> list[Entry]:
    """A total is known by its name, or as a last row that asks nothing and sums or counts the others."""
    *above, last = entries
    is_footer = len(above) > 1 and _CAPTION.fullmatch(last.question) and all("?" in e.question for e in above)
    totals = [entry for entry in entries if _TOTAL.fullmatch(entry.question) and _figure(entry)]
    if is_footer and last not in totals and (figure := _figure(last)):
        figures = (sum(Fraction(_figure(entry) or 0) for entry in above), len(above))
        totals += [last] if Fraction(figure) in figures else []
    for total in totals:
        logger.warning(f"{source}, row {total.row.number}: left out, since {total.question!r} is a total")
    return [entry for entry in entries if entry not in totals]


def _figure(entry: Entry) -> str | None:
    """Without a percent sign or a degree."""
    number = None if entry.options or entry.passage else as_number(entry.answer)
    return number and re.split("[ %]", number)[0]
