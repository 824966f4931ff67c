"""Which option each answer means. Where one row could mean two, the rest of the file decides."""

import logging
import re
from collections.abc import Collection, Sequence
from enum import Enum
from typing import Literal

from manymodes.data.entries import Entry
from manymodes.data.options import Options
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS

logger = logging.getLogger(__name__)

Base = Literal[0, 1]

LETTERS = re.compile(r"\(?[A-J]\)?(?:[ ,;&/+|]+(?:and )?\(?[A-J]\)?)*", re.IGNORECASE)
"""An answer that is nothing but one option's letter, or several."""

_LABEL = re.compile(
    r"(?:(?:option|choice) )?[(\[]?(\w+)(?:(?:[.:)\]]+| [-–] )\s*(.*)| \((.*)\))?", re.I | re.S
)
_POSITION = re.compile(r"(?:(?:[Oo]ption|[Cc]hoice) )?([0-9]{1,2})(?:\.0+)?")
_POSITIONS = re.compile(r"[0-9](?:(?: ?[,;&|] ?| and )[0-9])+")
_SET_BASE = "set data.answer_base in the recipe, or --answer-base on the command line, to 0 or 1"


class Notation(Enum):
    LABEL = "an option's letter"
    TEXT = "an option's text"
    POSITION = "an option's position"


Readings = dict[Notation, list[int]]
"""The options that an answer names in each notation that fits it. Positions still include their base."""


class AnswerKey:
    """How one file writes its answers, as shown by the rows that can be read in only one way."""

    def __init__(
        self, source: str, entries: Sequence[Entry], notations: Collection[Notation], base: Base | None
    ) -> None:
        self._source = source
        self._notations = notations
        self._declared_base = base
        self._witnesses: dict[Notation, Entry] = {}
        self._positions: list[tuple[int, Options, Entry]] = []
        for entry in entries:
            if not entry.options:
                continue
            for answer in self._parts((entry.answer, *entry.more_answers), entry.options):
                if len(readings := self._readings(answer, entry.options)) == 1:
                    [(notation, [index, *_])] = readings.items()
                    self._witnesses.setdefault(notation, entry)
                    if notation is Notation.POSITION:
                        self._positions.append((index, entry.options, entry))
        self._refuse_mixture(self._witnesses.get(Notation.TEXT), self._witnesses.get(Notation.POSITION))
        self._base = self._decide_base()

    def letters(self, answers: Sequence[str], options: Options) -> str:
        """Those of all the right options, as in "A,C"."""
        return ",".join(sorted({self._letter(answer, options) for answer in self._parts(answers, options)}))

    def _parts(self, answers: Sequence[str], options: Options) -> Sequence[str]:
        """One for each right option, where a cell names several as `AC`, `A,C` or `1,3`."""
        answer, *more = answers
        if more or self._readings(answer, options):
            return answers
        written = ",".join(answer) if re.fullmatch("[A-J]{2,5}", answer) else answer
        parts = re.findall(r"\b\w\b", written)
        if not 1 < len(set(parts)) == len(parts):
            return answers
        if LETTERS.fullmatch(written):
            return [f"({letter})" for letter in parts]
        is_decimal = _match_text(answer.replace(",", "."), options)
        return parts if _POSITIONS.fullmatch(answer) and not is_decimal else answers

    def _letter(self, answer: str, options: Options) -> str:
        readings = self._readings(answer, options)
        if not readings:
            last = OPTION_LETTERS[len(options.texts) - 1]
            raise ValueError(f"the answer {answer!r:.60} names none of the options A to {last}")
        notations = self._likely(readings)
        if Notation.POSITION in notations:
            if self._base is None:
                or_text = ", or is the option's text" if Notation.TEXT in notations else ""
                raise ValueError(
                    f"nothing in the file shows whether the answer {answer!r} counts options from 0 or "
                    f"from 1{or_text}; {_SET_BASE}, or write the answers as letters"
                )
            readings[Notation.POSITION] = [readings[Notation.POSITION][0] - self._base]
        indices = {index for notation in notations for index in readings[notation]}
        if len(indices) > 1 or not 0 <= min(indices) < len(options.texts):
            meanings = " or ".join(notation.value for notation in notations)
            raise ValueError(
                f"the answer {answer!r:.60}, read as {meanings}, does not single out one option; "
                "write the right option's letter in brackets, such as (B)"
            )
        return OPTION_LETTERS[indices.pop()]

    def _readings(self, answer: str, options: Options) -> Readings:
        readings = {notation: _MATCHERS[notation](answer, options) for notation in self._notations}
        return {notation: indices for notation, indices in readings.items() if indices}

    def _likely(self, readings: Readings) -> list[Notation]:
        if witnessed := [notation for notation in readings if notation in self._witnesses]:
            return witnessed
        if self._declared_base is not None and Notation.POSITION in readings:
            return [Notation.POSITION]
        return list(readings)

    def _decide_base(self) -> Base | None:
        zeros = [entry for position, _, entry in self._positions if position == 0]
        lasts = [entry for position, options, entry in self._positions if position == len(options.texts)]
        self._refuse_mixture(next(iter(zeros), None), next(iter(lasts), None))
        expected_zeros = sum(1 / len(options.texts) for _, options, _ in self._positions)
        # A rare 0 may mark a question that has no key yet, and would shift every other key.
        is_stray = (len(zeros) == 1 and len(self._positions) > 3) or 0 < 4 * len(zeros) < expected_zeros
        if is_stray and self._declared_base is None:
            raise InputError(
                f"{self._source}, row {zeros[0].row.number}: the answer 0 is too rare to show that the file "
                f"counts options from 0; correct it, or {_SET_BASE}"
            )
        if is_stray or not (zeros or lasts):
            return self._declared_base
        # One setting serves two files, and MedMCQA's come in both bases: the evidence wins.
        base: Base = 0 if zeros else 1
        entry = (zeros or lasts)[0]
        if self._declared_base not in (None, base):
            logger.warning(
                f"{self._source} counts options from {base}, whatever answer_base says: "
                f"row {entry.row.number} has the answer {entry.answer}"
            )
        return base

    def _refuse_mixture(self, one: Entry | None, other: Entry | None) -> None:
        if one and other:
            raise InputError(
                f"{self._source}: row {one.row.number} (answer {one.answer!r:.60}) and row "
                f"{other.row.number} (answer {other.answer!r:.60}) cannot be naming their options in the "
                "same way; correct one of them, or write the answers as letters"
            )


