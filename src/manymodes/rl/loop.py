"""The GRPO loop: keep rollouts in flight, and take a step whenever enough groups have landed."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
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
from manymodes.rl.guards import FreshnessGuard, GuardError, check_step
from manymodes.rl.metrics import rollout_metrics, validation_metrics
from manymodes.rl.objective import compute_gradients, sampled_kl
from manymodes.rl.rollouts import Rollouts, is_trained_on
from manymodes.rl.state import Best, TrainingState
from manymodes.runtime.distributed import is_main, on_main, progress
from manymodes.sampling.interface import Decoding
from manymodes.stats import collapse
from manymodes.store.answers import validation_file, write_trajectories
from manymodes.store.rollouts import RolloutLog, StoredGroup, stored_group
from manymodes.store.stage_folder import Checkpoints
from manymodes.strategies import posed

FRESHNESS_ROLLOUTS, FRESHNESS_TOKENS = 4, 32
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
        self._openings = [source.chat.mode_ids(mode) for mode in modes if config.spread_modes] or [()]
        self._freshness = FreshnessGuard(policy_for, self._fresh_group)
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
                    checkpointer.raise_if_failed()
                checkpointer.between_flights()

        if not state.ties.ever_untied:
            raise GuardError(f"grpo: {state.ties.diagnosis()}")
        if state.global_step < config.steps:
            log.warning("grpo ended early, at step %d: %s", state.global_step, state.ties.diagnosis())
        checkpointer.keep_last()

    def advance(self) -> Iterator[tuple[list[RolloutGroup], dict[str, float]]]:
        """Take steps until nothing is in flight. Yields their groups and metrics."""
        context, state, end = self.context, self.state, self.config.flight_end(self.state.global_step)
        self._sync_sampler()
        self._freshness.observe(state.global_step, self._synced)
        rollouts = Rollouts(context.recipe, self.solver, context.reward, state, self._openings, end)
        with closing(rollouts):
            while state.global_step < end and not self._ended:
                started = time.perf_counter()
                self._sync_sampler()
                groups, values = rollouts.deal()
                values["sampling_seconds"] = time.perf_counter() - started
                values |= self.step(groups, int(values["staleness"]))
                state.lookahead.observe(values, self.config.steps_per_generation)
                if self._ended:
                    rollouts.close()  # The last validation needs the sampler.
                yield groups, rollout_metrics(groups) | values

    def step(self, groups: list[RolloutGroup], staleness: int) -> dict[str, float]:
        """`staleness` counts the updates since the oldest group began."""
        config, state, started = self.config, self.state, time.perf_counter()
        state.ties.observe(groups)
        if state.ties.groups >= config.max_tied_groups and not state.ties.mastered:
            raise GuardError(
                f"grpo: {state.ties.diagnosis()}. To go on regardless, raise grpo.max_tied_groups"
            )
        trainable = [group for group in groups if is_trained_on(group, config)]
        values = compute_gradients(
            trainable, self.policy, self.reference, config, self.context.recipe.max_new_tokens
        )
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
        trainable = [group for group in groups if is_trained_on(group, self.config)]
        own = zip(trainable, advantages_of(trainable, self.config), strict=True)
        left_out = [(g, [0.0] * len(g.rewards)) for g in groups if not is_trained_on(g, self.config)]
        return [
            stored_group(self.state.global_step, group, posed(group.problem), advantages)
            for group, advantages in [*((group, each.rollouts) for group, each in own), *left_out]
        ]

    def _fresh_group(self, purpose: str) -> RolloutGroup:
        [task] = self.context.tasks(self.context.splits.train[:1])
        request = self.solver.request(task, FRESHNESS_ROLLOUTS, purpose)
        decoding = Decoding(
            min(FRESHNESS_TOKENS, self.context.recipe.max_new_tokens), self.config.temperature
        )
        return self.solver.graded(task, request, *self.solver.sampler.sample([request], decoding))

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
