"""From rows to problems, each with a checked gold answer, a kind and an id of its own."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from manymodes.config.schema import DataConfig
from manymodes.data import mending
from manymodes.data.answer_key import LETTERS, AnswerKey, Notation
from manymodes.data.benchmarks.declaration import Benchmark, Origin, PublishedFlawError
from manymodes.data.entries import Entry, joined, read_entry
from manymodes.data.kinds import check_open_answer, kind_of, without_bracketed_unit
from manymodes.data.losses import check_damage, check_pictures
from manymodes.data.roles import Roles, roles_in
from manymodes.data.rows import Row
from manymodes.data.split_column import split_of
from manymodes.data.unused import check_rival_answers, check_unused_columns
from manymodes.records import Kind, Problem
from manymodes.rewards import check_gold, grade
from manymodes.runtime.files import digest
from manymodes.store.jsonl import blaming

logger = logging.getLogger(__name__)


def read_problems(
    origin: Origin, rows: Sequence[Row], benchmark: Benchmark | None, named: Roles, config: DataConfig
) -> list[Problem]:
    """The problems of one file or split. Their ids may repeat."""
    source, kind = origin.place, config.kind or (benchmark.kind if benchmark else None)
    entries: list[Entry] = []
    for row in rows:
        with blaming(source, row.number):
            if benchmark:
                entries += _published(benchmark, row, origin, named)
            else:
                entry = read_entry(row, roles_in(row, named), origin.seed)
                check_pictures(entry)
                check_damage(entry, kind)
                entries.append(entry if kind in ("text", "math") else mending.with_inline_options(entry))
    if not benchmark:
        entries = mending.without_own_letters(mending.without_totals(source, entries))
    if is_own := not benchmark or benchmark.has_common_layout:
        check_unused_columns(source, entries)
    notations = benchmark.notations if benchmark else tuple(Notation)
    key = AnswerKey(source, entries, notations, config.answer_base)
    has_letters = any(e.options for e in entries) or all(LETTERS.fullmatch(e.answer) for e in entries)

    problems = []
    for entry in entries:
        with blaming(source, entry.row.number):
            if is_own and not kind and not entry.options:
                check_open_answer(entry, has_letters)
            problem = _problem(entry, key, kind)
            if not (flaw := _failed_self_check(problem)):
                problems.append(problem if benchmark else mending.with_initial_spelled(problem))
            elif benchmark:
                origin.warn(entry.row, f"left out, since {flaw}")
            else:
                raise ValueError(f"{flaw}; write it more plainly, or set data.kind")
            if not benchmark and "answer" not in named:
                check_rival_answers(entry, problems[-1])
    if not benchmark:
        _warn_of_text_among_numbers(source, entries, problems)
    return problems


def _published(benchmark: Benchmark, row: Row, origin: Origin, named: Roles) -> Iterator[Entry]:
    """The user's columns add to what the benchmark reads."""
    roles: Roles = {"split": () if "split" in named.get("unused", ()) else ("split",), **named}
    try:
        for entry in benchmark.read(row, origin):
            solution = joined(list(map(row.take, named.get("solution", ()))), "solution") or entry.solution
            passage = entry.passage or joined(list(map(row.take, named.get("context", ()))), "context")
            yield replace(entry, solution=solution, passage=passage, roles=roles)
    except PublishedFlawError as flaw:
        origin.warn(row, f"left out, since {flaw}")


def _problem(entry: Entry, key: AnswerKey, kind: Kind | None) -> Problem:
    question = f"{entry.passage}\n\n{entry.question}".lstrip()
    choices, aliases = (entry.options.texts, ()) if entry.options else (None, entry.more_answers)
    if entry.options:
        gold, kind = key.letters((entry.answer, *entry.more_answers), entry.options), "choice"
    else:
        gold = without_bracketed_unit(entry.answer) if kind in (None, "number") else entry.answer
        kinds = {kind or kind_of(text) for text in (gold, *aliases)}
        kind = kinds.pop() if len(kinds) == 1 else "text"
    normal_gold, *_ = (check_gold(text, kind, choices) for text in (gold, *aliases))
    return Problem(
        # Made ids come from the content, so they survive reordering and differ between files.
        id=entry.id or digest([question, choices])[:16],
        question=question,
        answer=gold if kind == "text" else normal_gold,  # Normal text has lost its case and articles.
        kind=kind,
        choices=choices,
        solution=entry.solution or None,
        fields=entry.row.rest() if entry.fields is None else entry.fields,
        aliases=aliases,
        passage=entry.passage or None,
        split=split_of(entry.row, entry.roles),
        row=entry.row.number,
    )


def _failed_self_check(problem: Problem) -> str | None:
    reply = f"Answer: {problem.answer}"
    if grade(reply, problem.answer, problem.kind, problem.choices).correct:
        return None
    return f"even the reply {reply!r:.80} would not earn its reward"


def _warn_of_text_among_numbers(source: str, entries: list[Entry], problems: list[Problem]) -> None:
    """An answer such as "about 2.5" in a sheet of sums is probably one that no model will match."""
    texts = [entry for entry, problem in zip(entries, problems, strict=True) if problem.kind == "text"]
    if 0 < len(texts) < sum(problem.kind == "number" for problem in problems):
        logger.warning(
            f"{source}: most answers are numbers, but {len(texts)} will be compared as text, "
            f"such as {texts[0].answer!r:.60} in row {texts[0].row.number}"
        )


def as_read(problems: Sequence[Problem]) -> str:
    """What shows at a glance that a file was misread."""
    kinds = Counter(problem.kind for problem in problems).most_common()
    unused = ", ".join(dict.fromkeys(name for problem in problems for name in problem.fields))
    answers = "answers: " + ", ".join(f"{count} {kind}" for kind, count in kinds)
    return answers + (f"; not shown to the model: {unused:.200}" if unused else "")


def with_unique_ids(problems: Iterable[Problem]) -> Iterator[Problem]:
    used: set[str] = set()
    repeats: Counter[str] = Counter()
    for problem in problems:
        unique = plain = problem.id
        while unique in used:
            repeats[plain] += 1
            unique = f"{plain}#{repeats[plain] + 1}"
        used.add(unique)
        yield problem if unique == plain else replace(problem, id=unique)
