"""A memory or a meta-thinker that another run made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.jsonl import read_jsonl
from manymodes.models.source import ModelSource
from manymodes.records import Problem
from manymodes.run_folder import RunFolder
from manymodes.typed.memory import key_of
from manymodes.typed.meta_thinker import TAUGHT_FILE


def check_borrowed(
    recipe: Recipe, source: ModelSource, test: Sequence[Problem]
) -> tuple[dict[str, Any] | None, int]:
    """Gives the result and the rank of a borrowed meta-thinker."""
    config = recipe.typed
    if recipe.uses_memory and config.memory:
        RunFolder(Path(config.memory)).finished("memory")
    if not (recipe.uses_meta_thinker and config.meta_thinker):
        return None, 0
    record = RunFolder(Path(config.meta_thinker)).finished("meta")
    if record["inputs"]["model"]["weights"] != source.identity["weights"]:
        raise InputError(
            f"the meta-thinker of {config.meta_thinker} was not trained on {recipe.model}. "
            "Keep its model and revision, and name the new one as typed.reasoner.model"
        )
    taught = {row["key"] for _, row in read_jsonl(Path(config.meta_thinker, "meta", TAUGHT_FILE))}
    if seen := [problem.id for problem in test if key_of(problem) in taught]:
        raise InputError(
            f"the meta-thinker of {config.meta_thinker} was trained on {len(seen)} of these "
            f"test problems, such as {seen[0]}"
        )
    return record["result"], record["inputs"]["lora.r"]
