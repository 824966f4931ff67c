"""The sampler for machines without vLLM. It shares the trainer's frozen weights and never alters them."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

import torch
from torch import Tensor

from manymodes.config.schema import SamplerConfig
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.records import Completion
from manymodes.sampling.cuda_graphs import Eager, graphs_for
from manymodes.sampling.decoders import Decoder, PaddedDecoder, SharingDecoder
from manymodes.sampling.interface import Decoding, Request, ignore_progress
from manymodes.sampling.next_token import sample_tokens

PREFILL_TOKENS = 4096


@dataclass
class Rollout:
    random: Random
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


Row = list[Rollout]
"""Rollouts of one prompt that agree so far. They are computed once, until they part."""
Waiting = deque[tuple[tuple[int, ...], Row]]


class BuiltinSampler:
    def __init__(self, source: ModelSource, config: SamplerConfig) -> None:
        self._source, self._batch_size = source, config.rollouts_at_once
        self.chunk_size = 4 * self._batch_size
        self._adapter, self._graphs = Adapter(), graphs_for(source.device)

    def use(self, adapter: Adapter) -> None:
        self._adapter = adapter

    def sample(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        advance: Callable[[int], object] = ignore_progress,
    ) -> list[list[Completion]]:
        groups = [(r.prompt.token_ids, [Rollout(Random(seed)) for seed in r.seeds]) for r in requests]
        sizes = [len(row) for _, row in groups]
        room = max([self._batch_size, *sizes])
        # Longest first: rows of like length decode together, and the cache seldom grows.
        waiting = deque(sorted(groups, key=lambda group: -len(group[0])))
        if waiting and self._source.runs_flat:
            most = min(room, sum(sizes)), len(waiting[0][0]) + decoding.max_tokens
            # Other layers may wait for the device, as a mixture of experts does, which no graph can record.
            graphs = self._graphs if self._source.fast_llama else Eager()
            decoder = SharingDecoder(self._source.flat(self._adapter), graphs, *most)
            self._decode(decoder, waiting, room, decoding, advance)
        elif waiting:
            model = self._source.instance(self._adapter)
            while waiting:
                self._decode(PaddedDecoder(model), _take(waiting, room), room, decoding, advance)
        chat = self._source.chat
        return [[chat.completion(each.token_ids, each.logprobs) for each in row] for _, row in groups]

    def close(self) -> None:
        self._adapter, self._graphs = Adapter(), graphs_for(self._source.device)

    def goes_on(self, rollout: Rollout, decoding: Decoding) -> bool:
        stopped = rollout.token_ids[-1] in self._source.chat.stop_ids
        return not stopped and len(rollout.token_ids) < decoding.max_tokens

    @torch.inference_mode()
    def _decode(
        self,
        decoder: Decoder,
        waiting: Waiting,
        room: int,
        decoding: Decoding,
        advance: Callable[[int], object],
    ) -> None:
        free = room
        rows: list[Row] = []
        logits: list[Tensor] = []
        while rows or waiting:
            # Prefill is efficient in bulk, so newcomers wait until a quarter of the room is free.
            if 4 * free >= room:
                while newcomers := _take(waiting, free):
                    logits.append(decoder.admit([prompt for prompt, _ in newcomers]))
                    rows += [row for _, row in newcomers]
                    free = room - sum(map(len, rows))

            branches = self._extend(rows, torch.cat(logits) if len(logits) > 1 else logits[0], decoding)
            order = _in_place_where_possible(list(branches))
            rows = [branches[branch] for branch in order]
            ended = room - free - sum(map(len, rows))
            free += ended
            advance(ended)
            decoder.keep([row for row, _ in order])
            logits = [decoder.step([token for _, token in order])] if order else []

    def _extend(self, rows: list[Row], logits: Tensor, decoding: Decoding) -> dict[tuple[int, int], Row]:
        """Give each rollout a token. Returns those that go on, by their row and that token."""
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
            if self.goes_on(rollout, decoding):
                branches[owner, token].append(rollout)
        return branches


def _take(waiting: Waiting, free: int) -> Waiting:
    taken: Waiting = deque()
    tokens = 0
    while waiting and len(waiting[0][1]) <= free and tokens < PREFILL_TOKENS:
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
