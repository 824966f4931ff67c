"""Grades one completion against one gold answer."""

from collections.abc import Sequence

from manymodes.records import OPTION_LETTERS, Grade, Kind
from manymodes.rewards.choices import ChoiceReader
from manymodes.rewards.extraction import Reader, final_answers
from manymodes.rewards.math_process import MathCheckError
from manymodes.rewards.maths import MathReader, equivalent, is_complete, split_list, tidy_math
from manymodes.rewards.numeric import NumberReader, parse_number
from manymodes.rewards.short_text import TextReader, normalise_text
from manymodes.rewards.statements import MAX_ANSWER_CHARS

MAX_GOLD_CHARS = MAX_ANSWER_CHARS // 2
MAX_RESTATEMENTS = 2
NO_ANSWER = Grade(answer=None, correct=False)


def grade(
    completion: str, gold: str, kind: Kind, choices: Sequence[str] | None = None, aliases: Sequence[str] = ()
) -> Grade:
    """Find the completion's single final answer and compare it. An unusable gold raises ValueError."""
    result = _grade_against(completion, gold, kind, choices)
    if result.correct:
        return result
    # Each alias gets a reading of its own, since the gold decides where a text answer ends.
    by_alias = (_grade_against(completion, alias, kind, choices) for alias in aliases)
    return next((each for each in by_alias if each.correct), result)


def _grade_against(completion: str, gold: str, kind: Kind, choices: Sequence[str] | None) -> Grade:
    gold = check_gold(gold, kind, choices)
    answers = final_answers(completion, _reader(kind, gold, choices))
    if kind == "math":
        return _grade_math(answers, gold)
    return Grade(answers[0], answers[0] == gold) if len(answers) == 1 else NO_ANSWER


def check_gold(gold: str, kind: Kind, choices: Sequence[str] | None = None) -> str:
    """Return the gold answer in normal form, or raise ValueError with the reason it cannot be used."""
    gold = gold.strip()
    if not gold:
        raise ValueError("the answer is empty")
    if len(gold) > MAX_GOLD_CHARS:
        raise ValueError(f"the answer is longer than the limit of {MAX_GOLD_CHARS} characters")
    match kind:
        case "choice":
            return _gold_letter(gold, choices)
        case "number":
            normal, expected = parse_number(gold), "a number"
        case "math":
            normal, expected = _gold_expression(gold), "a complete expression"
        case "text":
            normal, expected = normalise_text(gold), "more than punctuation"
        case _:
            raise ValueError(f"the kind must be choice, number, math or text, not {kind!r}")
    if not normal:
        raise ValueError(f"the answer {gold!r} is not {expected}")
    return normal


def _gold_letter(gold: str, choices: Sequence[str] | None) -> str:
    if choices and len(choices) > len(OPTION_LETTERS):
        raise ValueError(f"{len(choices)} options are more than the limit of {len(OPTION_LETTERS)}")
    letters = OPTION_LETTERS[: len(choices)] if choices else OPTION_LETTERS
    letter = gold.strip("(). ").upper()
    if len(letter) != 1 or letter not in letters:
        raise ValueError(f"the answer {gold!r} is not an option letter from A to {letters[-1]}")
    return letter


def _gold_expression(gold: str) -> str | None:
    expression = tidy_math(gold)
    if expression.startswith("\\boxed{") and expression.endswith("}"):
        expression = expression.removeprefix("\\boxed{")[:-1].strip()
    return expression if is_complete(expression) and split_list(expression) else None


def _reader(kind: Kind, gold: str, choices: Sequence[str] | None) -> Reader:
    match kind:
        case "choice":
            return ChoiceReader(choices)
        case "number":
            return NumberReader()
        case "math":
            return MathReader()
        case "text":
            return TextReader(gold)


def _grade_math(answers: list[str], gold: str) -> Grade:
    if not answers:
        return NO_ANSWER
    gold_items = list(dict.fromkeys(split_list(gold)))
    # Several values are one answer where the gold has several. Elsewhere they must all be the same value.
    answer, *others = [", ".join(answers)] if len(gold_items) > 1 else answers[::-1]
    try:
        if len(others) > MAX_RESTATEMENTS or not all(equivalent(other, answer) for other in others):
            return NO_ANSWER
        return Grade(answer, equivalent(answer, ", ".join(gold_items)))
    except MathCheckError as error:
        return Grade(answer, correct=False, error=str(error))
