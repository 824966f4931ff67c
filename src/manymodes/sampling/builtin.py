"""The sampler for machines without vLLM. It shares the trainer's frozen weights and never alters them."""

from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from random import Random
from typing import Any

import torch
from torch import Tensor

from manymodes.config.schema import SamplerConfig
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.records import Completion
from manymodes.sampling.cuda_graphs import Eager, graphs_for
from manymodes.sampling.decoders import Decoder, PaddedDecoder, SharingDecoder
from manymodes.sampling.interface import Decoding, LocalSampler, Request
from manymodes.sampling.next_token import sample_tokens


@dataclass
class Rollout:
    random: Random
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    completion: Future[Completion] = field(default_factory=Future)


Row = list[Rollout]
"""Rollouts of one prompt that agree so far. They are computed once, until they part."""
Waiting = deque[tuple[tuple[int, ...], Row]]


class BuiltinSampler(LocalSampler):
    def __init__(self, source: ModelSource, config: SamplerConfig) -> None:
        self.source, self.batch_size = source, config.rollouts_at_once
        self.chunk_size = 4 * self.batch_size
        self.adapter, self._graphs = Adapter(), graphs_for(source.device)

    def use(self, adapter: Adapter) -> None:
        self.adapter = adapter

    def start(self, decoding: Decoding) -> "BuiltinFlight":
        return BuiltinFlight(self, decoding)

    def close(self) -> None:
        self.adapter, self._graphs = Adapter(), graphs_for(self.source.device)

    def model(self) -> Any:
        return (self.source.flat if self.source.runs_flat else self.source.instance)(self.adapter)

    def decoder(self, most_rows: int, most_tokens: int) -> Decoder:
        if not self.source.runs_flat:
            return PaddedDecoder(self.model())
        # Other layers may wait for the device, as a mixture of experts does, which no graph can record.
        graphs = self._graphs if self.source.fast_llama else Eager()
        return SharingDecoder(self.model(), graphs, most_rows, most_tokens)

    def goes_on(self, rollout: Rollout, decoding: Decoding) -> bool:
        stopped = rollout.token_ids[-1] in self.source.chat.stop_ids
        return not stopped and len(rollout.token_ids) < decoding.max_tokens


class BuiltinFlight:
    def __init__(self, sampler: BuiltinSampler, decoding: Decoding) -> None:
        self._sampler, self._decoding, self._room = sampler, decoding, sampler.batch_size
        self._waiting: Waiting = deque()
        self._rows: list[Row] = []
        self._decoder: Decoder | None = None
        self._adapter = sampler.adapter

    def add(self, requests: Sequence[Request]) -> list[list[Future[Completion]]]:
        groups = [(r.prompt.token_ids, [Rollout(Random(seed)) for seed in r.seeds]) for r in requests]
        self._room = max([self._room, *(len(row) for _, row in groups)])
        # Longest first: rows of like length decode together, and the cache seldom grows.
        self._waiting += sorted((group for group in groups if group[1]), key=lambda group: -len(group[0]))
        return [[each.completion for each in row] for _, row in groups]

    def tick(self) -> int:
        # The decoder may load the weights, which training could not use if they came from inference mode.
        return self._decode(self._current_decoder()) if self._rows or self._waiting else 0

    def close(self) -> None:
        self._rows, self._waiting, self._decoder = [], deque(), None

    @torch.inference_mode()
    def _decode(self, decoder: Decoder) -> int:
        logits = [decoder.step([row[0].token_ids[-1] for row in self._rows])] if self._rows else []
        free = self._room - sum(map(len, self._rows))
        # Prefill is efficient in bulk, so newcomers wait until a quarter of the room is free.
        is_roomy = 4 * free >= self._room
        while is_roomy and (newcomers := _take(self._waiting, free, decoder.prefill_tokens)):
            logits.append(decoder.admit([prompt for prompt, _ in newcomers]))
            self._rows += [row for _, row in newcomers]
            free -= sum(len(row) for _, row in newcomers)

        branches = self._extend(torch.cat(logits) if len(logits) > 1 else logits[0])
        order = _in_place_where_possible(list(branches))
        decoder.keep([row for row, _ in order])
        self._rows = [branches[branch] for branch in order]
        if not (self._rows or self._waiting):
            self.close()  # A training pass can use the cache's memory.
        return self._room - free - sum(map(len, self._rows))

    def _current_decoder(self) -> Decoder:
        sampler = self._sampler
        if not self._decoder:
            rollouts = sum(len(row) for _, row in self._waiting)
            longest = max(len(prompt) for prompt, _ in self._waiting)
            self._decoder = sampler.decoder(min(self._room, rollouts), longest + self._decoding.max_tokens)
        elif self._adapter is not sampler.adapter:
            self._decoder.use(sampler.model())
        self._adapter = sampler.adapter
        return self._decoder

    def _extend(self, logits: Tensor) -> dict[tuple[int, int], Row]:
        """Give each rollout a token. Returns those that go on, by their row and that token."""
        rows, decoding, chat = self._rows, self._decoding, self._sampler.source.chat
        owners = [index for index, row in enumerate(rows) for _ in row]
        rollouts = [rollout for row in rows for rollout in row]
        tokens, logprobs = sample_tokens(
            logits, owners, [each.random.random() for each in rollouts], decoding
        )
        branches = defaultdict(list)
        for owner, rollout, token, logprob in zip(
            owners, rollouts, tokens.tolist(), logprobs.tolist(), strict=True
        ):
            rollout.token_ids.append(token)
            rollout.logprobs.append(logprob)
            if self._sampler.goes_on(rollout, decoding):
                branches[owner, token].append(rollout)
            else:
                rollout.completion.set_result(chat.completion(rollout.token_ids, rollout.logprobs))
        return branches


def _take(waiting: Waiting, free: int, most_tokens: int) -> Waiting:
    taken: Waiting = deque()
    tokens = 0
    while waiting and len(waiting[0][1]) <= free and tokens < most_tokens:
        prompt, row = group = waiting.popleft()
        taken.append(group)
        free -= len(row)
        tokens += len(prompt)
    return taken


def _in_place_where_possible(branches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """One branch of each row takes the row's place, if that still exists, so its cache need not move."""
    staying = {row: (row, token) for row, token in branches if row < len(branches)}
    moving = (branch for branch in branches if staying.get(branch[0]) != branch)
    return [staying.get(place) or next(moving) for place in range(len(branches))]
