"""Grades the kinds of answer that have no options: numbers, mathematics and short text."""

from manymodes.records import Grade, Kind
from manymodes.rewards.amounts import NumberReader
from manymodes.rewards.extraction import final_answers
from manymodes.rewards.maths import MathReader, grade_math, parse_expression
from manymodes.rewards.numeric import is_fraction, parse_gold_number, parse_quantity
from manymodes.rewards.short_text import TextReader
from manymodes.rewards.words import normalise_text

MAX_GOLD_CHARS = 500
_GOLD_FORMS = {
    "number": (parse_gold_number, "a number"),
    "math": (parse_expression, "a complete expression"),
    "text": (normalise_text, "more than punctuation"),
}


def normal_gold(gold: str, kind: Kind) -> str:
    if kind not in _GOLD_FORMS:
        raise ValueError(f"the kind must be choice, number, math or text, not {kind!r}")
    if len(gold) > MAX_GOLD_CHARS:
        raise ValueError(f"the answer is longer than the limit of {MAX_GOLD_CHARS} characters")
    normalise, expected = _GOLD_FORMS[kind]
    if not (normal := normalise(gold)):
        raise ValueError(f"the answer {gold!r} is not {expected}")
    return normal if len(normal) <= MAX_GOLD_CHARS else normal_gold(normal, kind)  # 1e999 is too long.


def grade_open(reply: str, gold: str, kind: Kind) -> Grade | None:
    """None unless the reply gives one answer."""
    quantity = parse_quantity(gold) if kind == "number" and len(gold) <= MAX_GOLD_CHARS else None
    normal, unit = quantity or (normal_gold(gold, kind), "")
    if kind == "math":
        return grade_math(final_answers(reply, MathReader(gold)), gold)
    if kind == "number":
        answers = final_answers(reply, NumberReader(normal, unit, is_share=is_fraction(gold)))
        normal = normal.removesuffix("%")
    else:
        answers = final_answers(reply, TextReader(gold))
    return Grade(answers[0], answers[0] == normal) if len(answers) == 1 else None
