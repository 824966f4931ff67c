"""Tasks that join a sampler's flight one by one, and land as graded groups on every process."""

from concurrent.futures import Future
from itertools import count
from typing import NamedTuple, cast

from manymodes.engine.solver import Solver
from manymodes.records import Completion, RolloutGroup
from manymodes.runtime.distributed import gather, is_own_turn
from manymodes.sampling.interface import Decoding, LocalSampler, Request
from manymodes.strategies import Task

TOKENS_BETWEEN_LANDINGS = 8
"""Processes compare notes this often. A lone one keeps the same beat, so that groups land alike."""


class Sampling(NamedTuple):
    task: Task
    request: Request
    completions: list[Future[Completion]]


class TasksInFlight:
    """Every process makes the same calls, and they take turns at sampling the tasks."""

    def __init__(self, solver: Solver, decoding: Decoding) -> None:
        self._solver, self._flight = solver, cast(LocalSampler, solver.sampler).start(decoding)
        self._numbers = count()
        self._groups: dict[int, Future[RolloutGroup]] = {}
        self._own: dict[int, Sampling] = {}

    def add(self, task: Task, completions: int, purpose: str) -> Future[RolloutGroup]:
        if is_own_turn(number := next(self._numbers)):
            request = self._solver.request(task, completions, purpose)
            self._own[number] = Sampling(task, request, *self._flight.add([request]))
        return self._groups.setdefault(number, Future())

    def advance(self) -> None:
        for _ in range(TOKENS_BETWEEN_LANDINGS):
            self._flight.tick()
        ended = [n for n, own in self._own.items() if all(each.done() for each in own.completions)]
        for number, group in gather([(number, self._graded(number)) for number in ended]):
            self._groups.pop(number).set_result(group)

    def close(self) -> None:
        self._flight.close()

    def _graded(self, number: int) -> RolloutGroup:
        task, request, completions = self._own.pop(number)
        return self._solver.graded(task, request, [each.result() for each in completions])
