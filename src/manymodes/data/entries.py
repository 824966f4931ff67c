"""A row's question, options and answer as they were written, in the layouts that people use."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

from manymodes.data.rows import CONTEXT_COLUMNS, QUESTION_HEADERS, Row, as_text
from manymodes.records import OPTION_LETTERS
from manymodes.runtime.parsing import check_backslashes, is_missing, nested_texts

ANSWER_COLUMNS = (
    *("answer", "correct answer", "correct option", "answer key", "correct", "gold", "label"),
    *("right answer", "correct choice", "answers", "ans"),
)
MAX_PROBLEM_CHARACTERS = 100_000

_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Options:
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()
    """The file's own names for the options, if it has any. ARC has both letters and digits."""

    def __post_init__(self) -> None:
        if not 2 <= len(self.texts) <= len(OPTION_LETTERS):
            raise ValueError(f"a question takes 2 to {len(OPTION_LETTERS)} options, not {len(self.texts)}")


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
    aliases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for part in ("question", "answer"):
            if not getattr(self, part):
                found = ", ".join(map(repr, self.row.columns))
                raise ValueError(
                    f"the {part} is missing; it belongs in a column named {part!r}. The row has {found:.200}"
                )
        texts = (self.question, self.answer, *(self.options.texts if self.options else ()))
        if sum(map(len, texts)) > MAX_PROBLEM_CHARACTERS:
            raise ValueError(f"the problem is over the limit of {MAX_PROBLEM_CHARACTERS:,} characters")
        if half := _SURROGATE.search("".join((*texts, self.solution))):  # Tokenizers fail on it.
            raise ValueError(f"{half[0]!r} is half of a character, such as a cut-off emoji; remove it")


def read_entry(row: Row) -> Entry:
    """Read a row of the user's own file."""
    texts = row.texts()
    entry = Entry(
        row,
        id=row.take_text("id"),
        question=with_context(row, row.take_text(*QUESTION_HEADERS)),
        answer=row.take_text(*ANSWER_COLUMNS),
        options=read_options(row.take("options", "choices")) or _option_columns(row),
        solution=row.take_text("solution"),
    )
    left_in_row = set(row.texts())
    _check_texts(text for text in texts if text not in left_in_row)
    return entry


def _check_texts(texts: Iterable[str | bytes]) -> None:
    """Before they are stripped, which would remove the evidence from one that starts with a command."""
    for text in texts:
        check_backslashes(str(text))


def with_context(row: Row, question: str) -> str:
    contexts = dict.fromkeys(filter(None, map(row.take_text, CONTEXT_COLUMNS)))
    return question and "\n\n".join([*contexts, question])


def read_options(value: Any) -> Options | None:
    """Options held in one column: a list of texts, or any of the usual labelled forms."""
    if is_missing(value) or value in ("", []):
        return None
    match value:
        case str():
            return read_options(_parse_cell(as_text(value, "options")))
        case {"label": list(labels), "text": list(texts)} if len(labels) == len(texts):
            return _labelled(list(zip(labels, texts, strict=True)))
        case dict():
            return _labelled(list(value.items()))
        case [dict(), *_]:
            return _labelled([_label_and_text(option) for option in value])
        case list():
            return _without_blanks(value)
    raise ValueError(f"the options must be a list, not {value!r:.60}")


def _parse_cell(cell: str) -> Any:
    try:
        value = json.loads(cell, parse_int=str, parse_float=str)
    except ValueError:
        value = _python_list(cell)
    if not isinstance(value, list | dict):
        raise ValueError(
            f'cannot tell the options apart in {cell!r:.60}; write a JSON list such as ["red", "blue"], '
            "or use columns A, B, C..."
        )
    _check_texts(nested_texts(value))
    return value


def _python_list(cell: str) -> Any:
    """`['red', 'blue']`, as pandas writes a list to a sheet."""
    if cell.startswith("[") and len(cell) <= MAX_PROBLEM_CHARACTERS:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            # NumPy's `['red' 'blue']` also parses, but as one text.
            if repr(value := ast.literal_eval(cell)) == cell:
                return value
    return None


def _label_and_text(option: Any) -> tuple[Any, Any]:
    match option:
        case {"label": label, "text": text} | {"letter": label, "content": text}:
            return label, text
    raise ValueError(f"an option needs a 'label' and a 'text', unlike {option!r:.60}")


def _labelled(pairs: list[tuple[Any, Any]]) -> Options | None:
    by_label = {as_text(label, "option's label").upper(): text for label, text in pairs}
    if len(by_label) < len(pairs):
        raise ValueError("two options have the same label")
    labels = sorted(by_label, key=lambda label: (len(label), label))  # 10 comes after 9.
    return _without_blanks([by_label[label] for label in labels], tuple(labels))


def _option_columns(row: Row) -> Options | None:
    """Options in columns A, B, C..., or Option A..., Choice 1... and the like."""
    for prefix in ("", "option", "choice", "answer", "op", "opt", "ans", "alternative"):
        for suffixes in (OPTION_LETTERS, count(0), count(1)):
            columns = list(takewhile(row.has, (f"{prefix}{suffix}" for suffix in suffixes)))
            if len(columns) > 1:
                return _without_blanks([row.take(column) for column in columns])
    return None


def _without_blanks(values: list[Any], labels: tuple[str, ...] = ()) -> Options | None:
    """A question may have fewer options than the sheet has columns, but a gap would shift its letters."""
    texts = [as_text(value, "option") for value in values]
    while texts and not texts[-1]:
        texts.pop()
    if not texts:
        return None
    # Options that carry their own letters would be lettered twice in the prompt.
    marks = [
        re.match(rf"\(?{letter}[.):]\s+(?=\S)", text)
        for letter, text in zip(OPTION_LETTERS, texts, strict=False)
    ]
    if len(marks) == len(texts) and all(marks):
        texts = [mark.string[mark.end() :] for mark in marks if mark]
    options = Options(tuple(texts), labels[: len(texts)])
    if "" in texts:
        raise ValueError(f"option {OPTION_LETTERS[texts.index('')]} is empty, but a later one is not")
    return options
