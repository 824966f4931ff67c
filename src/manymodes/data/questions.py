"""Questions without gold answers, to be answered and not graded."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from manymodes.data import mending
from manymodes.data.entries import read_question
from manymodes.data.losses import check_pictures
from manymodes.data.problems import with_unique_ids
from manymodes.data.roles import Roles, present_in, roles_in
from manymodes.data.rows import Row
from manymodes.data.unused import check_unused_columns
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS, Kind, Problem
from manymodes.runtime.files import digest
from manymodes.store.jsonl import blaming

# The grader finds an answer only while comparing it with one of the right form.
STAND_IN_GOLD: dict[Kind, str] = {"choice": "A", "number": "0", "math": "0", "text": "unknown"}


def check_kind(kind: Kind) -> Kind:
    if kind not in STAND_IN_GOLD:
        raise InputError(f"kind is one of {', '.join(STAND_IN_GOLD)}, not {kind!r}")
    return kind


def asked_problem(question: str, choices: Sequence[str], kind: Kind) -> Problem:
    if isinstance(choices, str):
        raise InputError("choices takes a list, not one text")
    is_choice = check_kind(kind) == "choice" or choices
    if not question.strip() or (is_choice and not 2 <= len(choices) <= len(OPTION_LETTERS)):
        raise InputError(
            f"give a question, and for a choice 2 to {len(OPTION_LETTERS)} options, each by itself"
        )
    return _unlabelled("asked", question, list(map(str, choices)), kind)


def _unlabelled(id_: str, question: str, choices: Sequence[str], kind: Kind) -> Problem:
    """`kind` holds where there are no choices."""
    kind = "choice" if choices else "text" if kind == "choice" else kind
    id_ = id_ or digest([question, choices or None])[:16]
    return Problem(id_, question, STAND_IN_GOLD[kind], kind, tuple(choices) or None)


def read_questions(
    place: str, stream: Iterable[Row], usual: Roles, named: Roles, kind: Kind, has_choices: bool
) -> list[Problem]:
    """The `usual` roles apply where the rows have their columns, and the `named` ones must.

    With `has_choices`, options are also sought in a question's own text.
    """
    rows = list(stream)
    if not rows:
        raise InputError(f"{place}: holds no questions")
    for role in named.keys() - present_in(rows, named).keys():
        found = ", ".join(map(repr, rows[0].cells))
        raise InputError(f"{place}: has no column for {role}={','.join(named[role])}. It has {found:.200}")
    roles, entries = {**present_in(rows, usual), **named}, []
    for row in rows:
        with blaming(place, row.number):
            entry = read_question(row, roles_in(row, roles))
            check_pictures(entry)
            entries.append(mending.with_inline_options(replace(entry, answer="A")) if has_choices else entry)
    entries = mending.without_own_letters(entries)
    check_unused_columns(place, entries)
    problems = (
        _unlabelled(e.id, f"{e.passage}\n\n{e.question}".lstrip(), e.options.texts if e.options else (), kind)
        for e in entries
    )
    return list(with_unique_ids(problems))
