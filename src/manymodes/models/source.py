"""A model by name: what can be known from its small files, and its weights on demand."""

import copy
import ctypes
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    BitsAndBytesConfig,
    FineGrainedFP8Config,
    GenerationConfig,
    Mxfp4Config,
)

from manymodes.errors import InputError
from manymodes.models.adapter import Adapter
from manymodes.models.chat import ChatFormat
from manymodes.models.fast_llama import FastLlama, is_supported
from manymodes.models.flat import FlatModel, has_fixed_positions
from manymodes.models.padded import forks_exactly
from manymodes.models.privacy import restrain_libraries
from manymodes.models.projection import multiply_by_product
from manymodes.models.stock_layers import StockLayers, is_attention_only
from manymodes.models.template import TemplateOptions
from manymodes.models.tree import PrefixTree
from manymodes.runtime.distributed import state
from manymodes.runtime.files import model_digest

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_MMAP_THRESHOLD, NEVER = 32 * 2**20, -1

PROBE = tuple(range(10, 20))
DEQUANTISED: dict[str | None, Any] = {"mxfp4": Mxfp4Config, "fp8": FineGrainedFP8Config}


@dataclass
class ModelSource:
    name: str
    revision: str | None = None
    dtype_name: str = "auto"
    load_in_4bit: bool = False
    template: TemplateOptions = field(default_factory=TemplateOptions)

    @property
    def device(self) -> torch.device:
        return state().device

    @property
    def dtype(self) -> torch.dtype:
        if self.dtype_name != "auto":
            return getattr(torch, self.dtype_name)
        has_bf16 = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bf16 else torch.float32

    @cached_property
    def config(self) -> Any:
        return self._read(AutoConfig)

    @cached_property
    def commit(self) -> str | None:
        """The hub commit that every file is read from; None for a local folder."""
        if Path(self.name).is_dir():
            return None
        with self._reading():
            return Path(hf_hub_download(self.name, "config.json", revision=self.revision)).parent.name

    def file(self, name: str) -> Path | None:
        """One of the checkpoint's files, if it has one of that name."""
        if self.commit is None:
            return path if (path := Path(self.name, name)).is_file() else None
        with self._reading(), suppress(EntryNotFoundError):
            return Path(hf_hub_download(self.name, name, revision=self.commit))
        return None

    def copy_file(self, name: str, folder: Path) -> None:
        if file := self.file(name):
            shutil.copyfile(file, folder / name)

    @cached_property
    def auto_class(self) -> Any:
        """What loads the checkpoint as its own class. AutoModelForCausalLM may take only its text decoder."""
        text_only = any(name.endswith("ForCausalLM") for name in self.config.architectures or ())
        multimodal = type(self.config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not text_only
        return AutoModelForImageTextToText if multimodal else AutoModelForCausalLM

    @cached_property
    def chat(self) -> ChatFormat:
        tokenizer = self._read(AutoTokenizer)
        if tokenizer.chat_template:
            tokenizer.chat_template = self.template.applied_to(tokenizer)
        try:
            generation = GenerationConfig.from_pretrained(self.name, revision=self.commit)
        except OSError:  # The file is optional.
            generation = GenerationConfig.from_model_config(self.config)
        stops = generation.eos_token_id
        return ChatFormat(tokenizer, [stops] if isinstance(stops, int) else stops or [])

    @property
    def template_options(self) -> dict[str, Any]:
        """Those that the model's template uses."""
        return self.template.used_by(self.chat.tokenizer.chat_template)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Changes whenever the model's outputs could."""
        return {
            "weights": self.commit or model_digest(Path(self.name)),
            "dtype": str(self.dtype),
            "load_in_4bit": self.load_in_4bit,
        }

    def has_weights_of(self, identity: dict[str, Any]) -> bool:
        return identity["weights"] == self.identity["weights"]

    @cached_property
    def skeleton(self) -> Any:
        """The architecture without weights, for sizing."""
        with torch.device("meta"):
            return self.auto_class.from_config(copy.deepcopy(self.config), trust_remote_code=False)

    @cached_property
    def decoder_prefix(self) -> str:
        """How the names of the text decoder's layers begin."""
        decoder = self.skeleton.get_decoder()
        decoder = getattr(decoder, "model", decoder)  # Llama 4 wraps a whole model, head included.
        return next(name and f"{name}." for name, each in self.skeleton.named_modules() if each is decoder)

    def present_name(self, layer: str) -> str:
        """Earlier releases loaded some multimodal checkpoints without their wrapper."""
        wrapped = self.decoder_prefix + layer.removeprefix("model.")
        return wrapped if wrapped in self._layer_names else layer

    def load_adapter(self, folder: Path) -> Adapter:
        """Under its present names, and without the zeros that earlier releases kept for a vision tower."""
        adapter = Adapter.load(folder, self.device)
        if self.auto_class is AutoModelForCausalLM:
            return adapter
        named = ((self.present_name(layer), factors) for layer, factors in adapter.factors.items())
        return Adapter.stack(
            Adapter({layer: factors})
            for layer, factors in named
            if layer.startswith(self.decoder_prefix) or factors.lora_B.any()
        )

    @cached_property
    def fast_llama(self) -> FastLlama | None:
        """The fast form of the frozen model, if its architecture has one."""
        return FastLlama.of(self._frozen) if is_supported(self.config) else None

    @cached_property
    def may_run_flat(self) -> bool:
        """As far as can be told without weights."""
        return is_supported(self.config) or is_attention_only(self.skeleton)

    @cached_property
    def runs_flat(self) -> bool:
        """A model may do more than its config shows, such as scale its logits, so its flat form is tried."""
        if self.fast_llama or not self.may_run_flat:
            return self.may_run_flat
        try:
            return self._flat_form_agrees()
        except (AttributeError, TypeError):  # Its layers are laid out otherwise, or drop their options.
            return False

    def _flat_form_agrees(self) -> bool:
        model, tree = self.instance(), PrefixTree([PROBE[:5], PROBE[:2] + PROBE[5:]], self.device)
        flat, path = StockLayers(model), tree.paths[1].tolist()
        with torch.no_grad():
            ours = flat.head.capped(flat(tree.tokens, tree.positions, tree.attend)[path] @ flat.head.weight.T)
            own = model(input_ids=tree.tokens[None, path], use_cache=False).logits[0]
        return bool((ours - own).float().norm() <= self._tolerance * own.float().norm())

    @cached_property
    def forks(self) -> bool:
        """Whether a model that cannot run flat can at least share a group's prompt."""
        may_fork = not self.runs_flat and has_fixed_positions(self.config.get_text_config())
        return may_fork and forks_exactly(self.instance(), PROBE, self._tolerance)

    @property
    def _tolerance(self) -> float:
        return 1e-3 if self.dtype == torch.float32 else 0.05

    def flat(self, adapter: Adapter) -> FlatModel:
        return self.fast_llama.adapted(adapter) if self.fast_llama else StockLayers(self.instance(adapter))

    def instance(self, adapter: Adapter | None = None) -> Any:
        """A transformers model of one's own. All instances share one copy of the frozen weights."""
        tensors = [*self._frozen.parameters(), *self._frozen.buffers()]
        scales = [tensor.quant_state for tensor in tensors if hasattr(tensor, "quant_state")]
        model = copy.deepcopy(self._frozen, {id(shared): shared for shared in tensors + scales})
        if adapter:
            adapter.attach(model)
        return model

    def unload(self) -> None:
        for name in ("_frozen", "fast_llama"):
            vars(self).pop(name, None)

    def load(self, **options: Any) -> Any:
        restrain_libraries()
        if self.device.type == "cpu":
            keep_freed_memory()
        else:
            # cuDNN's attention builds a plan for each new shape, and no two passes here have the same one.
            torch.backends.cuda.enable_cudnn_sdp(False)
        # As published, these formats cannot be trained, and fetch their kernels from the hub.
        published = getattr(self.config, "quantization_config", None) or {}
        if unpacking := DEQUANTISED.get(published.get("quant_method")):
            options["quantization_config"] = unpacking(dequantize=True)
        # Newer releases of transformers would otherwise fetch kernels from the hub and run them.
        return self._read(self.auto_class, use_kernels=False, **options)

    def _read(self, loader: Any, **options: Any) -> Any:
        with self._reading():
            return loader.from_pretrained(self.name, revision=self.commit, trust_remote_code=False, **options)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot read the model {self.name!r} as a folder or from the hub: {error}"
            ) from error

    @cached_property
    def _layer_names(self) -> set[str]:
        return {name for name, _ in self.skeleton.named_modules()}

    @cached_property
    def _frozen(self) -> Any:
        options: dict[str, Any] = {"dtype": self.dtype, "device_map": {"": self.device}}
        if self.load_in_4bit:
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True,
                bnb_4bit_quant_type="nf4",
                bnb_4bit_use_double_quant=True,
                bnb_4bit_compute_dtype=self.dtype,
            )
        model = self.load(**options).requires_grad_(False).eval()
        for module in model.modules():
            if type(module) is torch.nn.Linear and self.device.type == "cpu":
                multiply_by_product(module)
            if hasattr(module, "support_avx512bf16_for_cpu"):
                # On such CPUs bitsandbytes would repack the shared weights in place, for inference only.
                module.support_avx512bf16_for_cpu = False
        return model


def keep_freed_memory() -> None:
    """glibc would give freed activations back, and faulting them in again costs a fifth of a CPU pass."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_MMAP_THRESHOLD)
        mallopt(M_TRIM_THRESHOLD, NEVER)
