"""From stored answers to figures, without a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import cast

from manymodes.config.schema import Recipe
from manymodes.evaluation.breakdown import breakdown
from manymodes.evaluation.votes import count_votes
from manymodes.records import Completion, Problem, Trajectory
from manymodes.rewards import Grader
from manymodes.stats import accuracy_evidence, compare, outcome_rates
from manymodes.store.answers import SAMPLES_FILE, TRAJECTORIES_FILE, read_trajectories, read_type_scores
from manymodes.store.summary import EvalResult, Summary, pair_name


def regraded_samples(folder: Path, problems: Sequence[Problem], recipe: Recipe) -> list[Trajectory]:
    """Every sample of an evaluation, by today's grader."""
    grader, by_id = Grader(recipe.reward), {p.id: p for p in problems}

    def regraded(each: Trajectory) -> Trajectory:
        grade = grader.grade(by_id[each.problem_id], Completion(each.text, each.finished, each.length))
        return replace(each, answer=grade.answer, correct=grade.correct, grader_error=grade.error)

    file = folder / SAMPLES_FILE if (folder / SAMPLES_FILE).exists() else folder / TRAJECTORIES_FILE
    return list(map(regraded, read_trajectories(file)))


def voted_answers(
    samples: Sequence[Trajectory], problems: Sequence[Problem], recipe: Recipe, run_folder: Path
) -> list[Trajectory]:
    """One for each problem. TypedThinker may weight each type's vote by its score."""
    is_weighted = recipe.chooses_types and recipe.typed.weighted_vote
    return count_votes(samples, problems, read_type_scores(run_folder / "types") if is_weighted else {})


def eval_result(answers: Sequence[Trajectory]) -> EvalResult:
    return cast(EvalResult, outcome_rates(answers) | accuracy_evidence(answers))


def side_by_side(
    answers: Mapping[str, Sequence[Trajectory]], problems: Sequence[Problem], columns: Sequence[str]
) -> Summary:
    """The entries of a summary that come from all its models' answers."""
    pairs = combinations(answers, 2)
    return {
        "comparisons": {pair_name(a, b): compare(answers[a], answers[b]) for a, b in pairs},
        "breakdowns": {model: breakdown(problems, own, columns) for model, own in answers.items()},
    }
