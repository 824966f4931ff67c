"""Everything about a run that can be settled, and refused, before any weights load."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import torch

from manymodes.collect.ready_made import load_ready_made
from manymodes.config.formats import for_format
from manymodes.config.schema import DataConfig, Recipe, StageName, TeacherConfig
from manymodes.data import load_splits
from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.pipeline.fitting import fit
from manymodes.pipeline.memory import GB, Footprint, describe_sizes, device_bytes, lora_targets
from manymodes.processes import process_count
from manymodes.records import Problem, Splits
from manymodes.rewards import Grader
from manymodes.run_folder import RunFolder
from manymodes.sampling.vllm_engine import vllm_obstacle
from manymodes.sft.examples import select_examples
from manymodes.strategies import choose_strategy
from manymodes.styles.choice import ChosenClassifier

USABLE_SHARE, USUAL_GPU_BYTES = 0.85, 80 * GB

log = logging.getLogger(__name__)


class Plan:
    def __init__(self, recipe: Recipe, load_splits: Callable[[DataConfig], Splits] = load_splits) -> None:
        self.folder = RunFolder(Path(recipe.output))
        self.recipe = self.asked_for = recipe = for_format(recipe, self.folder.format)
        self.strategy = choose_strategy(recipe)
        self.grader = Grader(recipe.reward)
        self.splits = load_splits(recipe.data)
        self.collected = self.splits.train[: recipe.collect.max_problems]
        self.adapter_rank = recipe.lora.r * len({"sft", "grpo"} & set(recipe.stages))
        self.trains = self.adapter_rank > 0
        self.collects = bool({"collect", "sft"} & set(recipe.stages))
        if (self.trains or self.collects) and not self.splits.train:
            raise InputError("data.train must be set, unless stages is only eval")

        if recipe.load_in_4bit:
            _require("bitsandbytes", "load_in_4bit", "qlora")
        self.source = self._source(recipe.model, recipe.revision)
        self.backend = self._choose_backend()
        self.longest_prompt = self._check_lengths(self.source, self._problems_used())
        if self.trains:
            self._check_training()

        self.ready_made = self.teacher = self.teacher_source = None
        if self.collects and recipe.collect.trajectories:
            name, chat = recipe.collect.trajectories, self.source.chat
            self.ready_made = load_ready_made(name, self.collected, chat, self.grader)
            if "sft" in recipe.stages:
                select_examples(recipe, self.collected, self.ready_made, chat)
        elif self.collects and (recipe.collect.teacher or self.strategy.distilled):
            self.teacher = recipe.collect.teacher or TeacherConfig()
            if self.teacher.base_url:
                from manymodes.sampling.endpoint import EndpointSampler

                EndpointSampler(self.teacher).close()  # Checks its settings, without a request.
            else:
                self.teacher_source = self._source(self.teacher.model, None)
                self.longest_prompt = max(
                    self.longest_prompt, self._check_lengths(self.teacher_source, self.collected)
                )
        self.classifier = ChosenClassifier(recipe.styles) if recipe.styles.track else None
        self.recipe = self.fitted(on_gpu=False)

    @property
    def commits(self) -> dict[str, str | None]:
        return {
            source.name: source.commit
            for source in (self.source, self.teacher_source)
            if source and source.commit
        }

    def memory(self, on_gpu: bool = False, only: StageName | None = None) -> dict[str, float]:
        """Peak bytes by use: on this machine, or with the defaults of one with an 80 GB GPU."""
        return self._memory(self.fitted(on_gpu), on_gpu, only)

    def fitted(self, on_gpu: bool) -> Recipe:
        """The recipe with its open memory settings chosen."""
        device, limit_gb = self.source.device, self.asked_for.memory.limit_gb
        available = USUAL_GPU_BYTES if on_gpu else device_bytes(device)
        limit = limit_gb * GB if limit_gb else USABLE_SHARE * available
        on_cpu = not on_gpu and device.type == "cpu"
        return fit(self.asked_for, on_cpu, limit, lambda choice: self._memory(choice, on_gpu))

    def _memory(self, recipe: Recipe, on_gpu: bool, only: StageName | None = None) -> dict[str, float]:
        dtype = torch.bfloat16 if on_gpu and recipe.dtype == "auto" else self.source.dtype
        vllm = (
            (recipe.sampler.backend != "builtin" and not recipe.load_in_4bit)
            if on_gpu
            else self.backend == "vllm"
        )
        on_cpu = not on_gpu and self.source.device.type == "cpu"
        training = self.trains and only in (None, "sft", "grpo")
        footprint = Footprint(recipe, self.source, self.longest_prompt, dtype, vllm, on_cpu)
        phases = [footprint.parts(training)]
        if self.teacher_source and only in (None, "collect"):
            phases.append(replace(footprint, source=self.teacher_source).parts(training=False))
        return max(phases, key=lambda parts: sum(parts.values()))

    def check_memory(self, only: StageName | None = None) -> None:
        parts = self.memory(only=only)
        needed, available = sum(parts.values()), device_bytes(self.source.device)
        if self.recipe.memory.check and needed > available:
            raise InputError(
                f"This run needs about {describe_sizes(parts)}, and the {self.source.device.type} "
                f"device has {available / GB:.1f} GB. Try sampler.backend=builtin or load_in_4bit=true, and "
                "leave the memory settings and sampler.batch_size out, so that they are fitted; "
                "memory.check=false runs it regardless"
            )

    def _source(self, name: str, revision: str | None) -> ModelSource:
        # A run stays on the hub commit it began with, so that an upload cannot restart it.
        pinned = revision or self.folder.header.get("commits", {}).get(name)
        return ModelSource(name, pinned, self.recipe.dtype, self.recipe.load_in_4bit)

    def _problems_used(self) -> list[Problem]:
        training = [*self.splits.train, *self.splits.validation] if self.trains or self.collects else []
        return [*training, *self.splits.test]

    def _check_lengths(self, source: ModelSource, problems: Sequence[Problem]) -> int:
        recipe = self.recipe
        lengths = [len(source.chat.prompt(self.strategy.messages(problem)).token_ids) for problem in problems]
        longest = max(lengths)
        culprit = f"the prompt of problem {problems[lengths.index(longest)].id} has {longest} tokens"
        if longest > recipe.max_prompt_tokens:
            count = sum(length > recipe.max_prompt_tokens for length in lengths)
            raise InputError(
                f"{count} prompt(s) exceed max_prompt_tokens={recipe.max_prompt_tokens}: {culprit}. "
                "Prompts are never cut; raise the limit or remove those problems"
            )
        context = getattr(source.config.get_text_config(), "max_position_embeddings", None)
        if context and longest + recipe.most_new_tokens > context:
            raise InputError(
                f"{source.name} reads {context} tokens, but {culprit} "
                f"and max_new_tokens is {recipe.most_new_tokens}"
            )
        return longest

    def _check_training(self) -> None:
        recipe = self.recipe
        if "true" in (os.environ.get(f"ACCELERATE_USE_{name}", "").lower() for name in ("FSDP", "DEEPSPEED")):
            raise InputError("accelerate is set to shard the model; launch with --multi_gpu instead")
        found = {name.rpartition(".")[2] for name in lora_targets(recipe, self.source)}
        if missing := [name for name in recipe.lora.target_modules if name not in found]:
            raise InputError(
                f"lora.target_modules: the layers of {recipe.model} have no {', '.join(missing)}"
            )
        prompts = recipe.grpo.prompts_per_step * recipe.grpo.steps_per_generation
        if "grpo" in recipe.stages and prompts < process_count():
            log.warning("grpo samples %d problems at a time, so some processes will not sample", prompts)
        if "sft" in recipe.stages and recipe.sft.loader == "unsloth":
            _require("unsloth", "sft.loader=unsloth", "unsloth")
            if self.source.device.type != "cuda" or process_count() > 1:
                raise InputError("sft.loader=unsloth runs on one CUDA GPU only")

    def _choose_backend(self) -> str:
        wanted = self.recipe.sampler.backend
        if wanted == "builtin" or (wanted == "auto" and self.source.device.type != "cuda"):
            return "builtin"
        if obstacle := vllm_obstacle(self.source, self.adapter_rank):
            if wanted == "vllm":
                raise InputError(f"{obstacle}; set sampler.backend=builtin")
            log.warning("%s, so the built-in sampler is used", obstacle)
            return "builtin"
        _require("vllm", "Sampling with vLLM (sampler.backend=builtin does without)", "vllm")
        return "vllm"


def _require(module: str, feature: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{feature} needs {module}: install manymodes with its `{extra}` extra")
