"""The GRPO loop: sample groups for the next few steps, then reward them and take those steps."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

import torch

from manymodes.config.schema import Recipe
from manymodes.engine.lora import frozen_policy, trainable_policy, trained_adapter
from manymodes.engine.metrics import Metrics
from manymodes.engine.solver import Solver
from manymodes.engine.wandb_run import WandbRun
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.records import Problem, RolloutGroup, Splits, Trajectory
from manymodes.rewards.terms import Reward
from manymodes.rl.checkpointing import Checkpointer
from manymodes.rl.guards import FreshnessGuard, GuardError, check_step, outran_its_rollouts
from manymodes.rl.objective import compute_gradients, sampled_kl
from manymodes.rl.state import Best, TrainingState
from manymodes.runtime.distributed import on_main, progress
from manymodes.sampling.interface import Decoding
from manymodes.stats import outcome_rates
from manymodes.store.answers import validation_file, write_trajectories
from manymodes.store.stage_folder import Checkpoints
from manymodes.strategies import Task, choose_strategy

ON_POLICY_BATCHES = 16
KL_POINTS, LEAST_KL_INTERVAL = 50, 4

Observer = Callable[[Sequence[Problem], Sequence[Trajectory]], dict[str, float]]

log = logging.getLogger(__name__)


class GrpoLoop:
    def __init__(
        self, recipe: Recipe, source: ModelSource, parent: Adapter, solver: Solver, reward: Reward
    ) -> None:
        """`parent` is the SFT adapter, or empty. It is the starting point and the reference for KL."""
        self.recipe, self.config = recipe, recipe.grpo
        self.source, self.parent, self.solver = source, parent, solver
        self.policy = trainable_policy(source, parent, recipe, self.config.temperature)
        policy_for = partial(frozen_policy, source, recipe=recipe, temperature=self.config.temperature)
        self.reference = policy_for(parent)
        self.state = TrainingState(self.policy.parameters, self.config)
        self._reward, self._strategy = reward, choose_strategy(recipe)
        self._freshness = FreshnessGuard(policy_for)
        self._synced, self._synced_step = Adapter(), -1

    def train(self, splits: Splits, folder: Path, wandb: WandbRun, observe: Observer) -> None:
        validate = partial(self._validate, splits.validation, folder, observe)
        config, state, checkpoints = self.config, self.state, Checkpoints(folder)
        if checkpoints.latest:
            state.load(checkpoints.latest)
        metrics = Metrics(folder, wandb, keep_lines=state.global_step + 1 if checkpoints.latest else 0)
        if not checkpoints.latest:
            metrics.log(0, validate())

        stream = state.curriculum.stream(splits.train, self.recipe.seed)
        checkpointer = Checkpointer(state, folder, config.save_steps)
        with checkpointer.saving_on_interruption(), progress("grpo", config.steps, state.global_step) as bar:
            while not self._ended:
                for values in self.advance(stream):
                    if state.global_step % config.eval_steps == 0 or self._ended:
                        values |= validate()
                        self._keep_if_best(values.get("validation/accuracy"))
                    metrics.log(state.global_step, values)
                    bar.set_postfix(reward=values["reward"], tied=values["tied"], refresh=False)
                    bar.update()
                checkpointer.between_batches()

        if not state.ties.ever_untied:
            raise GuardError(f"grpo: {state.ties.diagnosis()}")
        if state.global_step < config.steps:
            log.warning("grpo ended early, at step %d: %s", state.global_step, state.ties.diagnosis())
        checkpointer.keep_last()

    def advance(self, problems: Iterator[Problem]) -> Iterator[dict[str, float]]:
        """Sample for `steps_per_generation` steps at once, and take them. Yields each one's metrics."""
        config, first, started = self.config, self.state.global_step, time.perf_counter()
        ahead = config.steps_per_generation if first >= self.state.on_policy_until else 1
        steps = range(first, min(first + ahead, config.steps))
        purposes = [f"grpo {step}" for step in steps for _ in range(config.prompts_per_step)]
        decoding = Decoding(self.recipe.max_new_tokens, config.temperature)
        self._sync_sampler()
        tasks = [Task(problem, self._strategy) for problem in islice(problems, len(purposes))]
        groups = self.solver.solve(tasks, decoding, config.num_generations, purposes)
        self._freshness.observe(first, groups, self._synced)
        sampling = {"sampling_seconds": (time.perf_counter() - started) / len(steps)}

        taken = []
        for staleness in range(len(steps)):
            if not self._ended:
                batch = groups[staleness * config.prompts_per_step :][: config.prompts_per_step]
                taken.append(self.step(batch, staleness))
                yield taken[-1] | sampling
        if outran_its_rollouts(taken):
            self.state.on_policy_until = steps.stop + ON_POLICY_BATCHES * ahead

    def step(self, sampled: list[RolloutGroup], staleness: int) -> dict[str, float]:
        """`staleness` counts the updates since the groups were sampled."""
        config, state, started = self.config, self.state, time.perf_counter()
        rewards, terms = on_main(lambda: self._reward(sampled, state))
        groups = [replace(group, rewards=own) for group, own in zip(sampled, rewards, strict=True)]
        state.ties.observe(groups)
        if state.ties.groups >= config.max_tied_groups and not state.ties.mastered:
            raise GuardError(
                f"grpo: {state.ties.diagnosis()}. To go on regardless, raise grpo.max_tied_groups"
            )
        if config.rest_tied_problems:
            state.curriculum.rest_tied(groups)

        values = compute_gradients(groups, self.policy, self.reference, config, self.recipe.max_new_tokens)
        values["grad_norm"] = torch.nn.utils.clip_grad_norm_(state.parameters, config.max_grad_norm).item()
        values["learning_rate"] = state.schedule.get_last_lr()[0]
        values["staleness"] = staleness
        check_step(values, config)
        state.optimizer.step()
        state.schedule.step()
        state.global_step += 1
        if not config.beta and state.global_step % max(LEAST_KL_INTERVAL, config.steps // KL_POINTS) == 0:
            values["kl"] = sampled_kl(groups[0], self.reference)

        return {
            "reward": fmean(reward for group in groups for reward in group.rewards),
            **terms,
            "tied": fmean(group.tied for group in groups),
            **outcome_rates([trajectory for group in groups for trajectory in group.trajectories]),
            **values,
            "training_seconds": time.perf_counter() - started,
        }

    def answer(self, problems: Sequence[Problem]) -> list[Trajectory]:
        """Greedily, by the present policy."""
        self._sync_sampler()
        tasks, greedy = [Task(p, self._strategy) for p in problems], Decoding(self.recipe.max_new_tokens, 0)
        with progress("validation", len(tasks), unit="problem", keep=False) as bar:
            groups = self.solver.solve(tasks, greedy, 1, "validation", bar.update)
        return [group.trajectories[0] for group in groups]

    def _validate(self, problems: Sequence[Problem], folder: Path, observe: Observer) -> dict[str, float]:
        if not (answers := self.answer(problems) if problems else []):
            return {}
        on_main(lambda: write_trajectories(validation_file(folder, self.state.global_step), answers))
        rates = {f"validation/{name}": rate for name, rate in outcome_rates(answers).items()}
        return rates | observe(problems, answers)

    @property
    def _ended(self) -> bool:
        return (
            self.state.global_step >= self.config.steps
            or self.state.ties.groups >= self.config.max_tied_groups
        )

    def _sync_sampler(self) -> None:
        if self._synced_step != self.state.global_step:
            self._synced = Adapter.stack([self.parent, trained_adapter(self.policy.model)])
            self._synced_step = self.state.global_step
            self.solver.sampler.use(self._synced)

    def _keep_if_best(self, accuracy: float | None) -> None:
        """Among equals, and without validation problems, the latest wins."""
        if (accuracy or 0) >= (self.state.best.accuracy or 0):
            self.state.best = Best(self.state.global_step, accuracy, trained_adapter(self.policy.model))
