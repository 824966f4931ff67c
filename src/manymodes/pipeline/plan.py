"""Everything about a run that can be settled, and refused, before any weights load."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch

from manymodes.collect.ready_made import load_ready_made
from manymodes.collect.stage import collection_tasks
from manymodes.config.formats import for_format
from manymodes.config.schema import ADAPTER_STAGES, DataConfig, Recipe, StageName, TeacherConfig
from manymodes.data import load_splits
from manymodes.errors import InputError
from manymodes.evaluation.breakdown import check_columns
from manymodes.models.source import ModelSource
from manymodes.pipeline.borrowed import check_borrowed
from manymodes.pipeline.fitting import fit
from manymodes.pipeline.guests import Guest
from manymodes.pipeline.lengths import check_lengths, prompt_lengths
from manymodes.pipeline.memory import GB, Footprint, describe_sizes, device_bytes
from manymodes.pipeline.support import check_training, choose_backend, require
from manymodes.records import Problem, Splits, Trajectory
from manymodes.rewards import Grader
from manymodes.run_folder import RunFolder
from manymodes.sft.examples import select_examples
from manymodes.strategies import Task, choose_strategy, collection_strategies
from manymodes.styles.choice import ChosenClassifier

USABLE_SHARE, USUAL_GPU_BYTES = 0.85, 80 * GB


class Plan:
    def __init__(self, recipe: Recipe, load_splits: Callable[[DataConfig], Splits] = load_splits) -> None:
        self.folder = RunFolder(Path(recipe.output))
        self.recipe = self.asked_for = recipe = for_format(recipe, self.folder.format)
        self.strategy, self.collection = choose_strategy(recipe), collection_strategies(recipe)
        self.grader = Grader(recipe.reward)
        self.splits = load_splits(recipe.data)
        check_columns(recipe.eval.by, self.splits.test)
        self.collected = self.splits.train[: recipe.collect.max_problems]
        self.collects = recipe.collects
        self.samples = self.collects and (not recipe.collect.trajectories or recipe.collect.also_sample)
        stacked = len(recipe.adapters)
        self.trains = stacked > 0 or (recipe.uses_meta_thinker and not recipe.typed.meta_thinker)
        if (self.trains or self.collects) and not self.splits.train:
            raise InputError("data.train must be set, unless stages is only eval")

        self.source = self._source(recipe.model, recipe.revision)
        self.memory_folder = Path(recipe.typed.memory or recipe.output, "memory")
        self.meta_folder = Path(recipe.typed.meta_thinker or recipe.output, "meta")
        self.borrowed_meta, meta_rank = check_borrowed(recipe, self.source, self.splits.test)
        self.adapter_rank = max(recipe.lora.r * max(stacked, self.trains), meta_rank)
        self.backend, self.longest_prompt = "builtin", 0
        if recipe.hosted:
            self._guest(recipe.hosted, "endpoint", ())
        else:
            self._check_own_model()
        distilled = self.strategy.distilled and not self.collection
        teacher = recipe.collect.teacher or (TeacherConfig() if distilled else None)
        self.teacher = self._guest(teacher if self.samples else None, "collect.teacher", self.collected)
        self.reasoner = self._guest(
            recipe.typed.reasoner if recipe.is_typed else None, "typed.reasoner", self.splits.test
        )
        self.ready_made = self._ready_made()
        self.classifier = ChosenClassifier(recipe.styles) if recipe.styles.track else None
        checks = self.collection and recipe.typed.check == "classifier"
        self.checker = (self.classifier or ChosenClassifier(recipe.styles)).fast if checks else None
        self.recipe = recipe if recipe.hosted else self.fitted(on_gpu=False)

    @property
    def identity(self) -> Any:
        return self.recipe.hosted.identity if self.recipe.hosted else self.source.identity

    @property
    def commits(self) -> dict[str, str | None]:
        guests = (guest.source for guest in (self.teacher, self.reasoner) if guest)
        sources = [None if self.recipe.hosted else self.source, *guests]
        return {source.name: source.commit for source in sources if source and source.commit}

    def memory(self, on_gpu: bool = False, only: StageName | None = None) -> dict[str, float]:
        """Peak bytes by use: on this machine, or with the defaults of one with an 80 GB GPU."""
        return self._memory(self.fitted(on_gpu) if on_gpu else self.recipe, on_gpu, only)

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
        training = self.trains and (
            only in (None, *ADAPTER_STAGES) or (only == "eval" and recipe.uses_meta_thinker)
        )
        footprint = Footprint(recipe, self.source, self.longest_prompt, dtype, vllm, on_cpu)
        phases = [footprint.parts(training)]
        for guest, stage in ((self.teacher, "collect"), (self.reasoner, "eval")):
            if guest and guest.source and only in (None, stage):
                phases.append(replace(footprint, source=guest.source).parts(training=False))
        return max(phases, key=lambda parts: sum(parts.values()))

    def check_memory(self, only: StageName | None = None) -> None:
        if self.recipe.hosted:
            return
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

    def _check_own_model(self) -> None:
        if self.recipe.load_in_4bit:
            require("bitsandbytes", "load_in_4bit", "qlora")
        self.backend = choose_backend(self.recipe, self.source, self.adapter_rank)
        training = [*self.splits.train, *self.splits.validation] if self.trains or self.collects else []
        self._check_lengths(self.source, [*training, *self.splits.test])
        if self.trains:
            check_training(self.recipe, self.source)

    def _guest(self, config: TeacherConfig | None, section: str, problems: Sequence[Problem]) -> Guest | None:
        if config is None:
            return None
        if config.base_url:
            from manymodes.sampling.endpoint import EndpointSampler

            EndpointSampler(config, section).close()  # Checks its settings, without a request.
            return Guest(config, section, None)
        source = self._source(config.model, None)
        self._check_lengths(source, problems)
        return Guest(config, section, source)

    def _check_lengths(self, source: ModelSource, problems: Sequence[Problem]) -> None:
        tasks = [Task(problem, self.strategy) for problem in problems]
        lengths = prompt_lengths(source, tasks)
        # Other strategies add the same to every problem of a kind, so the longest of each kind stands for it.
        longest = {
            task.problem.kind: task.problem
            for _, task in sorted(zip(lengths, tasks, strict=True), key=itemgetter(0))
        }
        others = collection_tasks(self.recipe, list(longest.values()))
        found = check_lengths(
            self.recipe, source, [*tasks, *others], [*lengths, *prompt_lengths(source, others)]
        )
        self.longest_prompt = max(self.longest_prompt, found)

    def _ready_made(self) -> list[Trajectory]:
        recipe = self.recipe
        if not (self.collects and recipe.collect.trajectories):
            return []
        chat = self.source.chat
        ready = load_ready_made(
            recipe.collect.trajectories, self.collected, chat, self.grader, self.collection
        )
        if "sft" in recipe.stages and not self.samples:
            select_examples(recipe, self.collected, ready, chat)
        return ready
