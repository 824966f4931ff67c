"""Chooses the memory settings that a recipe leaves open: the fastest whose estimate is within the limit."""

from collections.abc import Callable, Iterator
from itertools import product

from manymodes.config.schema import EFFICIENT_TOKENS, MOST_ROLLOUTS, Recipe
from manymodes.pipeline.memory import GB

# A CPU is at full speed with small passes. A GPU gains until launching its kernels no longer counts.
GPU_TOKENS = (8192, 6144, 4096, 3072, 2048)
FEW_TOKENS = 512
BATCH_SIZES = (MOST_ROLLOUTS, 128, 64, 32, 16)


def fit(recipe: Recipe, on_cpu: bool, limit: float, estimate: Callable[[Recipe], dict[str, float]]) -> Recipe:
    """If nothing fits, this is the smallest choice."""

    def fits(choice: Recipe) -> bool:
        parts = estimate(choice)
        # Past 64 rows a CPU gains little, which is not worth much of a shared machine's memory.
        many_rows = on_cpu and not recipe.sampler.batch_size and choice.sampler.rollouts_at_once > 64
        return sum(parts.values()) <= limit and not (many_rows and parts.get("sampler cache", 0) > 2 * GB)

    choices = list(_choices(recipe, on_cpu))
    return next(filter(fits, choices), choices[-1])


def _choices(recipe: Recipe, on_cpu: bool) -> Iterator[Recipe]:
    """Checkpointing comes last, because it adds half to the arithmetic of a LoRA pass."""
    memory, sampler = recipe.memory, recipe.sampler
    sizes = (EFFICIENT_TOKENS, FEW_TOKENS) if on_cpu else (*GPU_TOKENS, EFFICIENT_TOKENS)
    for checkpointing, tokens, batch_size in product(
        (False, True) if memory.gradient_checkpointing is None else (memory.gradient_checkpointing,),
        (memory.micro_batch_tokens,) if memory.micro_batch_tokens else sizes,
        (sampler.batch_size,) if sampler.batch_size else BATCH_SIZES,
    ):
        chosen = {"gradient_checkpointing": checkpointing, "micro_batch_tokens": tokens}
        yield recipe.model_copy(
            update={
                "memory": memory.model_copy(update=chosen),
                "sampler": sampler.model_copy(update={"batch_size": batch_size}),
            }
        )
