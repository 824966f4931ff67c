"""Starts and stops samplers. One runs at a time, because each may need the whole device."""

import gc
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import torch

from manymodes.config.schema import ModelConfig, Recipe, SamplerConfig
from manymodes.engine.solver import Solver
from manymodes.errors import InputError, require
from manymodes.models.chat import ChatFormat
from manymodes.models.source import ModelSource
from manymodes.models.template import TemplateOptions
from manymodes.rewards import Grader
from manymodes.runtime.files import digest
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Sampler
from manymodes.sampling.vllm_engine import VllmSampler, vllm_obstacle
from manymodes.strategies import Task


def start_sampler(
    model: ModelConfig, source: ModelSource, config: SamplerConfig, vllm: Mapping[str, int] | None = None
) -> Sampler:
    """`vllm` has the limits and the seed of an engine, if that is to be used."""
    if model.base_url:
        from manymodes.sampling.endpoint import EndpointSampler  # The client takes a second to import.

        return EndpointSampler(model)
    return VllmSampler(source, config, **vllm) if vllm else BuiltinSampler(source, config)


def why_builtin(backend: str, source: ModelSource, rank: int, on_gpu: bool, dtype: torch.dtype) -> str | None:
    """Why the built-in sampler is used, or None if vLLM is. The plan may yet find no room for vLLM."""
    if backend == "builtin":
        return "sampler.backend says so"
    if backend == "auto" and not on_gpu:
        return "there is no GPU"
    obstacle = vllm_obstacle(source, rank, on_gpu and dtype == torch.float32)
    if obstacle and backend == "vllm":
        raise InputError(f"{obstacle}; set sampler.backend=builtin")
    return obstacle


def require_vllm() -> None:
    require("vllm", "Sampling with vLLM (sampler.backend=builtin does without)", "vllm")


def model_identity(model: ModelConfig, source: ModelSource) -> Any:
    """Changes whenever its outputs could, and does not give an address away."""
    if not model.base_url:
        return source.identity
    return digest({".model": model.model, ".base_url": model.base_url, **model.request_fields})


def template_inputs(model: ModelConfig, source: ModelSource) -> dict[str, Any]:
    """Options that the model's template does not use are none."""
    return {"chat template options": None if model.base_url else source.template_options or None}


class Samplers:
    """Stages say in their checks what they will sample, and an engine is sized for all of it."""

    def __init__(self, recipe: Recipe, grader: Grader, header: Mapping[str, Any]) -> None:
        self.recipe, self._grader, self._commits = recipe, grader, header.get("commits", {})
        self.today = date.fromisoformat(header["date"]) if "date" in header else date.today()
        self.rank = recipe.lora.r * len(recipe.adapters)
        self.longest_prompt = 0
        self.local: dict[str, ModelSource] = {}
        """The models that will sample on this machine."""
        self._sources: dict[str, ModelSource] = {}
        self._running: tuple[ModelConfig, Solver] | None = None

    def source(self, model: ModelConfig) -> ModelSource:
        recipe, name = self.recipe, model.model
        revision = (name == recipe.model and recipe.revision) or self._commits.get(name)
        options = (recipe.template_defaults if name == recipe.model else {}) | model.chat_template_kwargs
        template = TemplateOptions(options, self.today)
        source = ModelSource(name, revision, recipe.dtype, recipe.load_in_4bit, template)
        return self._sources.setdefault(digest([name, options]), source)

    def identity(self, model: ModelConfig) -> Any:
        return model_identity(model, self.source(model))

    def chat(self, model: ModelConfig) -> ChatFormat | None:
        """None for an endpoint, which tokenises for itself."""
        return None if model.base_url else self.source(model).chat

    def check(self, model: ModelConfig, tasks: Sequence[Task]) -> list[int]:
        """Refuses prompts that are too long. Gives their lengths, if they can be known."""
        if not (chat := self.chat(model)):
            start_sampler(model, self.source(model), self.recipe.sampler).close()  # It sends no request.
            return []
        lengths, limit = (
            [len(chat.prompt(t.messages).token_ids) for t in tasks],
            self.recipe.max_prompt_tokens,
        )
        longest = max(lengths)
        culprit = f"the prompt of problem {tasks[lengths.index(longest)].problem.id} has {longest} tokens"
        if over := {task.problem.id for task, length in zip(tasks, lengths, strict=True) if length > limit}:
            raise InputError(
                f"{len(over)} prompt(s) exceed max_prompt_tokens={limit}: {culprit}. "
                "Prompts are never cut; raise the limit or remove those problems"
            )
        self.reserve(model, longest, culprit)
        return lengths

    def reserve(self, model: ModelConfig, prompt_tokens: int, culprit: str) -> None:
        source, new_tokens = self.source(model), self.recipe.most_new_tokens
        window = _window(source)
        if window and prompt_tokens + new_tokens > window:
            raise InputError(
                f"{source.name} reads {window} tokens, but {culprit} and max_new_tokens is {new_tokens}"
            )
        self.local[source.name], self.longest_prompt = source, max(self.longest_prompt, prompt_tokens)

    @property
    def uses_vllm(self) -> bool:
        source, backend = self.source(self.recipe.own_model), self.recipe.sampler.backend
        return not why_builtin(backend, source, self.rank, source.device.type == "cuda", source.dtype)

    def check_installed(self) -> None:
        """Apart from `check`, so that a machine without these can plan for another."""
        if self.local and self.recipe.load_in_4bit:
            require("bitsandbytes", "load_in_4bit", "qlora")
        if self.local and self.uses_vllm:
            require_vllm()

    def solver(self, model: ModelConfig | None = None) -> Solver:
        """By default for the recipe's own model."""
        recipe, model = self.recipe, model or self.recipe.own_model
        if not self._running or self._running[0] != model:
            self.check_installed()
            self.close(keeping=self.source(model))
            vllm = self._engine_limits(model) if not model.base_url and self.uses_vllm else None
            sampler = start_sampler(model, self.source(model), recipe.sampler, vllm)
            self._running = model, Solver(sampler, self.chat(model), self._grader, recipe.seed)
        return self._running[1]

    def close(self, keeping: ModelSource | None = None) -> None:
        """Also unloads the weights of every model but one."""
        if self._running:
            self._running[1].sampler.close()
            self._running = None
        for source in self._sources.values():
            if source is not keeping:
                source.unload()
        release_memory()

    def _engine_limits(self, model: ModelConfig) -> dict[str, int]:
        longest = self.longest_prompt + self.recipe.most_new_tokens
        return {
            # vLLM compiles the model anew for each length, so data sets share a power of two.
            "max_model_len": min(1 << (longest - 1).bit_length(), _window(self.source(model)) or longest),
            "max_lora_rank": self.rank if model.model == self.recipe.model else 0,
            "seed": self.recipe.seed,
        }


def _window(source: ModelSource) -> int | None:
    return getattr(source.config.get_text_config(), "max_position_embeddings", None)


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
