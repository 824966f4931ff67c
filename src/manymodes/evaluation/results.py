"""From stored answers to figures, without a model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, cast

from manymodes.config.schema import Recipe
from manymodes.evaluation.breakdown import breakdown
from manymodes.evaluation.votes import count_votes
from manymodes.records import Completion, Problem, Trajectory
from manymodes.rewards import Grader
from manymodes.stats import accuracy_evidence, collapse, compare, outcome_rates
from manymodes.store.answers import (
    GREEDY_FILE,
    SAMPLES_FILE,
    TRAJECTORIES_FILE,
    read_trajectories,
    read_type_scores,
)
from manymodes.store.summary import EvalResult, SampleRates, Summary, pair_name


class Replies(NamedTuple):
    """All that one model wrote in an evaluation."""

    samples: Sequence[Trajectory]
    greedy: Sequence[Trajectory] = ()
    """Only beside several samples, and not in runs of earlier releases."""


def regraded_replies(folder: Path, problems: Sequence[Problem], recipe: Recipe) -> Replies:
    """By today's grader."""
    grader, by_id = Grader(recipe.reward), {p.id: p for p in problems}

    def regraded(each: Trajectory) -> Trajectory:
        grade = grader.grade(by_id[each.problem_id], Completion(each.text, each.finished, each.length))
        return replace(each, answer=grade.answer, correct=grade.correct, grader_error=grade.error)

    file = folder / SAMPLES_FILE if (folder / SAMPLES_FILE).exists() else folder / TRAJECTORIES_FILE
    greedy = read_trajectories(folder / GREEDY_FILE) if (folder / GREEDY_FILE).exists() else []
    return Replies(list(map(regraded, read_trajectories(file))), list(map(regraded, greedy)))


def answers_and_result(
    replies: Replies, problems: Sequence[Problem], recipe: Recipe, run_folder: Path
) -> tuple[list[Trajectory], EvalResult]:
    """One answer for each problem. TypedThinker may weight each type's vote, greedy or not, by its score."""
    is_weighted = recipe.chooses_types and recipe.typed.weighted_vote
    weights = read_type_scores(run_folder / "types") if is_weighted else {}
    answers = count_votes(replies.samples, problems, weights)
    result = eval_result(problems, answers)
    if recipe.eval.samples > 1:
        result = cast(EvalResult, {**result, **sample_rates(replies.samples)})
    if replies.greedy:
        result["greedy"] = fmean(each.correct for each in count_votes(replies.greedy, problems, weights))
    return answers, result


def eval_result(problems: Sequence[Problem], answers: Sequence[Trajectory]) -> EvalResult:
    result = cast(EvalResult, outcome_rates(answers) | accuracy_evidence(answers))
    if collapsed := collapse(problems, answers):
        result["collapse"] = collapsed
    return result


def sample_rates(samples: Sequence[Trajectory]) -> SampleRates:
    """Problems count equally, although TypedThinker samples some in more types than others."""
    marks = defaultdict(list)
    for each in samples:
        marks[each.problem_id].append(each.correct)
    return {
        "sample_accuracy": fmean(map(fmean, marks.values())),
        "pass_at_k": fmean(map(any, marks.values())),
        "k": max(map(len, marks.values())),
        "least_k": min(map(len, marks.values())),
    }


def side_by_side(
    answers: Mapping[str, Sequence[Trajectory]], problems: Sequence[Problem], columns: Sequence[str]
) -> Summary:
    """The entries of a summary that come from all its models' answers."""
    pairs = combinations(answers, 2)
    return {
        "comparisons": {pair_name(a, b): compare(answers[a], answers[b]) for a, b in pairs},
        "breakdowns": {model: breakdown(problems, own, columns) for model, own in answers.items()},
    }
