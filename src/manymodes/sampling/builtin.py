"""The sampler for machines without vLLM. It shares the trainer's frozen weights and never alters them."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import torch
from torch import Tensor

from manymodes.config.schema import SamplerConfig
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.models.tree import can_share_prefixes
from manymodes.records import Completion
from manymodes.sampling.cpu_weights import can_pack, pack
from manymodes.sampling.decoders import Decoder, PlainDecoder, SharingDecoder
from manymodes.sampling.interface import Decoding, Request, ignore_progress

PREFILL_TOKENS = 4096


@dataclass
class Row:
    random: Random
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


Group = tuple[tuple[int, ...], list[Row]]


class BuiltinSampler:
    def __init__(self, source: ModelSource, config: SamplerConfig) -> None:
        self.chunk_size = 8 * config.batch_size
        self._batch_size = config.batch_size
        self._chat = source.chat
        self._model = source.instance()
        self._sharing = can_share_prefixes(source.config)
        self._hooks: list[Any] = []
        self._packs = can_pack(source.device, source.dtype)
        self.use(Adapter())

    def use(self, adapter: Adapter) -> None:
        for hook in self._hooks:
            hook.remove()
        unmerged = pack(self._model, adapter) if self._packs else adapter
        self._hooks = unmerged.attach(self._model)

    def sample(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        advance: Callable[[int], object] = ignore_progress,
    ) -> list[list[Completion]]:
        groups = [(r.prompt.token_ids, [Row(Random(seed)) for seed in r.seeds]) for r in requests]
        if self._sharing and groups:
            sizes = [len(rows) for _, rows in groups]
            slots = max(min(self._batch_size, sum(sizes)), *sizes)
            # Longest first: rows of like length decode together, and the cache is sized once.
            by_length = sorted(groups, key=lambda group: -len(group[0]))
            self._decode(SharingDecoder(self._model, slots), slots, deque(by_length), decoding, advance)
        else:
            for group in groups:
                self._decode(PlainDecoder(self._model), len(group[1]), deque([group]), decoding, advance)
        return [[self._chat.completion(row.token_ids, row.logprobs) for row in rows] for _, rows in groups]

    def close(self) -> None:
        del self._model

    @torch.inference_mode()
    def _decode(
        self,
        decoder: Decoder,
        slots: int,
        waiting: deque[Group],
        decoding: Decoding,
        advance: Callable[[int], object],
    ) -> None:
        rows: list[Row] = []
        logits: list[Tensor] = []
        while rows or waiting:
            # Prefill is efficient in bulk, so newcomers wait until a quarter of the slots are free.
            if 4 * (slots - len(rows)) >= slots:
                while newcomers := _take(waiting, slots - len(rows)):
                    logits.append(decoder.admit([prompt for prompt, group in newcomers for _ in group]))
                    rows += [row for _, group in newcomers for row in group]

            tokens, logprobs = draw(torch.cat(logits), [row.random.random() for row in rows], decoding)
            going_on = []
            for row, token, logprob in zip(rows, tokens.tolist(), logprobs.tolist(), strict=True):
                row.token_ids.append(token)
                row.logprobs.append(logprob)
                going_on.append(token not in self._chat.stop_ids and len(row.token_ids) < decoding.max_tokens)
            kept = _fill_gaps(going_on)
            advance(len(rows) - len(kept))
            rows = [rows[index] for index in kept]
            decoder.keep(kept)
            logits = [decoder.step(tokens[kept])] if kept else []


def draw(logits: Tensor, uniforms: list[float], decoding: Decoding) -> tuple[Tensor, Tensor]:
    """A token for each row by inverse transform, and its log-probability under the distribution sampled."""
    weights = (logits.float() / (decoding.temperature or 1.0)).softmax(-1)
    if decoding.temperature == 0:
        best = weights.max(-1)
        return best.indices, best.values.log()
    if decoding.top_p < 1:
        ranked, order = weights.sort(descending=True)
        in_tail = ranked.cumsum(-1) - ranked >= decoding.top_p
        weights = weights.masked_fill(in_tail.scatter(1, order, in_tail), 0)
    cumulative = weights.cumsum(-1, dtype=torch.float64)
    total = cumulative[:, -1:]
    tokens = torch.searchsorted(cumulative, total.new_tensor(uniforms)[:, None] * total, right=True)
    tokens = tokens.clamp_(max=logits.shape[1] - 1)
    return tokens[:, 0], (weights.gather(1, tokens) / total).log()[:, 0]


def _take(waiting: deque[Group], free_slots: int) -> list[Group]:
    taken: list[Group] = []
    tokens = 0
    while waiting and len(waiting[0][1]) <= free_slots and tokens < PREFILL_TOKENS:
        prompt, rows = group = waiting.popleft()
        taken.append(group)
        free_slots -= len(rows)
        tokens += len(prompt)
    return taken


def _fill_gaps(going_on: list[bool]) -> list[int]:
    """The rows to keep, ordered so that only those which fill a gap have their cache moved."""
    count = sum(going_on)
    beyond = (index for index in range(count, len(going_on)) if going_on[index])
    return [index if going_on[index] else next(beyond) for index in range(count)]
