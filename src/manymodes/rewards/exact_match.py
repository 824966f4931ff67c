"""Grades one completion against one gold answer."""

import re
from collections.abc import Sequence

from manymodes.records import OPTION_LETTERS, Grade, Kind
from manymodes.rewards.choices import ChoiceReader, join_boxes
from manymodes.rewards.extraction import final_answers
from manymodes.rewards.prose import fold_characters
from manymodes.rewards.replies import reply_of

NO_ANSWER = Grade(answer=None, correct=False)
_BETWEEN_LETTERS = re.compile(r",? AND |[,;&]| (?<=[\w)] )(?=\(?\w)")


def grade(
    completion: str, gold: str, kind: Kind, choices: Sequence[str] | None = None, aliases: Sequence[str] = ()
) -> Grade:
    """Find the completion's single final answer and compare it. An unusable gold raises ValueError."""
    reply = reply_of(completion)
    result = _grade_reply(reply, gold, kind, choices)
    # Each alias gets a reading of its own, since the gold decides where a text answer ends.
    for alias in () if result.correct else aliases:
        if (other := _grade_reply(reply, alias, kind, choices)).correct:
            return other
    return result


def check_gold(gold: str, kind: Kind, choices: Sequence[str] | None = None) -> str:
    """Return the gold answer in normal form, or raise ValueError with the reason it cannot be used."""
    if kind == "choice":
        return _gold_letters(_stripped(gold), choices)
    from manymodes.rewards.open_answers import normal_gold

    return normal_gold(_stripped(gold), kind)


def _stripped(gold: str) -> str:
    if not (gold := gold.strip()):
        raise ValueError("the answer is empty")
    return gold


def _gold_letters(gold: str, choices: Sequence[str] | None) -> str:
    if choices and len(choices) > len(OPTION_LETTERS):
        raise ValueError(f"{len(choices)} options are more than the limit of {len(OPTION_LETTERS)}")
    letters = OPTION_LETTERS[: len(choices)] if choices else OPTION_LETTERS
    if len(gold) == 1 and gold in letters:
        return gold
    chosen = {each.strip("(). ") for each in _BETWEEN_LETTERS.split(gold.upper())}
    if not chosen <= set(letters):
        raise ValueError(f"the answer {gold!r:.80} is not an option letter from A to {letters[-1]}")
    return ",".join(sorted(chosen))


def _grade_reply(reply: str, gold: str, kind: Kind, choices: Sequence[str] | None) -> Grade:
    gold = _stripped(gold)
    if kind == "choice":
        return _grade_choice(reply, _gold_letters(gold, choices), ChoiceReader(choices))
    # Compiling its patterns takes as long as grading a thousand choices does.
    from manymodes.rewards.open_answers import grade_open

    result = grade_open(reply, gold, kind) or NO_ANSWER
    # A gold that itself reads as a hedge, or holds a marker, still passes when it is quoted exactly.
    quoted = fold_characters(f"Answer: {gold}").strip()
    if (
        not result.correct
        and reply.endswith(quoted)
        and not (grade_open(quoted, gold, kind) or NO_ANSWER).correct
    ):
        return Grade(check_gold(gold, kind), correct=True)
    return result


def _grade_choice(reply: str, letters: str, reader: ChoiceReader) -> Grade:
    has_several = "," in letters
    answers = final_answers(join_boxes(reply) if has_several else reply, reader)
    # Several options are one answer only where the gold has several.
    if len(answers) != 1 or ("," in answers[0] and not has_several):
        return NO_ANSWER
    return Grade(answers[0], answers[0] == letters)
