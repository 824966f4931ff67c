"""Common GPUs, to plan for from any machine. Their rates are assumed: none has been measured."""

from dataclasses import dataclass

from manymodes.errors import InputError


@dataclass(frozen=True)
class Card:
    name: str
    gb: float
    """As CUDA reports it."""
    flops: float
    """Sustained in large bf16 products, which is under the maker's peak."""
    bandwidth: float
    """Bytes a second, likewise."""
    kernel_seconds: float = 4e-6
    """The least that a kernel takes."""

    def seconds(self, flops: float, moved: float) -> float:
        return max(flops / self.flops, moved / self.bandwidth, self.kernel_seconds)


CARDS = (
    Card("a100-80", 79.2, 250e12, 1.7e12),
    Card("a100-40", 39.4, 250e12, 1.3e12),
    Card("h100-80", 79.2, 650e12, 2.9e12, 3e-6),
    Card("h200-141", 139.8, 650e12, 4.1e12, 3e-6),
    Card("l40s-48", 44.4, 200e12, 0.73e12),
    Card("a6000-48", 47.4, 120e12, 0.65e12),
    Card("rtx4090-24", 23.5, 140e12, 0.86e12),
    Card("rtx3090-24", 23.6, 60e12, 0.8e12),
    Card("a10g-24", 22.0, 60e12, 0.5e12),
    Card("l4-24", 22.0, 60e12, 0.25e12),
)


def card_named(name: str) -> Card:
    """The size may be left out, which gives the largest."""
    for card in CARDS:
        if name.lower() in (card.name, card.name.partition("-")[0]):
            return card
    raise InputError(f"--gpu is one of {', '.join(card.name for card in CARDS)}, not {name!r}")
