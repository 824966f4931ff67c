"""GRPO's rollouts as they were rewarded: a line for each group, within a size limit."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from manymodes.records import RolloutGroup
from manymodes.store.jsonl import to_jsonl

ROLLOUTS_FILE = "rollouts.jsonl"
GOLDEN_RATIO = (1 + 5**0.5) / 2


class StoredRollout(TypedDict):
    text: str
    outcome: str
    answer: str | None
    reward: float
    advantage: float


class StoredGroup(TypedDict):
    step: int
    problem_id: str
    question: str
    gold: str
    rollouts: list[StoredRollout]


def stored_group(step: int, group: RolloutGroup, question: str, advantages: Sequence[float]) -> StoredGroup:
    rollouts = [
        StoredRollout(text=t.text, outcome=t.outcome, answer=t.answer, reward=reward, advantage=advantage)
        for t, reward, advantage in zip(group.trajectories, group.rewards, advantages, strict=True)
    ]
    return StoredGroup(
        step=step,
        problem_id=group.problem.id,
        question=question,
        gold=group.problem.answer,
        rollouts=rollouts,
    )


def is_tied(group: StoredGroup) -> bool:
    return len({each["reward"] for each in group["rollouts"]}) == 1


class GroupPlace(NamedTuple):
    step: int
    tied: bool
    offset: int
    """In the file, so it also gives the stored order."""


class RankedRollouts:
    """The stored groups, in an order that makes any number of the first ones an even sample of the run.

    Every step's first group leads, then the other untied groups follow, then the tied. No text is held.
    """

    def __init__(self, grpo_folder: Path) -> None:
        self._file, self.size = grpo_folder / ROLLOUTS_FILE, 0
        steps = defaultdict(list)
        for group, size in _lines(self._file):
            steps[group["step"]].append(GroupPlace(group["step"], is_tied(group), self.size))
            self.size += size
        # Multiples of the golden ratio, modulo 1, are spread evenly at any length.
        ranks = {
            place: (turn > 0 and place.tied, turn, number * GOLDEN_RATIO % 1)
            for number, places in enumerate(steps.values())
            for turn, place in enumerate(sorted(places))
        }
        self.places = sorted(ranks, key=ranks.__getitem__)

    def __iter__(self) -> Iterator[tuple[GroupPlace, StoredGroup]]:
        if self.places:
            with self._file.open("rb") as file:
                for place in self.places:
                    file.seek(place.offset)
                    yield place, json.loads(file.readline())


class RolloutLog:
    def __init__(self, grpo_folder: Path, step: int, bytes_a_step: float) -> None:
        """What follows `step` is dropped, since those steps are about to be taken again."""
        self._file, self._bytes_a_step = grpo_folder / ROLLOUTS_FILE, bytes_a_step
        self._size = sum(size for group, size in _lines(self._file) if group["step"] <= step)
        with self._file.open("ab") as file:
            file.truncate(self._size)

    def add(self, groups: Sequence[StoredGroup]) -> None:
        """The allowance grows with each step, so the limit thins a run evenly. Tied groups give way first."""
        with self._file.open("ab") as file:
            for group in sorted(groups, key=is_tied):
                line = to_jsonl([group]).encode()
                if self._size + len(line) <= group["step"] * self._bytes_a_step:
                    self._size += file.write(line)


def _lines(file: Path) -> Iterator[tuple[StoredGroup, int]]:
    """With their sizes. A kill may have left the last one unfinished."""
    if file.exists():
        with file.open("rb") as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    yield cast(StoredGroup, json.loads(line)), len(line)
