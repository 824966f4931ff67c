"""From rows to problems, each with a checked gold answer, a kind and an id of its own."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from manymodes.data.answer_key import AnswerKey, Base, Notation
from manymodes.data.benchmarks import Benchmark
from manymodes.data.entries import Entry, read_entry
from manymodes.data.rows import Row
from manymodes.errors import InputError
from manymodes.records import Kind, Problem
from manymodes.rewards import check_gold

_MATH = re.compile(r"\\[a-zA-Z{]|\w\^|^[a-z] ?= ?\S|^[(\[].*\d.*[)\]]$|^-?\d*[a-z] ?[+*/] ?\d|^-?\d+/\d+$")
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")
_LETTER = re.compile(r"\(?[A-Ja-j]\)?")
_SET_KIND = "set data.kind in the recipe, or --kind on the command line,"


def read_problems(
    source: str, rows: Iterable[Row], benchmark: Benchmark | None, kind: Kind | None, answer_base: Base | None
) -> list[Problem]:
    read = benchmark.read if benchmark else read_entry
    entries = []
    for row in rows:
        with _blaming(source, row):
            entries.append(read(row))

    key = AnswerKey(source, entries, benchmark.notations if benchmark else tuple(Notation), answer_base)
    kind = kind or (benchmark.kind if benchmark else None)
    if kind is None:
        _refuse_letters_without_options(source, entries)
    has_math = any(_MATH.search(entry.answer) for entry in entries if not entry.options)

    problems = []
    for entry, problem_id in zip(entries, _unique_ids(entries), strict=True):
        with _blaming(source, entry.row):
            choices = entry.options.texts if entry.options else None
            gold = key.letter(entry.answer, entry.options) if entry.options else entry.answer
            gold_kind = "choice" if choices else kind or _kind_of(gold, has_math)
            problems.append(
                Problem(
                    id=problem_id,
                    question=entry.question,
                    answer=check_gold(gold, gold_kind, choices),
                    kind=gold_kind,
                    choices=choices,
                    solution=entry.solution or None,
                    fields=entry.row.rest(),
                )
            )
    return problems


@contextmanager
def _blaming(source: str, row: Row) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{source}, row {row.number}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{source}, row {row.number}: nested too deeply") from error


def _refuse_letters_without_options(source: str, entries: Sequence[Entry]) -> None:
    """Otherwise the model would be asked to pick from options that it never sees."""
    open_ended = [entry for entry in entries if not entry.options]
    lettered = [entry for entry in open_ended if _LETTER.fullmatch(entry.answer)]
    if lettered and (len(lettered) == len(open_ended) or len(open_ended) < len(entries)):
        raise InputError(
            f"{source}, row {lettered[0].row.number}: the answer {lettered[0].answer!r} looks like an "
            "option's letter, but the row has no options; give them as a list named 'options' or as "
            f"columns A, B, C..., or {_SET_KIND} to text"
        )


def _kind_of(gold: str, file_has_math: bool) -> Kind:
    if _DECIMAL_COMMA.fullmatch(gold) and not file_has_math:
        raise ValueError(
            f"the answer {gold!r} could be a decimal or a list; write a decimal point, "
            f"or {_SET_KIND} to math or text"
        )
    try:
        check_gold(gold, "number", None)
    except ValueError:
        has_symbols = re.search(r"[\d+*/=<>]", gold) and not re.search(r"[^\W\d]{3}", gold)
        return "math" if _MATH.search(gold) or (file_has_math and has_symbols) else "text"
    return "number"


def _unique_ids(entries: Iterable[Entry]) -> Iterator[str]:
    """Made ids come from the content, so they survive reordering and differ between files."""
    used: set[str] = set()
    repeats: Counter[str] = Counter()
    for entry in entries:
        unique = plain = entry.id or _content_id(entry)
        while unique in used:
            repeats[plain] += 1
            unique = f"{plain}#{repeats[plain] + 1}"
        used.add(unique)
        yield unique


def _content_id(entry: Entry) -> str:
    content = json.dumps([entry.question, entry.options.texts if entry.options else None])
    return hashlib.sha256(content.encode()).hexdigest()[:16]
