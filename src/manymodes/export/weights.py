"""Writes the merged weights under the base checkpoint's own keys, one shard in memory at a time."""

import logging
from collections.abc import Collection
from pathlib import Path

import torch
from huggingface_hub import split_state_dict_into_shards_factory
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME

from manymodes.errors import TrainingError
from manymodes.export.merging import changed_layers, merged_weight
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.runtime.files import write_json
from manymodes.runtime.machine import GB, host_bytes
from manymodes.store.jsonl import read_json

SHARD_BYTES = 2 * 10**9
PLAIN_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

log = logging.getLogger(__name__)


def model_bytes(source: ModelSource, dtype: torch.dtype) -> int:
    return source.skeleton.num_parameters() * dtype.itemsize


def save_merged(source: ModelSource, adapter: Adapter, dtype: torch.dtype, folder: Path) -> None:
    """With the config.json that describes them."""
    layers, files = changed_layers(source, adapter), _files_by_key(source)
    stored = {key: _read(file, key).to("meta") for key, file in files.items()}
    merged_into = _layers_by_key(source, stored, layers)
    if set(merged_into.values()) != set(layers):
        log.warning("export: the base model is not stored as plain safetensors, so it is merged in memory")
        if (size := model_bytes(source, dtype)) > host_bytes():
            raise TrainingError(
                f"export: merging needs {size / GB:.1f} GB of host memory, and may use "
                f"{host_bytes() / GB:.1f} GB. Give the job more, or set export.merge=false"
            )
        model = source.load(dtype=dtype).requires_grad_(False)
        for name, layer in layers.items():
            model.get_submodule(name).weight.data = merged_weight(layer, adapter.factors.get(name), dtype)
        model.save_pretrained(folder)
        return

    # What the checkpoint keeps in another dtype than its layers, such as a quantiser's scales, stays so.
    usual = {stored[key].dtype for key in merged_into}
    dtypes = {key: dtype if each.dtype in usual else each.dtype for key, each in stored.items()}

    def tensor(key: str) -> Tensor:
        if name := merged_into.get(key):
            return merged_weight(layers[name], adapter.factors.get(name), dtype).contiguous()
        return _read(files[key], key).to(dtypes[key])

    split = split_state_dict_into_shards_factory(
        {key: each.numel() * dtypes[key].itemsize for key, each in stored.items()},
        get_storage_size=int,
        filename_pattern="model{suffix}.safetensors",
        max_shard_size=SHARD_BYTES,
    )
    for file, keys in split.filename_to_tensors.items():
        save_file({key: tensor(key) for key in keys}, folder / file, metadata={"format": "pt"})
    if split.is_sharded:
        index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
        write_json(folder / SAFE_WEIGHTS_INDEX_NAME, index)
    source.copy_file("config.json", folder)


def _files_by_key(source: ModelSource) -> dict[str, Path]:
    """Empty for a checkpoint in another format."""
    if single := source.file(SAFE_WEIGHTS_NAME):
        files = [single]
    elif index := source.file(SAFE_WEIGHTS_INDEX_NAME):
        files = list(filter(None, map(source.file, sorted(set(read_json(index)["weight_map"].values())))))
    else:
        files = []
    return {key: file for file in files for key in safe_open(file, "pt").keys()}  # noqa: SIM118


def _read(file: Path, key: str) -> Tensor:
    """The file is mapped, so a tensor takes memory only once it is used, and only while it is held."""
    with safe_open(file, "pt") as tensors:
        return tensors.get_tensor(key)


def _layers_by_key(source: ModelSource, stored: dict[str, Tensor], layers: Collection[str]) -> dict[str, str]:
    """Those of the layers whose weight transformers takes from the checkpoint as it is, but for its name."""
    model, found = source.skeleton, {}
    weights, changes = model.state_dict(), get_model_conversion_mapping(model)
    renamings, converters = (
        [each for each in changes if isinstance(each, kind)] for kind in (WeightRenaming, WeightConverter)
    )
    for key, tensor in stored.items():
        name, conversion = rename_source_key(key, renamings, converters, model.base_model_prefix, weights)
        if name not in weights:
            name, conversion = key, None
        layer, _, part = name.rpartition(".")
        is_plain = not conversion and tensor.dtype in PLAIN_DTYPES
        if is_plain and layer in layers and part == "weight" and tensor.shape == weights[name].shape:
            found[key] = layer
    return found
