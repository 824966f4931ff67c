"""From rows to problems, each with a checked gold answer, a kind and an id of its own."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from manymodes.data.answer_key import AnswerKey, Base, Notation
from manymodes.data.benchmarks.declaration import Benchmark, Origin, PublishedFlawError
from manymodes.data.entries import Entry, read_entry
from manymodes.data.kinds import KindChooser, with_initials_spelled
from manymodes.data.rows import Row
from manymodes.data.unused import check_questions_differ, check_unused_columns
from manymodes.records import Kind, Problem
from manymodes.rewards import check_gold
from manymodes.runtime.files import digest
from manymodes.store.jsonl import MAX_ROW_BYTES, TOO_LONG, blaming

logger = logging.getLogger(__name__)


def read_problems(
    origin: Origin,
    rows: Iterable[Row],
    benchmark: Benchmark | None,
    kind: Kind | None,
    answer_base: Base | None,
) -> list[Problem]:
    """The problems of one file or split. Their ids may repeat."""
    source = origin.place
    entries: list[Entry] = []
    for row in rows:
        with blaming(source, row.number):
            if sum(map(len, row.texts())) > MAX_ROW_BYTES:
                raise ValueError(TOO_LONG)
            try:
                entries += benchmark.read(row, origin) if benchmark else [read_entry(row)]
            except PublishedFlawError as flaw:
                origin.warn(row, f"left out, since {flaw}")

    entries = with_initials_spelled(entries)
    key = AnswerKey(source, entries, benchmark.notations if benchmark else tuple(Notation), answer_base)
    kinds = KindChooser(entries, kind or (benchmark.kind if benchmark else None))

    problems = []
    for entry in entries:
        with blaming(source, entry.row.number):
            problems.append(_problem(entry, key, kinds.choose(entry)))
            if not benchmark:
                check_unused_columns(problems[-1], entry)
    if not benchmark:
        check_questions_differ(source, problems, entries)
        _warn_of_text_among_numbers(source, entries, problems)
    return problems


def _problem(entry: Entry, key: AnswerKey, kind: Kind) -> Problem:
    choices = entry.options.texts if entry.options else None
    gold = key.letter(entry.answer, entry.options) if entry.options else entry.answer
    normal_gold = check_gold(gold, kind, choices)
    return Problem(
        # Made ids come from the content, so they survive reordering and differ between files.
        id=entry.id or digest([entry.question, choices])[:16],
        question=entry.question,
        answer=gold if kind == "text" else normal_gold,  # Normal text has lost its case and articles.
        kind=kind,
        choices=choices,
        solution=entry.solution or None,
        fields=entry.row.rest() if entry.fields is None else entry.fields,
        aliases=entry.aliases,
    )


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
