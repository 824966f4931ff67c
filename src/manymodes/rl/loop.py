"""The GRPO loop: sample groups for the next few steps, and take those steps."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from manymodes.engine.context import Context
from manymodes.engine.lora import frozen_policy, publish_adapter, trainable_policy, trained_adapter
from manymodes.engine.metrics import Metrics
from manymodes.engine.solver import Solver
from manymodes.models.adapter import Adapter
from manymodes.records import Problem, RolloutGroup, Trajectory
from manymodes.rl.advantages import advantages_of
from manymodes.rl.checkpointing import Checkpointer, kept_folder
from manymodes.rl.curriculum import Curriculum
from manymodes.rl.guards import FreshnessGuard, GuardError, check_step, outran_its_rollouts
from manymodes.rl.metrics import rollout_metrics, validation_metrics
from manymodes.rl.objective import compute_gradients, sampled_kl
from manymodes.rl.rollouts import Rollouts
from manymodes.rl.state import Best, TrainingState
from manymodes.runtime.distributed import is_main, on_main, progress
from manymodes.sampling.interface import Decoding
from manymodes.stats import collapse
from manymodes.store.answers import validation_file, write_trajectories
from manymodes.store.rollouts import RolloutLog, StoredGroup, stored_group
from manymodes.store.stage_folder import Checkpoints
from manymodes.strategies import posed

ON_POLICY_BATCHES = 16
KL_POINTS, LEAST_KL_INTERVAL = 50, 4

Observer = Callable[[Sequence[Problem], Sequence[Trajectory]], dict[str, float]]

log = logging.getLogger(__name__)


class GrpoLoop:
    def __init__(self, context: Context, solver: Solver, parent: Adapter, modes: Sequence[str] = ()) -> None:
        """`parent` is the SFT adapter or empty: the start, and the reference for KL. It knows `modes`."""
        recipe, source, config = context.recipe, context.source, context.recipe.grpo
        self.context, self.config, self.parent, self._modes = context, config, parent, modes
        self.solver = solver
        self.policy = trainable_policy(source, parent, recipe, config.temperature)
        policy_for = partial(frozen_policy, source, recipe=recipe, temperature=config.temperature)
        self.reference = policy_for(parent)
        curriculum = Curriculum(context.splits.train, recipe.seed, config.num_generations)
        self.state = TrainingState(self.policy.parameters, config, curriculum)
        openings = [source.chat.mode_ids(mode) for mode in modes if config.spread_modes] or [()]
        self._rollouts = Rollouts(recipe, self.solver, context.reward, curriculum, openings)
        self._freshness = FreshnessGuard(policy_for)
        self._synced, self._synced_step = Adapter(), -1

    def train(self, folder: Path, observe: Observer) -> None:
        config, state, checkpoints = self.config, self.state, Checkpoints(folder)
        if checkpoints.latest:
            state.load(checkpoints.latest)
        metrics = Metrics(folder, self.context.wandb, state.global_step + 1 if checkpoints.latest else 0)
        allowance = config.rollouts_mb * 1e6 / config.steps
        rollouts = RolloutLog(folder, state.global_step, allowance) if is_main() else None
        if not checkpoints.latest:
            metrics.log(0, self._validate(folder, observe))

        checkpointer = Checkpointer(state, folder, config.save_steps)
        with checkpointer.saving_on_interruption(), progress("grpo", config.steps, state.global_step) as bar:
            while not self._ended:
                for groups, values in self.advance():
                    if state.global_step % config.eval_steps == 0 or self._ended:
                        values |= self._validate(folder, observe)
                        self._keep(folder, values.get("validation/accuracy"))
                    metrics.log(state.global_step, values)
                    if rollouts:
                        rollouts.add(self._as_stored(groups))
                    bar.set_postfix(reward=values["reward"], tied=values["tied"], refresh=False)
                    bar.update()
                checkpointer.between_batches()

        if not state.ties.ever_untied:
            raise GuardError(f"grpo: {state.ties.diagnosis()}")
        if state.global_step < config.steps:
            log.warning("grpo ended early, at step %d: %s", state.global_step, state.ties.diagnosis())
        checkpointer.keep_last()

    def advance(self) -> Iterator[tuple[list[RolloutGroup], dict[str, float]]]:
        """Sample for `steps_per_generation` steps at once, and take them. Yields their groups and metrics."""
        config, state, first, started = self.config, self.state, self.state.global_step, time.perf_counter()
        ahead = config.steps_per_generation if first >= state.on_policy_until else 1
        steps = min(ahead, config.steps - first)
        self._sync_sampler()
        self._rollouts.waiting.clear()
        self._rollouts.sample(steps * config.prompts_per_step)
        self._freshness.observe(first, list(self._rollouts.waiting), self._synced)
        sampling = (time.perf_counter() - started) / steps

        taken = []
        for staleness in range(steps):
            if self._ended:
                break
            started = time.perf_counter()
            groups, terms = self._rollouts.deal(steps - staleness, state)
            timing = {"sampling_seconds": sampling + time.perf_counter() - started}
            taken.append(self.step(groups, staleness))
            yield groups, rollout_metrics(groups) | terms | taken[-1] | timing
        if outran_its_rollouts(taken):
            state.on_policy_until = first + steps + ON_POLICY_BATCHES * ahead

    def step(self, groups: list[RolloutGroup], staleness: int) -> dict[str, float]:
        """`staleness` counts the updates since the groups were sampled."""
        config, state, started = self.config, self.state, time.perf_counter()
        state.ties.observe(groups)
        if state.ties.groups >= config.max_tied_groups and not state.ties.mastered:
            raise GuardError(
                f"grpo: {state.ties.diagnosis()}. To go on regardless, raise grpo.max_tied_groups"
            )
        trainable, most_tokens = self._rollouts.trainable(groups), self.context.recipe.max_new_tokens
        values = compute_gradients(trainable, self.policy, self.reference, config, most_tokens)
        values["grad_norm"] = torch.nn.utils.clip_grad_norm_(state.parameters, config.max_grad_norm).item()
        values["learning_rate"] = state.schedule.get_last_lr()[0]
        values["staleness"] = staleness
        check_step(values, config)
        state.optimizer.step()
        state.schedule.step()
        state.global_step += 1
        if not config.beta and state.global_step % max(LEAST_KL_INTERVAL, config.steps // KL_POINTS) == 0:
            values["kl"] = sampled_kl(groups[0], self.reference)
        return values | {"training_seconds": time.perf_counter() - started}

    def answer(self, problems: Sequence[Problem]) -> list[Trajectory]:
        """Greedily, by the present policy."""
        self._sync_sampler()
        tasks, greedy = self.context.tasks(problems), Decoding(self.context.recipe.max_new_tokens, 0)
        with progress("validation", len(tasks), unit="problem", keep=False) as bar:
            groups = self.solver.solve(tasks, greedy, 1, "validation", bar.update)
        return [group.trajectories[0] for group in groups]

    def _validate(self, folder: Path, observe: Observer) -> dict[str, float]:
        if not (problems := self.context.splits.validation):
            return {}
        answers, step = self.answer(problems), self.state.global_step
        on_main(lambda: write_trajectories(validation_file(folder, step), answers))
        if collapsed := collapse(problems, answers):
            log.warning("grpo: in the validation at step %d, %s", step, collapsed)
        return validation_metrics(answers, self._modes) | observe(problems, answers)

    def _keep(self, folder: Path, accuracy: float | None) -> None:
        """Among equals, and without validation problems, the latest is the best."""
        state, own = self.state, trained_adapter(self.policy.model)
        if (accuracy or 0) >= (state.best.accuracy or 0):
            state.best = Best(state.global_step, accuracy, own)
        if self.config.keep_checkpoints:
            both = Adapter.stack([self.parent, own])
            publish_adapter(both, self.context.source, kept_folder(folder, state.global_step))

    def _as_stored(self, groups: Sequence[RolloutGroup]) -> list[StoredGroup]:
        trainable, step = self._rollouts.trainable(groups), self.state.global_step
        own = zip(trainable, advantages_of(trainable, self.config), strict=True)
        left_out = [(group, [0.0] * len(group.rewards)) for group in groups if group not in trainable]
        return [
            stored_group(step, group, posed(group.problem), advantages)
            for group, advantages in [*((group, each.rollouts) for group, each in own), *left_out]
        ]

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
