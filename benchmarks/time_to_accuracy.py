"""Seconds of GRPO to reach the same validation accuracy: TRL, and manymodes with and without its shortcuts.

All start from the recipe's SFT model and take the same steps on the same problems, for each seed. Validation
is greedy, by one sampler and grader, and is not timed. A curve is the mean over the seeds. The target lies
80% of the way from the starting accuracy to where the first contestant's curve ends.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

import harness
import numpy as np
import peers
from harness import Clock, Figures
from product import changed, context_of, start_loop
from scratch import scratch_recipe
from transformers import TrainerCallback

from manymodes.config.loading import dump_recipe, load_recipe
from manymodes.config.schema import GrpoConfig, Recipe
from manymodes.engine.lora import trained_adapter
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute
from manymodes.rl.curriculum import Curriculum
from manymodes.sampling.interface import Decoding

SHARE_OF_GAIN = 0.8
SHORTCUTS = {
    "on-policy": (False, False),
    "ahead": (True, False),
    "resting": (False, True),
    "ahead-resting": (True, True),
}


def our_training(recipe: Recipe, clock: Clock) -> None:
    context = context_of(recipe)
    loop = start_loop(context)
    problems = loop.state.curriculum.stream(context.splits.train, recipe.seed)
    clock.report(0, accuracy=fmean(each.correct for each in loop.answer(context.splits.validation)))
    while True:
        clock.start()
        validation_step = loop.state.global_step + recipe.grpo.eval_steps
        while loop.state.global_step < validation_step:
            list(loop.advance(problems))
        clock.report(
            clock.elapsed(), accuracy=fmean(each.correct for each in loop.answer(context.splits.validation))
        )


def peer_training(recipe: Recipe, setting: peers.Setting, clock: Clock) -> None:
    context, config = context_of(recipe), recipe.grpo
    solver, train = context.samplers.solver(), context.splits.train
    stream = Curriculum().stream(train, recipe.seed)
    problems = [next(stream) for _ in range(config.steps * config.prompts_per_step)]

    def reward(completion_ids: list[list[int]], index: list[int], **_: Any) -> list[float]:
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
        clock.report(seconds, accuracy=fmean(group.grades[0].correct for group in groups))
        clock.start()

    class Validation(TrainerCallback):
        def on_train_begin(self, *_: Any, model: Any, **__: Any) -> None:
            report(0, model)

        def on_step_end(self, _arguments: Any, state: Any, *_: Any, model: Any, **__: Any) -> None:
            if state.global_step % config.eval_steps == 0:
                report(clock.elapsed(), model)

    rows = [
        {"prompt": context.strategy.messages(each), "index": index} for index, each in enumerate(problems)
    ]
    peers.grpo_trainer(recipe, setting, rows, reward, callbacks=[Validation()]).train()


def after_sft(options: argparse.Namespace, scratch: Path) -> Recipe:
    """The recipe's GRPO stage, on its merged SFT model."""
    name = options.recipe or scratch / "recipe.yaml"
    if not options.recipe:
        name.write_text(dump_recipe(scratch_recipe(scratch)))
    recipe = load_recipe(str(name), [*options.overrides, f"output={scratch / 'sft'}"])
    if "sft" in recipe.stages:
        execute(Plan(recipe.model_copy(update={"stages": ("sft", "export")})))
        recipe = recipe.model_copy(update={"model": str(scratch / "sft/merged"), "revision": None})
    dtype = str(context_of(recipe).source.dtype).removeprefix("torch.")
    return recipe.model_copy(update={"stages": ("grpo",), "dtype": dtype, "output": str(scratch / "grpo")})


def contestant(name: str, recipe: Recipe, options: argparse.Namespace) -> harness.Work:
    if name == "trl":
        settings = peers.grpo_settings(recipe.grpo.prompts_per_step * recipe.grpo.num_generations)
        return peers.work(peer_training, recipe, settings[options.peer])
    ahead, resting = SHORTCUTS[name]
    shortcuts = {"steps_per_generation": options.ahead if ahead else 1, "rest_tied_problems": resting}
    return partial(our_training, changed(recipe, grpo=shortcuts))


def curve(runs: list[list[Figures]]) -> Figures:
    return {
        "seconds": np.mean(
            [list(accumulate(lap["seconds"] for lap in run)) for run in runs], axis=0
        ).tolist(),
        "accuracy": np.mean([[lap["accuracy"] for lap in run] for run in runs], axis=0).tolist(),
        "final_accuracies": [run[-1]["accuracy"] for run in runs],
    }


def seconds_to(target: float, seconds: list[float], accuracy: list[float]) -> float | None:
    """Where the curve first crosses the target, between the two validations around it."""
    if accuracy[0] >= target or max(accuracy) < target:
        return None
    after = next(index for index, value in enumerate(accuracy) if value >= target)
    return float(np.interp(target, accuracy[after - 1 : after + 1], seconds[after - 1 : after + 1]))


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    recipe = after_sft(options, scratch)
    if recipe.grpo.eval_steps % options.ahead or recipe.grpo.steps % recipe.grpo.eval_steps:
        raise SystemExit("--ahead must divide grpo.eval_steps, and that must divide grpo.steps")
    seeded = [recipe.model_copy(update={"seed": seed}) for seed in range(options.seeds)]
    turns = recipe.grpo.steps // recipe.grpo.eval_steps + 1
    runs = [
        harness.take_turns({name: contestant(name, each, options) for name in options.contestants}, turns)
        for each in seeded
    ]
    curves = {name: curve([run[name] for run in runs]) for name in options.contestants}
    first = curves[options.contestants[0]]
    target = first["accuracy"][0] + SHARE_OF_GAIN * (first["accuracy"][-1] - first["accuracy"][0])
    for each in curves.values():
        each["seconds_to_target"] = seconds = seconds_to(target, each["seconds"], each["accuracy"])
        each["speedup"] = first["seconds_to_target"] / seconds if seconds else None
    return {"target": target, **curves}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--recipe", help="default: a small model trained from scratch")
    parser.add_argument("--contestants", nargs="+", choices=["trl", *SHORTCUTS], default=["trl", *SHORTCUTS])
    parser.add_argument("--peer", choices=peers.grpo_settings(1), default="one-micro-batch")
    parser.add_argument("--ahead", type=int, default=GrpoConfig().steps_per_generation)
    parser.add_argument("--seeds", type=int, default=3)
    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
