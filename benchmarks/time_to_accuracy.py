"""Tokens and seconds of GRPO to reach the same accuracy: TRL, and manymodes in several settings.

All start from one model of a task in habits.py, for each seed. Validation is greedy, by one sampler and
grader, and is not timed. A curve is the mean over the seeds. The target is where that of `plain` ends.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import harness
import numpy as np
import peers
from habits import TASKS, habits_recipe, modes_of
from harness import Clock, Figures
from product import changed, context_of, start_loop, steps_of
from scipy.stats import ttest_rel
from transformers import TrainerCallback

from manymodes.config.loading import load_recipe
from manymodes.config.schema import Recipe
from manymodes.engine.lora import trained_adapter
from manymodes.rl.curriculum import Curriculum
from manymodes.sampling.interface import Decoding

VALIDATIONS = 10
ALLOCATION = ("prompts_per_step", "num_generations", "rest_tied_problems")


def settings_of(name: str, plain: Recipe) -> dict[str, Any]:
    """`plain` is TRL's algorithm. The recommended settings take fewer and surer steps, at twice the rate."""
    on_policy, grpo = {"steps_per_generation": 1}, plain.grpo
    recommended = load_recipe("recommended", []).grpo.model_dump(include=set(ALLOCATION))
    return {
        "plain": on_policy,
        "default": {},
        "recommended": recommended | {"steps": grpo.steps // 5, "learning_rate": 2 * grpo.learning_rate},
        "mode-aware": on_policy | {"spread_modes": True},
    }[name]


def our_training(recipe: Recipe, settings: dict[str, Any], modes: Sequence[str], clock: Clock) -> None:
    interval = settings.get("steps", recipe.grpo.steps) // VALIDATIONS
    settings = settings | {"eval_steps": interval, "save_steps": interval}
    context = context_of(changed(recipe, grpo=settings | {"spread_modes": False}))
    # These models learnt their modes in pretraining, for which a recipe has no word.
    context.recipe = context.recipe.model_copy(update={"grpo": recipe.grpo.model_copy(update=settings)})
    loop, tokens = start_loop(context, modes), 0

    taken = steps_of(loop)
    clock.start()
    for turn in count(1):
        seconds = clock.elapsed()
        accuracy = fmean(each.correct for each in loop.answer(context.splits.validation))
        clock.report(seconds, accuracy=accuracy, tokens=tokens)
        clock.start()
        while loop.state.global_step < turn * loop.config.steps // VALIDATIONS:
            tokens += sum(each.length for group in next(taken)[0] for each in group.completions)


def peer_training(recipe: Recipe, setting: peers.Setting, clock: Clock) -> None:
    context, config, lengths = context_of(recipe), recipe.grpo, []
    solver, curriculum = context.samplers.solver(), Curriculum(context.splits.train, recipe.seed, 2)
    problems = [problem for _, problem in curriculum.draw(config.steps * config.prompts_per_step)]

    def reward(completion_ids: list[list[int]], index: list[int], **_: Any) -> list[float]:
        lengths.extend(map(len, completion_ids))
        completions = (context.source.chat.completion(each, ()) for each in completion_ids)
        return [
            float(context.grader.grade(problems[i], c).correct)
            for i, c in zip(index, completions, strict=True)
        ]

    def report(seconds: float, model: Any) -> None:
        solver.sampler.use(trained_adapter(model))
        groups = solver.solve(
            context.tasks(context.splits.validation), Decoding(recipe.max_new_tokens, 0), 1, "validation"
        )
        clock.report(seconds, accuracy=fmean(g.grades[0].correct for g in groups), tokens=sum(lengths))
        clock.start()

    class Validation(TrainerCallback):
        def on_train_begin(self, *_: Any, model: Any, **__: Any) -> None:
            report(0, model)

        def on_step_end(self, _arguments: Any, state: Any, *_: Any, model: Any, **__: Any) -> None:
            if state.global_step % (config.steps // VALIDATIONS) == 0:
                report(clock.elapsed(), model)

    rows = [
        {"prompt": context.strategy.messages(each), "index": index} for index, each in enumerate(problems)
    ]
    peers.grpo_trainer(recipe, setting, rows, reward, callbacks=[Validation()]).train()


def contestant(name: str, recipe: Recipe, options: argparse.Namespace) -> harness.Work:
    if name == "trl":
        settings = peers.grpo_settings(recipe.grpo.prompts_per_step * recipe.grpo.num_generations)
        return peers.work(peer_training, recipe, settings[options.peer])
    return partial(our_training, recipe, settings_of(name, recipe), modes_of(options.task))


def curve(runs: list[list[Figures]]) -> Figures:
    means = {name: np.mean([[lap[name] for lap in run] for run in runs], axis=0) for name in runs[0][0]}
    return {
        "seconds": means["seconds"].cumsum().tolist(),
        "tokens": means["tokens"].tolist(),
        "accuracy": means["accuracy"].tolist(),
        "final_accuracies": [run[-1]["accuracy"] for run in runs],
    }


def cost_of(target: float, costs: list[float], accuracy: list[float]) -> float | None:
    """Where the curve first reaches the target, between the two validations around it."""
    if accuracy[0] >= target or max(accuracy) < target:
        return None
    after = next(index for index, value in enumerate(accuracy) if value >= target)
    return float(np.interp(target, accuracy[after - 1 : after + 1], costs[after - 1 : after + 1]))


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    recipe = changed(habits_recipe(options.task, scratch, options.task_seed), grpo={"steps": options.steps})
    seeded = [recipe.model_copy(update={"seed": seed}) for seed in range(options.seeds)]
    names = list(dict.fromkeys(["plain", *options.contestants]))
    runs = [
        harness.take_turns({name: contestant(name, each, options) for name in names}, VALIDATIONS + 1)
        for each in seeded
    ]
    curves = {name: curve([run[name] for run in runs]) for name in names}
    plain = curves["plain"]
    for name, each in curves.items():
        for cost in ("seconds", "tokens"):
            each[f"{cost}_to_target"] = cost_of(plain["accuracy"][-1], each[cost], each["accuracy"])
        if name != "plain" and options.seeds > 1:
            each["p_against_plain"] = ttest_rel(each["final_accuracies"], plain["final_accuracies"]).pvalue
    return curves


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=TASKS, default="half-right")
    parser.add_argument("--task-seed", type=int, default=1, help="0 and 100 served to choose the settings")
    names = ["trl", "default", "recommended", "mode-aware"]
    parser.add_argument("--contestants", nargs="+", choices=names, default=["trl", "recommended"])
    parser.add_argument("--peer", choices=peers.grpo_settings(1), default="one-micro-batch")
    parser.add_argument("--steps", type=int, default=600, help=f"of `plain`; a multiple of {5 * VALIDATIONS}")
    parser.add_argument("--seeds", type=int, default=5)
    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
