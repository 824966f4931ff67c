"""One answer from several."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum

from manymodes.records import Kind, Problem, Scores, Trajectory, reasoning_of
from manymodes.rewards.math_process import MathCheckError
from manymodes.rewards.maths import equivalent


def count_votes(
    samples: Sequence[Trajectory], problems: Sequence[Problem], weights: Mapping[str, Scores]
) -> list[Trajectory]:
    """An answer for each problem. `weights` are by problem and type of reasoning; a missing one is 1."""
    ballots = defaultdict(list)
    for each in samples:
        weight = weights.get(each.problem_id, {}).get(reasoning_of(each.strategy or ""))
        ballots[each.problem_id].append((each, weight or 1.0))
    return [vote(ballots[problem.id], problem.kind) for problem in problems]


def vote(ballots: Sequence[tuple[Trajectory, float]], kind: Kind) -> Trajectory:
    """A trajectory with the answer of most weight, and with the tokens of them all as its length.

    Equivalent answers vote together, ties go alphabetically, and a trajectory without an answer has no vote.
    """
    camps: dict[str, list[tuple[Trajectory, float]]] = {}
    for trajectory, weight in sorted(ballots, key=lambda ballot: (ballot[0].answer or "", -ballot[1])):
        if (answer := trajectory.answer) is not None:
            camp = next((known for known in camps if _same(known, answer, kind)), answer)
            camps.setdefault(camp, []).append((trajectory, weight))
    # Rounded, so that 0.1 and 0.2 tie with 0.3.
    winners = max(
        camps.values(), key=lambda camp: round(fsum(weight for _, weight in camp), 9), default=ballots
    )
    return replace(winners[0][0], length=sum(trajectory.length for trajectory, _ in ballots))


def _same(first: str, second: str, kind: Kind) -> bool:
    """The grader has put every other kind of answer in normal form."""
    try:
        return first == second or (kind == "math" and equivalent(first, second))
    except MathCheckError:
        return False
