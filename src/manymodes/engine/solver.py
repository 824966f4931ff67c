"""Tasks in, graded completions out. Collection, GRPO and evaluation all sample through this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from manymodes.models.chat import ChatFormat
from manymodes.records import Completion, Messages, Prompt, RolloutGroup, Trajectory
from manymodes.rewards import Grader
from manymodes.runtime.distributed import gather, on_main, own_share, process_count, progress
from manymodes.sampling.interface import Decoding, Request, Sampler, derive_seeds, ignore_progress
from manymodes.store.answers import write_rows
from manymodes.store.jsonl import read_jsonl
from manymodes.store.stage_folder import UNFINISHED
from manymodes.strategies import Task

Advance = Callable[[int], object]
Rows = list[dict[str, Any]]

PART = "part"


@dataclass(frozen=True)
class Solver:
    sampler: Sampler
    chat: ChatFormat | None
    """None for an endpoint, which tokenises for itself."""
    grader: Grader
    seed: int

    def solve(
        self,
        tasks: Sequence[Task],
        decoding: Decoding,
        count: int,
        purpose: str,
        advance: Advance = ignore_progress,
    ) -> list[RolloutGroup]:
        """`count` completions of each task, on every process."""
        mine = own_share(tasks)
        requests = [self.request(task, count, purpose) for task in mine]
        sampled = self.sampler.sample(requests, decoding, _for_all(advance))
        return gather(list(map(self.graded, mine, requests, sampled)))

    def request(self, task: Task, count: int, purpose: str) -> Request:
        """Each `purpose` has its own randomness."""
        prompt = prompt_for(self.chat, task.messages)
        reason = f"{purpose} {task.label}" if task.label else purpose
        seeds = derive_seeds(count, self.seed, reason, task.problem.id)
        return Request(replace(prompt, token_ids=prompt.token_ids + task.opening), seeds)

    def graded(self, task: Task, request: Request, sampled: Sequence[Completion]) -> RolloutGroup:
        """The task's opening passes from the prompt to the completions."""
        given = request.prompt.token_ids
        prompt = replace(request.prompt, token_ids=given[: len(given) - len(task.opening)])
        completions = [self._after(task.opening, each) for each in sampled]
        grades = [self.grader.grade(task.problem, each) for each in completions]
        return RolloutGroup(task.problem, prompt, completions, grades, strategy=task.label)

    def solve_all(
        self,
        folder: Path,
        tasks: Sequence[Task],
        decoding: Decoding,
        count: int,
        purpose: str,
        with_tokens: bool = False,
        chunk_name: str = PART,
    ) -> list[Trajectory]:
        """The same for many tasks, resuming from the chunks that are saved in the stage's folder.

        Each pass within one folder needs its own `chunk_name`.
        """

        def work(chunk: Sequence[Task], advance: Advance) -> Rows:
            return _rows(self.solve(chunk, decoding, count, purpose, advance), with_tokens)

        label = " ".join(dict.fromkeys([purpose, folder.name]))
        return [Trajectory(**row) for row in self._in_chunks(folder, chunk_name, label, tasks, count, work)]

    def ask_all(
        self, folder: Path, chats: Sequence[Messages], max_tokens: int, label: str
    ) -> list[Completion]:
        """A greedy, ungraded reply to each chat, resuming likewise."""

        def work(chunk: Sequence[Messages], advance: Advance) -> Rows:
            replies = greedy_replies(self.sampler, self.chat, own_share(chunk), max_tokens, _for_all(advance))
            return gather([{"text": r.text, "finished": r.finished, "length": r.length} for r in replies])

        return [Completion(**row) for row in self._in_chunks(folder, "reply", label, chats, 1, work)]

    def _after(self, opening: tuple[int, ...], rest: Completion) -> Completion:
        if not (opening and self.chat):
            return rest
        return replace(self.chat.completion(opening + rest.token_ids, rest.logprobs), opening=opening)

    def _in_chunks[T](
        self,
        folder: Path,
        name: str,
        label: str,
        items: Sequence[T],
        count: int,
        work: Callable[[Sequence[T], Advance], Rows],
    ) -> Rows:
        parts = sorted((folder / UNFINISHED).glob(f"{name}-*"))
        rows = [row for part in parts for _, row in read_jsonl(part)]
        chunk = max(1, self.sampler.chunk_size // count) * process_count()
        with progress(label, len(items) * count, len(rows), "completion") as bar:
            for start in range(len(rows) // count, len(items), chunk):
                fresh = work(items[start : start + chunk], bar.update)
                on_main(partial(write_rows, _chunk_file(folder, name, start), fresh))
                rows += fresh
        return rows


def save_head_start(folder: Path, groups: Sequence[RolloutGroup]) -> None:
    """These are of the first tasks, so that `solve_all` in this folder goes on after them."""
    write_rows(_chunk_file(folder, PART, 0), _rows(groups, with_tokens=True))


def _chunk_file(folder: Path, name: str, start: int) -> Path:
    return folder / UNFINISHED / f"{name}-{start:09}.jsonl"


def _rows(groups: Sequence[RolloutGroup], with_tokens: bool) -> Rows:
    return [
        trajectory.row | ({"token_ids": completion.token_ids} if with_tokens else {})
        for group in groups
        for trajectory, completion in zip(group.trajectories, group.completions, strict=True)
    ]


def _for_all(advance: Advance) -> Advance:
    """One process's progress stands for that of all."""
    return lambda ended: advance(ended * process_count())


def greedy_replies(
    sampler: Sampler, chat: ChatFormat | None, chats: Sequence[Messages], max_tokens: int, advance: Advance
) -> list[Completion]:
    requests = [Request(prompt_for(chat, messages), (0,)) for messages in chats]
    return [reply for [reply] in sampler.sample(requests, Decoding(max_tokens, temperature=0), advance)]


def prompt_for(chat: ChatFormat | None, messages: Messages) -> Prompt:
    return chat.prompt(messages) if chat else Prompt(messages, ())
