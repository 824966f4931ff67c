"""Trajectories that the user already has: a file of them, or the data's own worked solutions."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from manymodes.collect.giveaways import without_giveaway
from manymodes.engine.context import Context
from manymodes.errors import InputError
from manymodes.records import UNTYPED, Completion, Problem, Trajectory, known_type
from manymodes.store.jsonl import read_jsonl
from manymodes.strategies import Strategy, by_name

SOLUTIONS = "solutions"

Written = tuple[Problem, str, bool, str | None]
"""A problem, a text, whether that is finished, and the strategy that it claims."""

log = logging.getLogger(__name__)


def load_ready_made(
    name: str, context: Context, strategies: Sequence[Strategy]
) -> tuple[list[Trajectory], int]:
    """Where a run collects with several `strategies`, each trajectory is filed under one.

    Also gives how many opened by stating the answer.
    """
    problems, chat, grader = context.collected, context.source.chat, context.grader
    names = {name: each.name for name, each in by_name(strategies).items()}
    texts = _solutions(problems) if name == SOLUTIONS else _rows(Path(name), problems, names)
    trajectories, giveaways, treatment = [], 0, context.recipe.collect.giveaways
    for problem, text, finished, claimed in texts:
        if (rest := without_giveaway(text, problem)) != text and rest:
            giveaways += 1
            is_only_the_answer = not without_giveaway(rest, problem)
            if treatment == "drop" or (treatment == "trim" and is_only_the_answer):
                continue
            text = _with_answer_line(rest, problem) if treatment == "trim" and finished else text
        completion = Completion(text, finished, len(chat.completion_ids(text, finished)))
        strategy = names.get(claimed or UNTYPED, UNTYPED) if names else None
        trajectories.append(Trajectory.of(problem, completion, grader.grade(problem, completion), strategy))
    if not trajectories:
        raise InputError(f"collect.trajectories: {name} has nothing for any of the training problems")
    return trajectories, giveaways


def _solutions(problems: Sequence[Problem]) -> Iterator[Written]:
    if not any(problem.solution for problem in problems):
        others = ", ".join(dict.fromkeys(repr(name) for problem in problems for name in problem.fields))
        raise InputError(
            "collect.trajectories=solutions, but the training data has no `solution` column, or an empty "
            f"one; its unused columns are: {others or 'none':.200}. Name the column with "
            "data.columns.solution=NAME, or set collect.trajectories=null to sample solutions"
        )
    for problem in problems:
        if text := (problem.solution or "").strip():
            yield problem, _with_answer_line(text, problem), True, known_type(problem)


def _with_answer_line(text: str, problem: Problem) -> str:
    return (
        text if text.splitlines()[-1].lower().startswith("answer:") else f"{text}\nAnswer: {problem.answer}"
    )


def _rows(path: Path, problems: Sequence[Problem], strategies: Collection[str]) -> Iterator[Written]:
    # Training ids that clash with test ids were given a prefix that the user's file need not have.
    by_id = {id_: problem for problem in problems for id_ in (problem.id.removeprefix("train/"), problem.id)}
    by_question = defaultdict(list)
    for problem in problems:
        by_question[problem.question.strip()].append(problem)

    left_out = 0
    for number, row in read_jsonl(path):
        place = f"{path}, row {number}"
        text, id_ = row.get("text", row.get("completion")), row.get("problem_id", row.get("id"))
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"{place}: the trajectory must be given as `text` or `completion`")
        claimed = str(row.get("strategy") or "").strip().lower()
        if strategies and claimed and claimed not in strategies:
            raise InputError(f"{place}: `strategy` must be one of {', '.join(strategies)}")
        if str(id_) in by_id:
            matches = [by_id[str(id_)]]
        elif id_ is None and "question" not in row:
            raise InputError(f"{place}: name the problem by `problem_id`, `id` or `question`")
        else:
            matches = by_question.get(str(row.get("question", "")).strip(), [])
        if len(matches) > 1:
            raise InputError(f"{place}: {len(matches)} problems have this question; name one by `id`")
        if matches:
            yield matches[0], text, row.get("finished") is not False, claimed
        else:
            left_out += 1
    if left_out:
        log.warning("%s: %d rows are for problems outside the training set, and are left out", path, left_out)
