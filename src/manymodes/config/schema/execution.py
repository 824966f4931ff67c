"""The settings for how work is run: the sampler, memory and grids."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from manymodes.config.schema.section import Section

FolderName = Annotated[str, Field(pattern=r"^[\w+-][\w.+-]*$")]
EFFICIENT_TOKENS, MOST_ROLLOUTS = 1280, 256


class SamplerConfig(Section):
    backend: Literal["auto", "vllm", "builtin"] = "auto"
    """`auto` takes vLLM on a GPU where it fits beside the trainer, and otherwise the built-in sampler."""
    batch_size: PositiveInt | None = None
    """How many completions the built-in sampler decodes together. By default it is fitted to the memory, up
    to 256."""
    kv_cache_gb: PositiveFloat = 6.0
    """The limit on vLLM's key-value cache, which comes on top of its own copy of the weights. A smaller cache
    decodes fewer rows at once, and it must hold one sequence of full length."""

    @property
    def rollouts_at_once(self) -> int:
        return self.batch_size or MOST_ROLLOUTS


class MemoryConfig(Section):
    limit_gb: PositiveFloat | None = None
    """The memory that a run may use on each device. The default is 85% of the total, so set it on a device
    that other programs use too."""
    micro_batch_tokens: PositiveInt | None = None
    """The number of tokens in one forward and backward pass. By default it is fitted to the limit."""
    gradient_checkpointing: bool | None = None
    """Repeat the forward pass to save most of the activation memory. By default it is used only if the limit
    needs it."""
    check: bool = True
    """Refuse a run whose estimate exceeds the limit, the host's memory or the free disk."""

    @property
    def tokens_at_once(self) -> int:
        return self.micro_batch_tokens or EFFICIENT_TOKENS


class GridConfig(Section):
    strategies: tuple[str, ...] = ()
    """The strategies to compare."""
    methods: Annotated[tuple[str, ...], Field(min_length=1)] = ("prompt", "sft", "grpo", "sft+grpo")
    """The methods to compare: `prompt`, `sft`, `grpo`, `sft+grpo`, or TypedThinker's baselines and
    ablations."""
    data: dict[FolderName, dict[str, Any] | None] = {}
    """A map from a name to its `data` settings, or a list of training sources. A null value leaves that entry
    out."""
    seeds: tuple[NonNegativeInt, ...] = ()
    """The seeds to run each combination with."""
    settings: dict[str, dict[str, Any] | None] = {}
    """Further settings for the cells whose `data/strategy/method` matches a pattern, such as `*/cot/*`. A
    null value leaves those cells out."""

    @field_validator("data", mode="before")
    @classmethod
    def _name_sources(cls, value: Any) -> Any:
        if not isinstance(value, str | list):
            return value
        sources = [str(each).strip() for each in (value.split(",") if isinstance(value, str) else value)]
        named = {re.sub(r"[^\w+-]", "-", Path(source).stem): {"train": source} for source in sources}
        if len(named) < len(sources):
            raise ValueError("two sources have one name; name them, as in {first: {train: a/train.csv}}")
        return named
