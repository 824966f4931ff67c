"""Grades one completion against one gold answer."""

import re
from collections.abc import Sequence

from manymodes.records import OPTION_LETTERS, Grade, Kind
from manymodes.rewards.amounts import NumberReader
from manymodes.rewards.choices import ChoiceReader, join_boxes
from manymodes.rewards.extraction import final_answers
from manymodes.rewards.maths import MathReader, grade_math, parse_expression
from manymodes.rewards.numeric import is_fraction, parse_gold_number, parse_quantity
from manymodes.rewards.prose import fold_characters
from manymodes.rewards.replies import reply_of
from manymodes.rewards.short_text import TextReader, normalise_text

MAX_GOLD_CHARS = 500
NO_ANSWER = Grade(answer=None, correct=False)
_GOLD_FORMS = {
    "number": (parse_gold_number, "a number"),
    "math": (parse_expression, "a complete expression"),
    "text": (normalise_text, "more than punctuation"),
}


def grade(
    completion: str, gold: str, kind: Kind, choices: Sequence[str] | None = None, aliases: Sequence[str] = ()
) -> Grade:
    """Find the completion's single final answer and compare it. An unusable gold raises ValueError."""
    reply, grades = reply_of(completion), []
    # Each alias gets a reading of its own, since the gold decides where a text answer ends.
    for accepted in (gold, *aliases):
        grades.append(_grade_reply(reply, accepted, kind, choices))
        if grades[-1].correct:
            return grades[-1]
        # A gold that itself reads as a hedge, or holds a marker, still passes when it is quoted exactly.
        quoted = fold_characters(f"Answer: {accepted.strip()}").strip() if kind != "choice" else None
        if quoted and reply.endswith(quoted) and not _grade_reply(quoted, accepted, kind, choices).correct:
            return Grade(check_gold(accepted, kind, choices), correct=True)
    return grades[0]


def check_gold(gold: str, kind: Kind, choices: Sequence[str] | None = None) -> str:
    """Return the gold answer in normal form, or raise ValueError with the reason it cannot be used."""
    if not (gold := gold.strip()):
        raise ValueError("the answer is empty")
    if kind != "choice" and kind not in _GOLD_FORMS:
        raise ValueError(f"the kind must be choice, number, math or text, not {kind!r}")
    if len(gold) > MAX_GOLD_CHARS:
        raise ValueError(f"the answer is longer than the limit of {MAX_GOLD_CHARS} characters")
    if kind == "choice":
        return _gold_letters(gold, choices)
    normalise, expected = _GOLD_FORMS[kind]
    if not (normal := normalise(gold)):
        raise ValueError(f"the answer {gold!r} is not {expected}")
    return normal if len(normal) <= MAX_GOLD_CHARS else check_gold(normal, kind)  # 1e999 is too long.


def _gold_letters(gold: str, choices: Sequence[str] | None) -> str:
    if choices and len(choices) > len(OPTION_LETTERS):
        raise ValueError(f"{len(choices)} options are more than the limit of {len(OPTION_LETTERS)}")
    letters = OPTION_LETTERS[: len(choices)] if choices else OPTION_LETTERS
    if len(gold) == 1 and gold in letters:
        return gold
    chosen = {each.strip("(). ") for each in re.split(r",? AND |[,;&]| (?<=[\w)] )(?=\(?\w)", gold.upper())}
    if not chosen <= set(letters):
        raise ValueError(f"the answer {gold!r} is not an option letter from A to {letters[-1]}")
    return ",".join(sorted(chosen))


def _grade_reply(reply: str, gold: str, kind: Kind, choices: Sequence[str] | None) -> Grade:
    quantity = parse_quantity(gold[:MAX_GOLD_CHARS]) if kind == "number" else None
    normal, unit = quantity or (check_gold(gold, kind, choices), "")
    if kind == "math":
        return grade_math(final_answers(reply, MathReader()), gold) or NO_ANSWER
    if kind == "choice" and "," in normal:
        answers = final_answers(join_boxes(reply), ChoiceReader(choices))
    elif kind == "choice":  # Several options are one answer only where the gold has several.
        answers = [
            letter for each in final_answers(reply, ChoiceReader(choices)) for letter in each.split(",")
        ]
    elif kind == "number":
        reader = NumberReader(normal, unit, is_share=is_fraction(gold))
        answers, normal = final_answers(reply, reader), normal.removesuffix("%")
    else:
        answers = final_answers(reply, TextReader(gold))
    return Grade(answers[0], answers[0] == normal) if len(answers) == 1 else NO_ANSWER
