"""Run folders of format 2, read as format 3. A stage's record is rewritten when a command next uses it."""

from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from manymodes.config.schema import Recipe
from manymodes.runtime.files import digest, file_digest, model_digest
from manymodes.store.answers import TRAJECTORIES_FILE, read_trajectories, text_digest
from manymodes.store.jsonl import read_json
from manymodes.store.stage_folder import UNKNOWN, fingerprints

# Format 2 left these out at their defaults. Each is under an input that only its stages have.
DEFAULTS: dict[str, dict[str, Any]] = {
    "grpo.steps": {
        "grpo.steps_per_generation": 1,
        "grpo.rest_tied_problems": False,
        "grpo.keep": "best",
        "grpo.importance_sampling_level": "token",
        "grpo.delta": None,
        "grpo.spread_modes": False,
        "pass rates": UNKNOWN,
    },
    "sft.epochs": {"sft.announce_mode": False},
    "collect.samples": {"collect.also_sample": False, "collect.strategies": []},
    "eval.temperature": {"eval.samples": 1},
    "typed prompts": {"prompt_by_kind": True},
}
CLASSIFIER_OF_FORMAT_2 = "9152863165ee9e1bc8e2811fb8f23b09a46edc63f122aafee8a67cab29dffa1d"
"""The digest of the one that was shipped. Only a user's own classifier is now an input of collection."""
EARLIER_BEHAVIOUR = {
    "prompt_by_kind": True,
    "thinking": "template",
    "data.overlap": "exact",
    "grpo.delta": None,
}
"""Settings that format 2 lacked, and whose defaults differ from what it did. A stored run keeps its own."""


def upgraded_header(header: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The id is now that of the latest W&B run."""
    ledger = read_json(folder / "wandb.json") if (folder / "wandb.json").is_file() else []
    return header | ({"id": ledger[-1]["id"]} if ledger else {})


def upgraded_stage(record: dict[str, Any], folder: Path, recipe: Recipe) -> dict[str, Any]:
    inputs, result = record["inputs"], record["result"]
    for section in inputs.keys() & DEFAULTS:
        inputs = DEFAULTS[section] | inputs
    if inputs.get("eval.temperature") == 0:
        inputs.pop("seed", None)
    if inputs.get("classifier") == CLASSIFIER_OF_FORMAT_2:
        inputs["classifier"] = None
    # The generated puzzles had shorter solutions, which collection and reward functions saw.
    is_generated = "generated" in recipe.data.train_sources
    if inputs.get("reward.function"):
        inputs |= {"reward imports": UNKNOWN} | ({"problems": UNKNOWN} if is_generated else {})
    if folder.name.startswith("collect") and "trajectories" in inputs:  # The digest covered their grades.
        alone = result and "collect.samples" not in inputs and (folder / TRAJECTORIES_FILE).is_file()
        inputs["trajectories"] = (
            text_digest(read_trajectories(folder / TRAJECTORIES_FILE))
            if alone and not is_generated
            else UNKNOWN
        )
    for model in (inputs.get("model"), *inputs.get("styles.judge", ())):
        if isinstance(model, dict):
            model["weights"] = _model_digests(tuple(recipe.model_names)).get(
                model["weights"], model["weights"]
            )
    return {"inputs": inputs, "result": result, "files": _files(folder, result) if result else {}}


def upgraded_curriculum(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 2 counted each problem's rests, which do not say whether it was easy or hard."""
    return {name: value for name, value in saved.items() if name not in ("last_rests", "resting")}


@cache
def _model_digests(names: tuple[str, ...]) -> dict[str, str]:
    """Format 2 knew a local model by every file in its folder."""
    return {
        digest([file_digest(path) for path in sorted(folder.iterdir()) if path.is_file()]): model_digest(
            folder
        )
        for folder in map(Path, names)
        if (folder / "config.json").is_file()
    }


def _files(folder: Path, result: dict[str, Any]) -> dict[str, str]:
    """Format 2 kept no fingerprints, but an adapter's digest and the names of an export's files."""
    if "weights" in result:
        return {"adapter/adapter_model.safetensors": result["weights"]}
    found = fingerprints(folder, "*")
    names = result.get("files") or ([TRAJECTORIES_FILE] if "accuracy" in result else found)
    files = {name: found.get(name, "missing") for name in names if name != "README.md"}
    for name in found.keys() & files:
        try:
            if name.endswith(".safetensors"):
                safe_open(folder / name, "numpy")
        except SafetensorError:
            files[name] = "cut short"
    return files
