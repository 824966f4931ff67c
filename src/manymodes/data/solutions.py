"""The gold answer that a worked solution ends on, found as the grader finds a model's answer."""

import re
from collections.abc import Sequence
from contextlib import suppress

from manymodes.data.roles import setting
from manymodes.data.rows import is_prose
from manymodes.rewards import grade
from manymodes.rewards.choices import ChoiceReader
from manymodes.rewards.extraction import final_answers
from manymodes.rewards.numeric import parse_number
from manymodes.rewards.prose import fold_characters
from manymodes.rewards.replies import reply_of
from manymodes.rewards.statements import box_contents

_BOX = re.compile(r"\\(?:boxed|fbox) ?")
_BETWEEN_BOXES = re.compile(r"[\s$,]*(?:,|and|or)[\s$]*")
_GSM8K_MARK = re.compile(r"#### (?=.{1,200}$)")
_POSSIBLE_END = re.compile(
    r"[.!]\**\s|(?:[,;]\**\s| \(| [-—] )(?=[^\W\d]\.?[^\W\d])| (?:because|since|which|so)\b|\.?\**$"
)
_REMARK = re.compile(r"[.!] |, (?:the|an?) ")


class _Verbatim:
    """Reads what was announced as it stands, since a gold answer has no kind yet."""

    def stated(self, text: str) -> list[str]:
        return [text]

    def alone(self, line: str) -> list[str]:
        return []

    def concluded(self, sentence: str) -> list[str]:
        return []


def final_answer(solution: str, choices: Sequence[str] = ()) -> str:
    """Empty if the solution announces none. One that does not settle on an answer raises ValueError."""
    reply = _GSM8K_MARK.sub("\nAnswer: ", reply_of(solution))
    if not (announced := final_answers(reply, _Verbatim())):
        return ""
    if choices and len(letters := final_answers(reply, ChoiceReader(choices))) == 1:
        return ", ".join(f"({letter})" for letter in letters[0].split(","))
    statement, lists = announced[-1], boxed_lists(reply)
    boxes = list(dict.fromkeys(box for boxed in lists for box in boxed))
    if statement in boxes:
        if len(lists[-1]) == len(boxes):
            return ", ".join(lists[-1])
        doubt = f"boxes several answers, {boxes!r:.80}; put all that are wanted in one box"
    elif answer := _confirmed_start(statement, reply):
        return answer
    else:
        doubt = f"does not settle on {statement!r:.60}; end it with a line such as 'Answer: 42'"
    raise ValueError(f"the solution {doubt}, or name a column of final answers with {setting('answer')}")


def boxed_lists(solution: str) -> list[list[str]]:
    """What its boxes hold. Those with only a comma, "and" or "or" between them are parts of one answer."""
    lists: list[list[str]] = []
    end = 0
    for box in _BOX.finditer(solution):
        if not lists or not _BETWEEN_BOXES.fullmatch(solution[end : box.start()]):
            lists.append([])
        content, length = box_contents(solution[box.end() :]) or ("", 0)
        end = box.end() + length
        lists[-1].append(content.strip())
    return [list(dict.fromkeys(boxed)) for boxed in lists]


def without_thinking(solution: str) -> str:
    """One that has none stays as it was typed."""
    reply = reply_of(solution)
    return solution if reply == fold_characters(solution).strip() else reply


def _confirmed_start(statement: str, reply: str) -> str:
    """The shortest for which the grader rewards the reply: 48 in "48. Bye!", but all of "St. Louis"."""
    for end in _POSSIBLE_END.finditer(statement):
        answer = statement[: end.start()].strip("* ")
        if (_REMARK.search(answer) and is_prose(answer)) or re.fullmatch(r"\d+!", answer):  # Or a factorial.
            break
        with suppress(ValueError):
            if grade(reply, answer, "number" if parse_number(answer) else "text").correct:
                return answer
    return ""
