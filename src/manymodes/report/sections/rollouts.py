"""What did GRPO reward? As many of its stored groups as fit, for the page's browser."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from manymodes.report.packing import Parcel, clipped
from manymodes.report.parts import Browser, Part, Section, note
from manymodes.report.runs import ReportedRun
from manymodes.store.rollouts import RankedRollouts, StoredRollout

NOTE = (
    "A group is the rollouts of one problem, shown best first. GRPO moves towards those with a positive "
    "advantage. A run stores groups up to grpo.rollouts_mb, and beyond it drops tied ones first."
)


def rollout_parcels(runs: Sequence[ReportedRun]) -> dict[ReportedRun, Parcel]:
    """Of the runs that stored any."""
    return {run: Parcel(_groups(run.rollouts), run.rollouts.size) for run in runs if run.rollouts.places}


def rollouts_section(parcels: dict[ReportedRun, Parcel]) -> Section | None:
    if not parcels:
        return None
    stored = [(run, place) for run in parcels for place in run.rollouts.places]
    left_out = [(run, place) for run, own in parcels.items() for place in run.rollouts.places[own.kept :]]
    steps = Counter((run, place.step) for run, place in stored)
    tied = sum(place.tied for _, place in stored)
    sentences = [
        f"Of {len(stored):,} stored groups from {len(steps):,} steps, {len(stored) - tied:,} rewarded some "
        f"rollouts above others, and {tied:,} were tied."
    ]
    if left_out:
        shown_steps = steps - Counter((run, place.step) for run, place in left_out)
        sentences.append(
            f"To keep this file small, {len(left_out):,} groups were left out evenly over the steps, "
            f"{sum(place.tied for _, place in left_out):,} of them tied; {len(shown_steps):,} steps "
            "are shown. grpo/rollouts.jsonl in the run folder holds them all."
        )
    browsed = [{"name": run.name, "packed": parcel.packed} for run, parcel in parcels.items()]
    parts: list[Part] = [note(NOTE), Browser("rollout_browser.html", browsed)]
    return Section("rollouts", "What did GRPO reward?", sentences, parts)


def _groups(ranked: RankedRollouts) -> Iterator[dict[str, Any]]:
    stored = Counter(place.step for place in ranked.places)
    for place, group in ranked:
        yield {
            "place": place.offset,
            "step": place.step,
            "storedInStep": stored[place.step],
            "tied": place.tied,
            "id": group["problem_id"],
            "question": clipped(group["question"]),
            "gold": group["gold"],
            "rollouts": list(map(_rollout, sorted(group["rollouts"], key=lambda each: -each["reward"]))),
        }


def _rollout(rollout: StoredRollout) -> dict[str, Any]:
    return {
        "outcome": rollout["outcome"],
        "answer": rollout["answer"] and clipped(rollout["answer"]),
        "text": clipped(rollout["text"]),
        "reward": f"{rollout['reward']:g}",
        "advantage": f"{rollout['advantage']:+.3g}" if rollout["advantage"] else "0",
    }
