"""Problems in, graded completions out. Collection, GRPO and evaluation all sample through this."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from manymodes.jsonl import to_jsonl
from manymodes.models.chat import ChatFormat
from manymodes.processes import gather, on_main, own_share, process_count
from manymodes.records import Problem, Prompt, RolloutGroup, Trajectory
from manymodes.rewards import Grader
from manymodes.run_folder import UNFINISHED
from manymodes.sampling.interface import Decoding, Request, Sampler, derive_seeds, ignore_progress
from manymodes.storage import write_text
from manymodes.strategies import Strategy
from manymodes.tracking import progress
from manymodes.trajectories import TRAJECTORIES_FILE, read_trajectories


@dataclass(frozen=True)
class Solver:
    sampler: Sampler
    chat: ChatFormat | None
    """None for an endpoint, which tokenises for itself."""
    strategy: Strategy
    grader: Grader
    seed: int

    def solve(
        self,
        problems: Sequence[Problem],
        decoding: Decoding,
        count: int,
        purpose: str | Sequence[str],
        advance: Callable[[int], object] = ignore_progress,
    ) -> list[RolloutGroup]:
        """`count` completions of each problem, on every process.

        Each `purpose` has its own randomness. There is one for all the problems, or one for each.
        """
        mine = own_share(problems)
        purposes = [purpose] * len(mine) if isinstance(purpose, str) else own_share(purpose)
        requests = [
            Request(self._prompt(problem), derive_seeds(count, self.seed, reason, problem.id))
            for problem, reason in zip(mine, purposes, strict=True)
        ]
        sampled = self.sampler.sample(requests, decoding, lambda ended: advance(ended * process_count()))
        groups = [
            RolloutGroup(
                problem, request.prompt, completions, [self.grader.grade(problem, c) for c in completions]
            )
            for problem, request, completions in zip(mine, requests, sampled, strict=True)
        ]
        return gather(groups)

    def solve_into(
        self,
        folder: Path,
        problems: Sequence[Problem],
        decoding: Decoding,
        count: int,
        purpose: str,
        label: str,
    ) -> list[Trajectory]:
        """Write the folder's trajectories file, saving chunk by chunk and resuming after the last chunk."""
        parts = folder / UNFINISHED
        trajectories = [row for part in sorted(parts.glob("part-*")) for row in read_trajectories(part)]
        chunk = max(1, self.sampler.chunk_size // count) * process_count()
        with progress(label, len(problems) * count, len(trajectories), "completion") as bar:
            for start in range(len(trajectories) // count, len(problems), chunk):
                groups = self.solve(problems[start : start + chunk], decoding, count, purpose, bar.update)
                fresh = [trajectory for group in groups for trajectory in group.trajectories]
                write_trajectories(parts / f"part-{start:09}.jsonl", fresh)
                trajectories += fresh
        write_trajectories(folder / TRAJECTORIES_FILE, trajectories)
        return trajectories

    def _prompt(self, problem: Problem) -> Prompt:
        messages = self.strategy.messages(problem)
        return self.chat.prompt(messages) if self.chat else Prompt(messages, ())


def write_trajectories(path: Path, trajectories: Sequence[Trajectory]) -> None:
    path.parent.mkdir(exist_ok=True)
    on_main(lambda: write_text(path, to_jsonl(map(asdict, trajectories))))
