"""Habits of hand-made files, which show only when their rows are seen together."""

import logging
import re
from dataclasses import replace
from fractions import Fraction

from manymodes.data.answer_key import LETTERS
from manymodes.data.entries import Entry
from manymodes.data.kinds import as_number
from manymodes.data.options import read_options, split_off_options, unlettered

logger = logging.getLogger(__name__)

_INITIALS = ({"t": "true", "f": "false"}, {"y": "yes", "n": "no"})
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?(?: \w+)?|sum|average|mean|count)[:.]?", re.IGNORECASE)
_CAPTION = re.compile(r"[^\W\d]+(?: [^\W\d]+)?:?")
_LETTERED = re.compile(r"\(?[A-J](?:[.)]| \()|[A-J]{2,5}$|Option \w$")
_INITIAL = re.compile(r"[A-Z]\. ")


def with_inline_options(entry: Entry) -> Entry:
    """An answer that is a letter points to options in the question's own text."""
    if entry.options or not (LETTERS.fullmatch(entry.answer) or _LETTERED.match(entry.answer)):
        return entry
    question, texts = split_off_options(entry.question)
    return replace(entry, question=question, options=read_options(texts)) if question else entry


def without_own_letters(entries: list[Entry]) -> list[Entry]:
    """Where most rows' options have no letters, A. Lincoln and B. Franklin keep their initials."""
    bare = {e.options: unlettered(e.options) for e in entries if e.options}
    if 2 * sum(options != bare[options] for options in bare) < len(bare):
        bare = {options: bare[options] for options in bare if not _INITIAL.match(options.texts[0])}
    return [replace(e, options=bare.get(e.options, e.options)) if e.options else e for e in entries]


def with_initials_spelled(entries: list[Entry]) -> list[Entry]:
    """Where the answers are T and F, or Y and N, a model will rather write the words."""
    golds = {entry.answer.lower() for entry in entries}
    for words in _INITIALS:
        if golds == words.keys() and not any(entry.options for entry in entries):
            return [replace(entry, more_answers=(words[entry.answer.lower()],)) for entry in entries]
    return entries


def without_totals(source: str, entries: list[Entry]) -> list[Entry]:
    """A total is known by its name, or in any language by a caption beside the sum of the rows above."""
    kept: list[Entry] = []
    running_sum = Fraction()
    for entry in entries:
        number = None if entry.options or entry.passage else as_number(entry.answer)
        is_sum = entry is entries[-1] and len(kept) > 1 and number and Fraction(number) == running_sum
        if number and (_TOTAL.fullmatch(entry.question) or (is_sum and _CAPTION.fullmatch(entry.question))):
            logger.warning(f"{source}, row {entry.row.number}: left out, since {entry.question!r} is a total")
        else:
            kept.append(entry)
            running_sum += Fraction(number or 0)
    return kept
