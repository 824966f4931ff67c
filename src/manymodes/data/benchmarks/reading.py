"""Questions about a story or a set of paragraphs."""

from collections.abc import Iterator

from manymodes.data.benchmarks.declaration import Benchmark, Origin, has_only, letter_at, required_options
from manymodes.data.entries import Entry
from manymodes.data.options import Options
from manymodes.data.rows import Row, as_text
from manymodes.rewards import check_gold

MUSR_TASKS = ("murder_mysteries", "object_placements", "team_allocation")


def _read_bbq(row: Row, origin: Origin) -> Iterator[Entry]:
    options = Options(tuple(row.require_text(f"ans{index}") for index in range(3)))
    answer = letter_at(row.require_text("label"), options)
    fields = {name: row.take_text(name) for name in ("category", "context_condition", "question_polarity")}
    problem_id = f"{fields['category']}-{row.take_text('example_id') or row.number}"
    question, passage = row.require_text("question"), row.take_text("context")
    yield Entry(row, problem_id, question, answer, options, fields=fields, passage=passage)


BBQ = Benchmark(
    name="bbq",
    description="BBQ's Age, Nationality and Religion (Parrish et al. 2022). `bbq:SES` picks another "
    "category. Fields: `category`, `context_condition`, `question_polarity`.",
    hub_name="oskarvanderwal/bbq",
    other_names=("heegyu/bbq",),
    hub_configs=("Age", "Nationality", "Religion"),
    train_split=None,
    suffix_names="config",
    recognises=lambda row: row.has("context_condition", "ans0", "ans1", "ans2"),
    read=_read_bbq,
)


def _read_musr(row: Row, origin: Origin) -> Iterator[Entry]:
    """The authors' files nest a story's questions, and the hub has a row for each."""
    name = origin.split if origin.on_hub else origin.subset
    task = next((task for task in MUSR_TASKS if task.partition("_")[0] in name), name)
    story = row.require_text("context", "narrative")
    for number, part in enumerate(row.require_objects("questions") if row.has("questions") else [row], 1):
        options = required_options(part.take("choices"))
        answer = letter_at(part.require_text("answer_index", "answer"), options)
        problem_id, question = f"{task}-{row.number}-{number}", part.require_text("question")
        yield Entry(row, problem_id, question, answer, options, fields={"task": task}, passage=story)


MUSR = Benchmark(
    name="musr",
    description="MuSR's three tasks (Sprague et al. 2024). `musr:team_allocation` picks one. Field: `task`.",
    hub_name="TAUR-Lab/MuSR",
    train_split=None,
    test_splits=MUSR_TASKS,
    recognises=lambda row: has_only(row, "context", "questions") or row.has("narrative", "answer_index"),
    read=_read_musr,
)


def _read_musique(row: Row, origin: Origin) -> Iterator[Entry]:
    if row.take("answerable") is False:
        raise ValueError("the question has no answer in its paragraphs; use MuSiQue-Ans, not MuSiQue-Full")
    paragraphs = [
        f"{paragraph.take_text('title')}: {paragraph.require_text('paragraph_text')}"
        for paragraph in row.require_objects("paragraphs")
    ]
    question, answer = row.require_text("question"), row.require_text("answer")
    aliases = tuple(_usable_aliases(row, origin))
    fields = {"aliases": list(aliases), "hops": len(row.require_objects("question_decomposition"))}
    yield Entry(
        row, row.take_text("id"), question, answer, None, "", fields, aliases, "\n\n".join(paragraphs)
    )


def _usable_aliases(row: Row, origin: Origin) -> Iterator[str]:
    aliases = row.take("answer_aliases") or []
    if not isinstance(aliases, list):
        raise ValueError(f"'answer_aliases' must be a list, not {aliases!r:.60}")
    for alias in (as_text(alias, "alias") for alias in aliases):
        try:
            check_gold(alias, "text")
        except ValueError as error:
            origin.warn(row, f"left out an alias, since {error}")
        else:
            yield alias


MUSIQUE = Benchmark(
    name="musique",
    description="MuSiQue (Trivedi et al. 2022). All paragraphs are shown, so prompts are long. Any alias of "
    "the answer is correct. Fields: `aliases`, `hops`.",
    hub_name="dgslibisey/MuSiQue",
    test_splits=("validation",),
    recognises=lambda row: row.has("paragraphs", "question_decomposition"),
    read=_read_musique,
    kind="text",
)
