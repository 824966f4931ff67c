"""An adapter that peft wrote elsewhere, as plain factors. What is more than a low-rank update is refused."""

import logging
from functools import cached_property
from math import sqrt
from pathlib import Path
from typing import Any

from peft import LoraConfig, load_peft_weights
from peft.tuners.tuners_utils import check_target_module_exists
from peft.utils.other import get_pattern_key
from torch import Tensor

from manymodes.engine.lora import ADAPTER_FOLDER, linear_layers
from manymodes.errors import InputError
from manymodes.models.adapter import PEFT_PREFIX, WEIGHTS_FILE, Adapter, Factors
from manymodes.models.source import ModelSource
from manymodes.runtime.files import digest, file_digest
from manymodes.store.jsonl import read_json
from manymodes.store.stage_folder import record_file

CONFIG_FILE = "adapter_config.json"
BEYOND_LORA = (
    *("use_dora", "modules_to_save", "trainable_token_indices", "layer_replication", "target_parameters"),
    *("lora_bias", "alora_invocation_tokens", "use_qalora", "use_bdlora", "arrow_config", "kasa_config"),
)
PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")
"""Others, such as PiSSA, change the base weights or the layer itself."""
MERGE_IT = "Merge it with peft's merge_and_unload(), and give the result as `model`"

log = logging.getLogger(__name__)


class PeftAdapter:
    def __init__(self, location: str, source: ModelSource) -> None:
        """A stage's or a kept checkpoint's folder stands for the adapter in it."""
        self._location, self._source = location, source
        own, inner = Path(location), Path(location, ADAPTER_FOLDER)
        self.folder = inner if inner.is_dir() and not (own / CONFIG_FILE).is_file() else own
        files = (self.folder / name for name in (WEIGHTS_FILE, "adapter_model.bin"))
        weights = next(filter(Path.is_file, files), None)
        if not weights or not (self.folder / CONFIG_FILE).is_file():
            raise self._refusal(
                f"is not a folder with {CONFIG_FILE} and {WEIGHTS_FILE}. Fetch one from the hub with "
                "`hf download`; grpo.keep_checkpoints=true keeps a run's own in grpo/kept"
            )
        self._weights_file = weights

    @property
    def name(self) -> str:
        folder = self.folder.resolve()
        return (folder.parent if folder.name == ADAPTER_FOLDER else folder).name

    @cached_property
    def digest(self) -> str:
        return digest([file_digest(self._weights_file), read_json(self.folder / CONFIG_FILE)])

    @property
    def rank(self) -> int:
        return max([self._config.r, *self._config.rank_pattern.values()])

    def read(self) -> Adapter:
        """On the CPU. The model's own weights are not needed."""
        config, layers, factors = self._config, linear_layers(self._source), {}
        pairs = self._pairs()
        for saved, (lora_A, lora_B) in pairs.items():
            if layer := layers.get(name := self._source.present_name(saved)):
                found, wanted = (len(lora_B), lora_A.shape[-1]), tuple(layer.weight.shape)
                if found != wanted:
                    raise self._other_model(f"its {name} is {found}, and the model's is {wanted}")
                factors[name] = Factors(lora_A.float(), lora_B.float() * self._scale(saved, len(lora_A)))
            elif lora_B.any():  # An untrained one, as on a vision tower, changes nothing.
                if name in dict(self._source.skeleton.named_modules()):
                    raise self._refusal(f"adapts {name}, outside the text decoder's layers. {MERGE_IT}")
                raise self._other_model(f"the model has no {name}")
        for name in layers:
            if name not in factors and check_target_module_exists(config, name):
                raise self._other_model(f"it has no weights for {name}")
        if not factors:
            raise self._refusal("adapts none of the text decoder's layers")
        if (base := config.base_model_name_or_path) and Path(base).name != Path(self._source.name).name:
            log.warning("The adapter was made for %s, and is applied to %s", base, self._source.name)
        return Adapter(factors)

    @cached_property
    def _config(self) -> Any:
        settings = read_json(self.folder / CONFIG_FILE)
        if (kind := settings.get("peft_type") if isinstance(settings, dict) else None) != "LORA":
            raise self._refusal(f"is of the type {kind}, and only LORA can be read. {MERGE_IT}")
        unusual = [name for name in BEYOND_LORA if settings.get(name)]
        if settings.get("init_lora_weights", True) not in PLAIN_STARTS:
            unusual.append("init_lora_weights")
        for name in unusual:
            raise self._refusal(f"has {name}={settings[name]}, which plain LoRA cannot represent. {MERGE_IT}")
        stage = record_file(self.folder.parent) if self.folder.name == ADAPTER_FOLDER else None
        if stage and (beneath := read_json(stage)["inputs"].get("adapters")):
            raise self._refusal(
                f"works only on top of that run's {' and '.join(beneath)} adapter. "
                "`manymodes export RUN export.merge=false` writes them as one"
            )
        return LoraConfig.from_pretrained(str(self.folder))

    def _pairs(self) -> dict[str, tuple[Tensor, Tensor]]:
        try:
            weights = load_peft_weights(str(self.folder), device="cpu")
        except Exception as error:  # Each format has errors of its own.
            raise self._refusal(f"cannot be read: {error}") from error
        pairs = {}
        for layer in sorted({key.rpartition(".lora_")[0] for key in weights}):
            if {first := f"{layer}.lora_A.weight", second := f"{layer}.lora_B.weight"} <= weights.keys():
                pairs[layer.removeprefix(PEFT_PREFIX)] = weights.pop(first), weights.pop(second)
        for key in weights:
            raise self._refusal(f"holds {key}, which is not a linear layer's LoRA factor. {MERGE_IT}")
        return pairs

    def _scale(self, layer: str, rank: int) -> float:
        config = self._config
        if rank != config.rank_pattern.get(get_pattern_key(config.rank_pattern, layer), config.r):
            raise self._refusal(f"has rank {rank} for {layer}, unlike its {CONFIG_FILE}")
        alpha = config.alpha_pattern.get(get_pattern_key(config.alpha_pattern, layer), config.lora_alpha)
        return alpha / (sqrt(rank) if config.use_rslora else rank)

    def _other_model(self, difference: str) -> InputError:
        return self._refusal(f"was made for a model of another shape than {self._source.name}: {difference}")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"adapter: {self._location} {cause}")
