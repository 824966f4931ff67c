"""A row's question, options and answer as they were written, found by the roles of its columns."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from manymodes.config.schema import Role
from manymodes.data.options import Options, read_options, shuffled, split_off_options
from manymodes.data.roles import RoleError, Roles, setting
from manymodes.data.rows import Row, as_text, column_key, is_prose
from manymodes.data.solutions import final_answer, without_thinking
from manymodes.records import OPTION_LETTERS
from manymodes.runtime.parsing import check_backslashes, nested_texts, parse_collection

MAX_PROBLEM_CHARACTERS = 100_000

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_WORDS_OR_STEPS = re.compile(r"[^\W\d]{2} [^\W\d]{2}|[^\x00-\u0dff]{8}|=.*=|[.:]\s")
_REPLYING = ("assistant", "gpt", "model")


@dataclass(frozen=True, slots=True)
class Entry:
    """A problem whose answer is yet to be interpreted, which can take the whole file's evidence."""

    row: Row
    id: str
    question: str
    answer: str
    options: Options | None = None
    solution: str = ""
    fields: Mapping[str, Any] | None = None
    """By default, the columns that the reader left in the row."""
    more_answers: tuple[str, ...] = ()
    """Further right options, or else other wordings of the answer."""
    passage: str = ""
    roles: Roles = field(default_factory=dict)

    def __post_init__(self) -> None:
        role: Role = "answer" if self.question else "question"
        if not getattr(self, role):
            found = ", ".join(map(repr, self.row.cells))
            message = f"the {role} is missing; fill it in, or name its column with {setting(role)}"
            raise RoleError(f"{message}. The row has {found:.200}", self.row, role)
        texts = (self.passage, self.question, self.answer, *(self.options.texts if self.options else ()))
        if sum(map(len, texts)) > MAX_PROBLEM_CHARACTERS:
            raise ValueError(f"the problem is over the limit of {MAX_PROBLEM_CHARACTERS:,} characters")
        if half := _SURROGATE.search("".join((*texts, self.solution))):  # Tokenizers fail on it.
            raise ValueError(f"{half[0]!r} is half of a character, such as a cut-off emoji; remove it")


def read_entry(row: Row, roles: Roles, seed: int) -> Entry:
    values = {role: list(map(row.take, roles[role])) for role in roles.keys() - {"split", "unused"}}
    if len(roles["options"]) > 1 and not row.peek("options"):
        row.take("options")  # Other rows of the table list theirs there.
    question, passage = (joined(values[role], role) for role in ("question", "context"))
    chats = [value for value in values["question"] if _is_chat(value)]
    solution = joined(values["solution"] or chats, "solution")
    options = _options(values["options"])
    texts = options.texts if options else ()

    answer, *more = dict.fromkeys(_texts(list(map(_as_list, values["answer"])), "answer")) or [""]
    if not roles["answer"]:
        answer = _answer_in(solution, question, texts)
    elif answer not in texts and (is_prose(answer) or "#### " in answer or "</" in answer):
        final = final_answer(answer, texts) or without_thinking(answer)
        answer, solution = final, solution or ("" if final == answer else answer)
    option_keys = list(map(column_key, roles["options"]))
    is_label = answer.isdigit() or answer.upper() in tuple(OPTION_LETTERS[: len(texts)])
    if answer in texts and set(roles["answer"]) & set(roles["options"]):  # Else it would always come first.
        letter, options = shuffled(answer, [text for text in texts if text != answer], f"{seed}/{question}")
        answer = f"({letter})"
    elif answer not in texts and not is_label and column_key(answer) in option_keys[: len(texts)]:
        answer = f"({OPTION_LETTERS[option_keys.index(column_key(answer))]})"
    problem_id = "-".join(_texts(values["id"], "id"))
    solution = solution if roles["answer"] or solution != answer else ""
    return Entry(row, problem_id, question, answer, options, solution, None, tuple(more), passage, roles)


def read_question(row: Row, roles: Roles) -> Entry:
    """Without its answer, if it has one."""
    values = {role: list(map(row.take, roles[role])) for role in roles.keys() - {"split", "unused"}}
    question, passage = (joined(values[role], role) for role in ("question", "context"))
    problem_id, options = "-".join(_texts(values["id"], "id")), _options(values["options"])
    return Entry(row, problem_id, question, "?", options, passage=passage, roles=roles)


def joined(values: list[Any], role: Role) -> str:
    return "\n\n".join(dict.fromkeys(text for value in values for text in _texts(value, role)))


def _answer_in(solution: str, question: str, options: tuple[str, ...]) -> str:
    """The one that it announces, or all of a solution that is only a value."""
    reply = without_thinking(solution)
    if reply in options:
        return reply
    is_worked = is_prose(reply) and _WORDS_OR_STEPS.search(reply)
    choices = options or [text.strip() for text in split_off_options(question)[1]]
    return final_answer(solution, choices) or ("" if is_worked else reply)


def _options(values: list[Any]) -> Options | None:
    for text in nested_texts(values):
        check_backslashes(str(text))
    if len(values) == 1:
        return read_options(values[0])
    lists = (value if isinstance(value, list) else [value] for value in values)
    return read_options(list(chain(*lists)))


def _texts(value: Any, role: Role) -> Iterator[str]:
    """Those in a cell, a list or a chat. A chat's reply is its solution, and the rest is its question."""
    if _is_chat(value):
        speakers = [turn.get("role", turn.get("from")) for turn in value]
        if any(speaker in _REPLYING for speaker in speakers[:-1]):
            raise ValueError("the chat has several exchanges; keep one question and at most one reply")
        for speaker, turn in zip(speakers, value, strict=True):
            if (speaker in _REPLYING) == (role in ("solution", "answer")):
                yield from _texts(turn.get("content", turn.get("value")), role)
    elif isinstance(value, list) and (role != "question" or not any(isinstance(v, str) for v in value)):
        yield from (text for item in value for text in _texts(item, role))
    elif text := as_text(value.get("text") or value if isinstance(value, dict) else value, role):
        check_backslashes(str(value))  # Stripping removes the evidence from the start of a text.
        yield text


def _is_chat(value: Any) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and turn.keys() & {"role", "from"} for turn in turns)


def _as_list(value: Any) -> Any:
    """A sheet has `['Twain', 'Clemens']` as one text. Without quotes, `[1, 2]` is an interval."""
    if isinstance(value, dict):
        return value.get("text") or value
    is_listed = isinstance(value, str) and value.startswith(("['", '["'))
    return parse_collection(value) or value if is_listed else value
