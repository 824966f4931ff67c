"""LoRA weights as plain tensors: stacked, stored in peft's format, and applied without merging."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from peft import LoraConfig
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

WEIGHTS_FILE = "adapter_model.safetensors"
PEFT_PREFIX = "base_model.model."


class Factors(NamedTuple):
    """A weight changes by `lora_B @ lora_A`. LoRA's scaling is folded into `lora_B`."""

    lora_A: Tensor
    lora_B: Tensor


class Trainable(NamedTuple):
    """The parameters of one layer's adapter. The weight changes by `scale * lora_B @ lora_A`."""

    lora_A: Tensor
    lora_B: Tensor
    scale: float


@dataclass(frozen=True)
class Adapter:
    """Factors by module name. The empty adapter is the base model."""

    factors: dict[str, Factors] = field(default_factory=dict)

    @property
    def rank(self) -> int:
        return max((len(lora_A) for lora_A, _ in self.factors.values()), default=0)

    @classmethod
    def stack(cls, adapters: Iterable[Self]) -> Self:
        """One adapter whose update is exactly the sum of theirs; the ranks add up."""
        by_module: dict[str, list[Factors]] = {}
        for adapter in adapters:
            for name, factors in adapter.factors.items():
                by_module.setdefault(name, []).append(factors)
        return cls(
            {
                name: Factors(
                    torch.cat([f.lora_A for f in parts]), torch.cat([f.lora_B for f in parts], dim=1)
                )
                for name, parts in by_module.items()
            }
        )

    @classmethod
    def from_peft(cls, weights: dict[str, Tensor], config: Any) -> Self:
        scale, suffix = config.lora_alpha / config.r, ".lora_A.weight"
        modules = [key.removesuffix(suffix) for key in sorted(weights) if key.endswith(suffix)]
        return cls(
            {
                module.removeprefix(PEFT_PREFIX): Factors(
                    weights[module + suffix].detach().clone(),
                    weights[f"{module}.lora_B.weight"].detach() * scale,
                )
                for module in modules
            }
        )

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        weights = {key: tensor.to(device) for key, tensor in load_file(folder / WEIGHTS_FILE).items()}
        return cls.from_peft(weights, LoraConfig.from_pretrained(folder))

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)({name: Factors(*map(change, pair)) for name, pair in self.factors.items()})

    def peft_weights(self) -> dict[str, Tensor]:
        """Padded with zeros to one rank, which is all that the config states."""
        rank = self.rank
        return {
            f"{PEFT_PREFIX}{name}.lora_{letter}.weight": tensor.contiguous()
            for name, (lora_A, lora_B) in self.factors.items()
            for letter, tensor in (
                ("A", nn.functional.pad(lora_A, (0, 0, 0, rank - len(lora_A)))),
                ("B", nn.functional.pad(lora_B, (0, rank - len(lora_A)))),
            )
        }

    def peft_config(self, base_model: str | None = None, revision: str | None = None) -> Any:
        return LoraConfig(
            task_type="CAUSAL_LM",
            r=self.rank,
            lora_alpha=self.rank,
            target_modules=sorted(self.factors),  # In full, since a vision tower has a q_proj too.
            base_model_name_or_path=base_model,
            revision=revision,
            inference_mode=True,
        )

    def save(self, folder: Path, base_model: str | None = None, revision: str | None = None) -> None:
        self.peft_config(base_model, revision).save_pretrained(folder)
        save_file(self.peft_weights(), folder / WEIGHTS_FILE, metadata={"format": "pt"})

    def attach(self, model: nn.Module) -> None:
        """Add this update to the model's outputs, leaving its weights alone."""
        dtype = next(model.parameters()).dtype
        for name, (lora_A, lora_B) in self.factors.items():
            model.get_submodule(name).register_forward_hook(
                partial(_adapt, lora_A.to(dtype), lora_B.to(dtype))
            )


def _adapt(lora_A: Tensor, lora_B: Tensor, _layer: nn.Module, args: tuple[Tensor], output: Tensor) -> Tensor:
    return output + args[0] @ lora_A.T @ lora_B.T
