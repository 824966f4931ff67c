"""The small files beside the weights: tokenizer, processor, licence, and the settings for decoding."""

import copy
from pathlib import Path
from typing import Any

import torch

from manymodes.config.schema import Recipe
from manymodes.models.source import ModelSource
from manymodes.runtime.files import write_json
from manymodes.store.jsonl import read_json

PROCESSOR_FILES = (
    "processor_config.json",
    "preprocessor_config.json",
    "video_preprocessor_config.json",
    "audio_tokenizer_config.json",
)
# transformers no longer writes these, and the converters to GGUF read them.
SENTENCEPIECE_FILES = ("tokenizer.model", "added_tokens.json")
LICENCE_FILES = ("LICENSE", "LICENSE.txt", "LICENSE.md", "NOTICE", "USE_POLICY.md")


def save_preprocessing(source: ModelSource, folder: Path) -> None:
    """The run's chat template is written once, where the tokenizer and the processor both find it."""
    tokenizer = copy.deepcopy(source.chat.tokenizer)
    tokenizer.eos_token = tokenizer.convert_ids_to_tokens(source.chat.end_id)
    for name in SENTENCEPIECE_FILES:
        source.copy_file(name, folder)
    tokenizer.save_pretrained(folder)
    for name in PROCESSOR_FILES:
        if file := source.file(name):
            settings = read_json(file)
            settings.pop("chat_template", None)
            write_json(folder / name, settings)


def copy_licence(source: ModelSource, folder: Path) -> None:
    for name in LICENCE_FILES:
        source.copy_file(name, folder)


def save_generation_config(recipe: Recipe, source: ModelSource, folder: Path) -> None:
    """The base model's sampling defaults are left behind: the export decodes as it was evaluated."""
    temperature = recipe.eval.temperature
    settings = {
        "eos_token_id": sorted(source.chat.stop_ids),
        "pad_token_id": source.chat.tokenizer.pad_token_id,
        "max_new_tokens": recipe.eval_tokens,
        # pipeline() samples unless do_sample says otherwise, and vLLM unless the temperature does.
        # GenerationConfig refuses to save the two together.
        "do_sample": temperature > 0,
        "temperature": temperature,
    }
    write_json(folder / "generation_config.json", settings | ({"top_k": 0} if temperature else {}))


def update_config(source: ModelSource, dtype: torch.dtype, folder: Path) -> None:
    """The file is edited, because other programs do not read every key that transformers would write."""
    name = str(dtype).removeprefix("torch.")

    def updated(section: dict[str, Any]) -> dict[str, Any]:
        kept = {
            key: updated(value) if isinstance(value, dict) and key != "quantization_config" else value
            for key, value in section.items()
            if key not in ("_name_or_path", "auto_map")  # A private path, and code that is not exported.
        }
        return kept | dict.fromkeys(kept.keys() & {"dtype", "torch_dtype"}, name)

    config = updated(read_json(folder / "config.json"))
    config |= {"dtype": name, "eos_token_id": source.chat.end_id}
    write_json(folder / "config.json", _earlier_rope_keys(config.get("rope_parameters") or {}) | config)


def _earlier_rope_keys(rope: dict[str, Any]) -> dict[str, Any]:
    """Ollama reads only these, and without them converts a model that writes nonsense."""
    if "rope_theta" not in rope:
        return {}
    is_scaled = rope.get("rope_type", "default") != "default"
    return {"rope_theta": rope["rope_theta"]} | ({"rope_scaling": rope} if is_scaled else {})