def may_name(answer: str, options: Options, letters: str) -> bool:
    """Whether any reading of the answer is one of these options."""
    named = {index for matcher in _MATCHERS.values() for index in matcher(answer, options)}
    from_one = {position - 1 for position in _match_position(answer, options)}
    return any(OPTION_LETTERS.index(each) in named | from_one for each in letters.split(","))


def _match_label(answer: str, options: Options) -> list[int]:
    """`B`, `b`, `(B)`, `Option B`, or `B. Paris` and `B (Paris)` where Paris is option B."""
    match = _LABEL.fullmatch(answer)
    labels = options.labels or tuple(OPTION_LETTERS[: len(options.texts)])
    if match and match[1].isalpha() and labels[0].isdigit():  # Prompts letter the options regardless.
        labels = tuple(OPTION_LETTERS[: len(labels)])
    if not match or match[1].upper() not in labels:
        return []
    index = labels.index(match[1].upper())
    text = match[2] or match[3]
    return [index] if not text or index in _match_text(text, options) else []


def _match_text(answer: str, options: Options) -> list[int]:
    # Exact matches first, since case is all that sets the genotypes Tt and tt apart.
    exact = [index for index, text in enumerate(options.texts) if text == answer]
    return exact or [index for index, text in enumerate(options.texts) if _loose(text) == _loose(answer)]


def _match_position(answer: str, options: Options) -> list[int]:
    match = _POSITION.fullmatch(answer)
    if not match or any(label.isdigit() for label in options.labels):
        return []
    return [int(match[1])] if int(match[1]) <= len(options.texts) else []


def _loose(text: str) -> str:
    """Without what spreadsheets and typists change: case, spacing, a final full stop or `.0`."""
    return " ".join(text.casefold().split()).removesuffix(".0").removesuffix(".")


_MATCHERS = {Notation.LABEL: _match_label, Notation.TEXT: _match_text, Notation.POSITION: _match_position}
