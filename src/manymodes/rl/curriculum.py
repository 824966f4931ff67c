"""Which problems GRPO samples next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from random import Random

from manymodes.records import Problem, RolloutGroup

LONGEST_REST = 7


@dataclass
class Curriculum:
    """Reshuffled passes over the problems, in which those that tie may sit out."""

    position: int = 0
    last_rests: dict[str, int] = field(default_factory=dict)
    """For each problem whose latest group tied, the passes that it was given off."""
    resting: dict[str, int] = field(default_factory=dict)
    """How many of those are left."""

    def stream(self, problems: Sequence[Problem], seed: int) -> Iterator[Problem]:
        first_pass, start = divmod(self.position, len(problems))
        for number in count(first_pass):
            for problem in Random(f"{seed} {number}").sample(problems, len(problems))[start:]:
                self.position += 1
                if self.resting.get(problem.id):
                    self.resting[problem.id] -= 1
                else:
                    yield problem
            start = 0

    def rest_tied(self, groups: Sequence[RolloutGroup]) -> None:
        """Ties in a row earn a problem 1, 3 and then 7 passes off. One untied group clears its record."""
        for group in groups:
            earlier = self.last_rests.pop(group.problem.id, 0)
            self.resting.pop(group.problem.id, None)
            if group.tied:
                rest = min(2 * earlier + 1, LONGEST_REST)
                self.last_rests[group.problem.id] = self.resting[group.problem.id] = rest
