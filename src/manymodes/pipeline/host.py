"""The disk and the host memory that a run needs, estimated before any weights are downloaded."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME

from manymodes.config.schema import Recipe
from manymodes.engine.lora import adapted_layers
from manymodes.engine.samplers import Samplers
from manymodes.errors import InputError
from manymodes.export.stage import LESS_DISK
from manymodes.export.weights import SHARD_BYTES, model_bytes
from manymodes.models.source import ModelSource
from manymodes.runtime.machine import GB, Files, disk_fault, host_bytes
from manymodes.store.jsonl import read_json
from manymodes.store.stage_folder import export_name

# For each weight of an adapter. A checkpoint is its fp32 value, two Adam moments and the best value.
CHECKPOINT_BYTES, PUBLISHED_BYTES = 16, 4
PROCESS_BYTES = 4 * GB  # Python, torch and CUDA's libraries.
REGARDLESS = "memory.check=false runs it regardless"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HostNeeds:
    recipe: Recipe
    samplers: Samplers
    stages: Collection[str]
    """Those with work to do."""
    dtype: torch.dtype

    def check(self) -> None:
        if fault := disk_fault(self.files()):
            raise InputError(f"{fault}. Free some space, or move output or HF_HOME; {REGARDLESS}")
        if fault := disk_fault(self.files(at_worst=True)):
            log.warning(
                "If bfloat16 would round the update away, the export will stop: %s. %s", fault, LESS_DISK
            )
        # On a CPU, the host's memory is the device's, which is checked with the footprint.
        needed = self.memory() * int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        if self._source.device.type == "cuda" and needed > host_bytes():
            raise InputError(
                f"This run needs about {needed / GB:.1f} GB of host memory, and may use "
                f"{host_bytes() / GB:.1f} GB. Give the job more; {REGARDLESS}"
            )

    def files(self, at_worst: bool = False) -> list[Files]:
        """At worst, an export whose dtype is `auto` needs float32."""
        output, trained = Path(self.recipe.output), {"sft", "grpo"}.intersection(self.stages)
        # A checkpoint is deleted only when the next is whole.
        adapters = self._adapter_weights * (2 * CHECKPOINT_BYTES + len(trained) * PUBLISHED_BYTES)
        rollouts = self.recipe.grpo.rollouts_mb * 1e6 if "grpo" in trained else 0
        wanted = [
            *filter(None, map(_download, self.samplers.local.values())),
            Files("training", output, adapters + rollouts),
            Files("the export", output, self._export_bytes(torch.float32 if at_worst else self.dtype)),
        ]
        return [each for each in wanted if each.size > 0]

    def memory(self) -> float:
        """Of a process beside a GPU. Weights are mapped from their files, and so take none."""
        export = self._export_bytes(self.dtype)
        if export and not getattr(self._source.config, "quantization_config", None):
            export = min(export, 2 * SHARD_BYTES)  # A shard, and its copy as it is written.
        return PROCESS_BYTES + max(export, self._adapter_weights * CHECKPOINT_BYTES)

    @property
    def _source(self) -> ModelSource:
        return self.samplers.source(self.recipe.own_model)

    @property
    def _adapter_weights(self) -> int:
        trains = "sft" in self.stages or "grpo" in self.stages
        return adapter_weights(self.recipe, self._source) if trains else 0

    def _export_bytes(self, if_auto: torch.dtype) -> int:
        if export_name(True) not in self.stages:
            return 0
        asked = self.recipe.export.dtype
        return model_bytes(self._source, if_auto if asked == "auto" else getattr(torch, asked))


def adapter_weights(recipe: Recipe, source: ModelSource) -> int:
    layers = adapted_layers(recipe, source).values()
    return recipe.lora.r * sum(each.in_features + each.out_features for each in layers)


def _download(source: ModelSource) -> Files | None:
    """What the hub's cache still lacks of the weights."""
    if not source.commit or not (config := source.file("config.json")):
        return None
    if (config.parent / SAFE_WEIGHTS_NAME).exists():
        return None
    weights = (each for kind in ("safetensors", "bin") for each in config.parent.glob(f"*.{kind}"))
    present, index = sum(each.stat().st_size for each in weights), source.file(SAFE_WEIGHTS_INDEX_NAME)
    listed = index and read_json(index).get("metadata", {}).get("total_size")
    size = listed or model_bytes(source, source.config.dtype or torch.bfloat16)
    return Files(source.name, config.parents[3], size - present)
