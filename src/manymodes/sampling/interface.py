"""What every sampler takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from manymodes.models.adapter import Adapter
from manymodes.records import Completion, Prompt
from manymodes.runtime.files import digest


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    seeds: tuple[int, ...]
    """One completion is drawn for each seed."""


@dataclass(frozen=True)
class Decoding:
    """The whole of the distribution to sample. A checkpoint's own generation defaults never apply."""

    max_tokens: int
    temperature: float
    """0 takes the likeliest token."""
    top_p: float = 1.0


class Sampler(Protocol):
    chunk_size: int
    """How many completions to ask for in one call to keep the sampler busy. Work is saved between calls."""

    def use(self, adapter: Adapter) -> None:
        """Sample from the base model plus this adapter from now on."""

    def sample(
        self, requests: Sequence[Request], decoding: Decoding, advance: Callable[[int], object] = ...
    ) -> list[list[Completion]]:
        """Completions in the order of requests and seeds. `advance` is told how many more have ended.

        Log-probabilities are those of the distribution sampled, after temperature and top-p.
        """

    def close(self) -> None:
        """Give back the memory and connections held."""


def ignore_progress(_count: int) -> None:
    """The default for `advance`."""


class Flight(Protocol):
    """Completions that are being sampled. More may join them, and the sampler's adapter may change."""

    def add(self, requests: Sequence[Request]) -> list[list[Future[Completion]]]:
        """In the order of requests and seeds."""

    def tick(self) -> int:
        """Sample the next token of each. Returns how many have ended."""

    def close(self) -> None:
        """Give up those that have not ended."""


class LocalSampler(ABC):
    """A `Sampler` on this machine, which can be stepped a token at a time."""

    @abstractmethod
    def start(self, decoding: Decoding) -> Flight:
        """One at a time. After `use`, its completions go on from the keys and values that they have."""

    def sample(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        advance: Callable[[int], object] = ignore_progress,
    ) -> list[list[Completion]]:
        with closing(self.start(decoding)) as flight:
            groups = flight.add(requests)
            left = sum(map(len, groups))
            while left:
                left -= (ended := flight.tick())
                advance(ended)
        return [[each.result() for each in group] for group in groups]


def derive_seeds(count: int, *context: int | str) -> tuple[int, ...]:
    """Seeds that depend on what is sampled and why, but not on batching or on the process."""
    return tuple(int(digest([*context, index])[:8], 16) >> 1 for index in range(count))
