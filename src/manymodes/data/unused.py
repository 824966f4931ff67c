"""Asks about a column that has no role, but may be a part of the problem."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from manymodes.config.schema import Role
from manymodes.config.settings import flatten
from manymodes.data.answer_key import may_name
from manymodes.data.entries import Entry
from manymodes.data.roles import USUAL_NAMES, RoleError, setting
from manymodes.data.rows import UnclearCell, as_text, column_key, is_prose
from manymodes.data.solutions import final_answer
from manymodes.records import Problem
from manymodes.rewards import grade
from manymodes.rewards.notation import SCALES
from manymodes.rewards.statements import statements_from_last
from manymodes.runtime.parsing import is_missing, nested_texts
from manymodes.store.jsonl import blaming

_CLEAR_ANSWER_NAMES = set(map(column_key, USUAL_NAMES["answer"])) - {"label", "correct"}
_MAY_BE_TOPIC = re.compile(r"(?!(?:yes|no|maybe|true|false)$)\D+", re.IGNORECASE)
_SERIES = (("0", "1"), ("1", "2"), ("a", "b"))
_SERIES_IN_WORDS = (
    ("first", "second", "third", "fourth", "fifth", "sixth"),
    ("one", "two", "three", "four", "five", "six"),
    ("i", "ii", "iii", "iv", "v", "vi"),
)
_FORMULA_OR_CODE = re.compile(
    r"[\w)\]] ?(?:[+*^=<>×÷]|\*\*|[=<>!]=) ?[-\w(\['\"]|\d [-/] \d|\w\(.{0,200}\)|\\[a-z]+\{"
)
_DATE_OR_ADDRESS = re.compile(r"\d+[-/.]\d+[-/.]\d+|\w+://")
_DIFFERENCE_OR_QUOTIENT = re.compile(r"[\d.]{1,3}[-/][\d.]{1,3}")
_LEAD_IN = re.compile(r"\w+(?: \w+)?:")
_POINTED_AT = re.compile(r"\b(?:the|this|these|following|given) (?=(\w+))")
LIKE_SOLUTION = re.compile(
    r"^exp$|expla|solution|rationale|reason|working|justif|feedback|answer|response|output", re.IGNORECASE
)
_LIKE_LABEL = re.compile(r"original|topic|subject|category|level|difficulty", re.IGNORECASE)
_WRONG_OPTIONS = re.compile("distractor|wrong|incorrect")
"""They do not include the answer, so only their name tells what they are."""


def check_unused_columns(source: str, entries: Sequence[Entry]) -> None:
    unused = list(map(_without_role, entries))
    offering = _offering_the_answer(entries, unused) or _counted_by_the_answer(entries, unused)
    needed = _telling_apart(entries, unused) | _pointed_at(entries, unused)
    for entry, cells in zip(entries, unused, strict=True):
        with blaming(source, entry.row.number):
            if options := _like_options(entry, cells) or [name for name in cells if name in offering]:
                _ask(entry, "options", *options)
            read = (entry.passage, entry.question, entry.solution, entry.answer, *entry.more_answers)
            shown = "\n".join((*read, *(entry.options.texts if entry.options else ())))
            for name, value in cells.items():
                if (
                    name in needed
                    or _is_unread(value, shown)
                    or (entry.question.isdigit() and " " in str(value))
                ):
                    _ask(entry, _likely_role(entry, name), name)


def check_rival_answers(entry: Entry, problem: Problem) -> None:
    """A column that has as good a claim to be the answer must agree with it."""
    cells = _without_role(entry)
    rivals = {name: value for name, value in cells.items() if column_key(name) in _CLEAR_ANSWER_NAMES}
    if not entry.options and list(map(column_key, entry.roles["answer"])) == ["label"]:
        solved = final_answer(entry.solution) or entry.solution
        if _MAY_BE_TOPIC.fullmatch(entry.answer):
            rivals = {"solution": solved} | cells
        elif not is_prose(solved):
            rivals["solution"] = solved
    for name, value in rivals.items():
        if (
            not isinstance(value, list)
            and (other := str(value).strip())
            and not _agrees(other, entry, problem)
        ):
            raise ValueError(
                f"the answer is {entry.answer!r:.60}, but the column {name!r} has {other!r:.60}; "
                f"name the right one with {setting('answer')}"
            )


def _agrees(other: str, entry: Entry, problem: Problem) -> bool:
    if entry.options:
        return may_name(other, entry.options, problem.answer)
    is_explained = is_prose(other) and entry.answer.casefold() in other.casefold()
    return is_explained or grade(f"Answer: {other}", problem.answer, problem.kind).correct


def _is_unread(value: Any, shown: str) -> bool:
    """Whether it holds an image, or prose, a formula or code that is not among what was read."""
    texts = (text for text in nested_texts(value) if isinstance(text, bytes) or _is_content(text))
    return any(isinstance(text, bytes) or as_text(str(text), "cell") not in shown for text in texts)


def _is_content(text: str) -> bool:
    if isinstance(text, UnclearCell):
        return False
    is_formula = _FORMULA_OR_CODE.search(text) and not _DATE_OR_ADDRESS.match(text)
    return is_prose(text) or bool(is_formula) or text.lower() in SCALES  # "million" changes the answer.


def _without_role(entry: Entry) -> dict[str, Any]:
    placed = {column_key(column) for columns in entry.roles.values() for column in columns}
    return {
        name: value
        for name, value in flatten(entry.row.untaken).items()
        if placed.isdisjoint(accumulate(map(column_key, name.split("."))))
        and not (is_missing(value) or value in ("", []) or column_key(name).startswith("meta"))
    }


def _offering_the_answer(entries: Sequence[Entry], unused: Sequence[dict[str, Any]]) -> set[str]:
    """A list that mostly includes the answer, or columns that take turns to hold it."""
    rows = [(entry.answer, cells) for entry, cells in zip(entries, unused, strict=True) if not entry.options]
    filled = Counter(name for _, cells in rows for name in cells)
    listing = Counter(name for answer, cells in rows for name in cells if _lists(cells[name], answer))
    holders = [{name for name in cells if str(cells[name]) == answer} for answer, cells in rows]
    in_turns = set.union(*holders) if holders and all(holders) and not set.intersection(*holders) else set()
    return in_turns | {name for name in listing if 2 * listing[name] > filled[name]}


def _counted_by_the_answer(entries: Sequence[Entry], unused: Sequence[dict[str, Any]]) -> set[str]:
    """Columns of text, where every answer is the name or the position of one."""
    if not entries or any(entry.options for entry in entries):
        return set()
    names = {name for cells in unused for name in cells if not str(cells[name]).isdigit()}
    names = {name for name in names if not _LIKE_LABEL.search(name)}
    answers = {entry.answer for entry in entries}
    are_positions = answers <= set(map(str, range(len(names) + 1))) and not answers <= {"0", "1"}
    return names if len(names) > 1 and (are_positions or answers <= names) else set()


def _pointed_at(entries: Sequence[Entry], unused: Sequence[dict[str, Any]]) -> set[str]:
    """Those that most questions speak of ("the word"), lead into ("Evaluate:") or lack the numbers of."""
    pointed: Counter[str] = Counter()
    for entry, cells in zip(entries, unused, strict=True):
        nouns = _POINTED_AT.findall(entry.question.casefold())
        leads_in = not entry.options and _LEAD_IN.fullmatch(entry.question)
        lacks_numbers = entry.answer[-1].isdigit() and not re.search(r"\d", entry.question)
        for name, value in cells.items():
            is_sum = lacks_numbers and _DIFFERENCE_OR_QUOTIENT.fullmatch(str(value))
            pointed[name] += bool(leads_in or is_sum or column_key(name) in nouns)
    return {name for name, count in pointed.items() if 2 * count > len(entries)}


def _telling_apart(entries: Sequence[Entry], unused: Sequence[dict[str, Any]]) -> set[str]:
    """Where many rows ask the same but answer otherwise, the columns in which they differ."""
    first: dict[object, tuple[str, dict[str, Any]]] = {}
    clashes = []
    for entry, cells in zip(entries, unused, strict=True):
        answer, other = first.setdefault(
            (entry.passage, entry.question, entry.options), (entry.answer, cells)
        )
        if answer != entry.answer:
            clashes.append({name for name in cells if cells[name] != other.get(name)})
    return set.union(*clashes) if 4 * len(clashes) > len(entries) else set()


def _lists(value: Any, answer: str) -> bool:
    cell = str(value)
    items = (
        nested_texts(value) or value if isinstance(value, list) else re.split(r"[|;,/\n]|\b[A-J][.)] ", cell)
    )
    texts = {str(item).strip(" []'\"").casefold() for item in items}
    is_position = ("|" in cell or cell.startswith("[")) and answer in map(str, range(len(items) + 1))
    return len(texts - {""}) > 1 and (answer.casefold() in texts or is_position)


def _like_options(entry: Entry, cells: dict[str, Any]) -> list[str]:
    """A series such as A1, A2, or a column that continues the options' own series after a gap."""
    keys = {name: column_key(name) for name in cells}
    present = set(keys.values())
    for series in _SERIES_IN_WORDS:
        for stem in sorted(key.removesuffix(series[0]) for key in present if key.endswith(series[0])):
            if stem + series[1] in present:
                return [name for name, key in keys.items() if key in {stem + each for each in series}]
    stems = {
        key[:-1] for key in present for one, two in _SERIES if key.endswith(one) and key[:-1] + two in present
    }
    if entry.options:
        stems = {column_key(column)[:-1] for column in entry.roles.get("options", ())[1:]}
    wrong = [n for n, key in keys.items() if _WRONG_OPTIONS.search(key) and isinstance(cells[n], str | list)]
    if wrong:
        return [*entry.roles.get("answer", ()), *wrong]
    return [name for name, key in keys.items() if key[:-1] in stems and re.search(r"[a-j\d]$", key)]


def _likely_role(entry: Entry, column: str) -> Role:
    """What may give the answer away is never offered as context."""
    text = str(entry.row.peek(column))
    if LIKE_SOLUTION.search(column) or any(statements_from_last(text)):
        return "unused" if entry.solution else "solution"
    return "unused" if _LIKE_LABEL.search(column) else "context"


def _ask(entry: Entry, role: Role, *columns: str) -> None:
    others = [column for column in columns if column not in entry.roles.get("answer", ())]
    named = setting(role, *entry.roles.get(role, ()), *columns)
    unused = setting("unused", *entry.roles.get("unused", ()), *others)
    advice = {
        "options": f"If it holds options, set {named}; if the model should not see it, set {unused}",
        "context": f"If it is part of the question, set {named}; if not, set {unused}. "
        f"If it explains the answer, set {setting('solution', *others)}",
        "solution": f"If it explains the answer, set {named}; to pass it over, set {unused}",
        "unused": f"If it is no part of the question, set {unused}; otherwise give it a role",
    }
    message = f"the column {others[0]!r} would not be shown to the model. {advice[role]}"
    raise RoleError(message, entry.row, role, *columns)
