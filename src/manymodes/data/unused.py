"""Refuses a file whose unused columns hold what is probably a part of its problems."""

import re
from collections import defaultdict
from collections.abc import Sequence

from manymodes.data.answer_key import may_name
from manymodes.data.entries import Entry
from manymodes.data.rows import column_key
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS, Problem
from manymodes.rewards import grade

PROSE_WORDS = 4

_OPTION = re.compile(
    r"(?:(?:answer)?(?:option|choice)|opt|op|answer|ans|alternative|distractor|(?:incorrect|wrong)(?:answer)?)"
    r"(?:[a-j]|\d\d?)"
)
_OPTION_LIST = re.compile(
    r"(?:incorrect|wrong|possible)?answers|answer(?:options|choices)|alternatives|candidates|distractors"
)
_SETTING = re.compile(
    r"problem|question(?:text|stem)|stem|text|case|vignette|scenario|story|paragraph|premise"
)
_KEY = re.compile(r"(?:correct|right)(?:answer|option|choice)|answerkey")
_ELSE = "If not, put 'meta' before its name"


def check_unused_columns(problem: Problem, entry: Entry) -> None:
    for name, value in problem.fields.items():
        key = column_key(name)
        if value is None or value == "":
            continue
        if _holds_options(key, value, problem):
            raise ValueError(
                f"the column {name!r} would not be shown to the model. If it holds options, put them all in "
                f"columns A, B, C... or in a list named 'options'. {_ELSE}"
            )
        if _SETTING.fullmatch(key) and _is_unseen_prose(value, problem):
            raise ValueError(
                f"the column {name!r} would not be shown to the model. If it is the question or goes "
                f"before it, name it 'question' or 'context'. {_ELSE}"
            )
        if _KEY.fullmatch(key) and not _agrees(str(value).strip(), problem, entry):
            raise ValueError(
                f"the answer is {entry.answer!r:.60}, but the column {name!r} has {value!r:.60}. "
                "Name the right one 'answer', and put 'meta' before the other's name"
            )


def check_questions_differ(source: str, problems: Sequence[Problem], entries: Sequence[Entry]) -> None:
    """Where most rows ask the same as another but answer otherwise, something of them has been left out."""
    alike = defaultdict(list)
    for problem, entry in zip(problems, entries, strict=True):
        alike[problem.question, problem.choices].append((problem.answer, entry.row.number))
    clashing = [rows for rows in alike.values() if len({answer for answer, _ in rows}) > 1]
    if 2 * sum(map(len, clashing)) > len(problems):
        first, second = sorted([min(clashing[0])[1], max(clashing[0])[1]])
        unused = ", ".join(map(repr, problems[0].fields)) or "none"
        raise InputError(
            f"{source}: most rows ask the same as another but have another answer, such as rows {first} and "
            f"{second}. Give each problem one row, and name a column that goes before the question "
            f"'context'. Columns not shown to the model: {unused}"
        )


def _holds_options(key: str, value: object, problem: Problem) -> bool:
    if _OPTION.fullmatch(key):
        return True
    if problem.choices:  # A letter has been skipped.
        return key.upper() in list(OPTION_LETTERS[: len(problem.choices) + 2])
    return bool(_OPTION_LIST.fullmatch(key)) and isinstance(value, list)


def _is_unseen_prose(value: object, problem: Problem) -> bool:
    if problem.question.isdigit():  # It only numbers the rows.
        return True
    text = str(value).strip()
    # A text that holds the question is some other rendering of the row.
    return len(text.split()) >= PROSE_WORDS and text not in problem.question and problem.question not in text


def _agrees(other: str, problem: Problem, entry: Entry) -> bool:
    if entry.options:
        return may_name(other, entry.options, problem.answer)
    return grade(f"Answer: {other}", problem.answer, problem.kind).correct
