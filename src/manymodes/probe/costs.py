"""The time of a plan's remaining work, from the rates of a trial."""

from contextlib import suppress
from math import ceil
from statistics import fmean

from manymodes.collect.stage import Collect
from manymodes.errors import InputError
from manymodes.pipeline.plan import Plan
from manymodes.probe.trial import Trial
from manymodes.rl.rollouts import MOST_DRAWS
from manymodes.sft.examples import select_targets

MIXED_AFTER_SFT = 0.5
"""The least share of mixed groups that is assumed of a model that has yet to be trained."""


def stage_minutes(plan: Plan, trial: Trial, mixed: float) -> dict[str, float]:
    """Of sampling and training. A teacher is taken to be as fast as the model."""
    context, recipe, splits = plan.context, plan.recipe, plan.context.splits
    prompt = fmean(len(group.prompt.token_ids) for group in trial.groups)
    own_length = fmean(each.length for each in trial.trajectories)
    examples, length = _sft_examples(plan, trial, own_length) if "sft" in plan.work else (0, own_length)

    def sampling(prompts: float, each: int, tokens: float) -> float:
        return prompts * (trial.prompt_seconds + each * tokens * trial.token_seconds)

    seconds = {}
    if isinstance(collect := plan.work.get("collect"), Collect) and collect.is_sampled:
        left = len(collect.tasks(context, context.collected)) - trial.is_kept * len(trial.groups)
        seconds["collect"] = sampling(left, recipe.collect.samples, own_length)
    if examples:
        seconds["sft"] = recipe.sft.epochs * examples * (prompt + length) * trial.training_seconds
    if "grpo" in plan.work:
        config = recipe.grpo
        untied = max(mixed, MIXED_AFTER_SFT if examples else 1 / MOST_DRAWS)
        sampled = config.steps * config.prompts_per_step / (untied if config.rest_tied_problems else 1)
        trained = sampled * (1 if config.beta and not config.rest_tied_problems else untied)
        validations = 1 + ceil(config.steps / config.eval_steps)
        # A group is in flight for as long as its longest rollout, and twice if it is sampled in two parts.
        longest = fmean(max(each.length for each in group.completions) for group in trial.groups)
        flights = config.steps / config.steps_per_generation * (1 + config.rest_tied_problems)
        seconds["grpo"] = (
            flights * longest * length / own_length * trial.decoding_step_seconds
            + sampling(sampled, config.num_generations, length)
            + trained * (prompt + config.num_generations * length) * trial.training_seconds
            + sampling(validations * len(splits.validation), 1, length)
        )
    for name in (name for name in plan.work if name.startswith("eval/")):
        tokens, votes = own_length if name == "eval/base" else length, recipe.eval.samples
        greedy = sampling(len(splits.test), 1, tokens) if votes > 1 else 0
        seconds[name] = sampling(len(splits.test), votes, tokens) + greedy
    return {name: seconds[name] / 60 for name in plan.work if name in seconds}


def _sft_examples(plan: Plan, trial: Trial, own_length: float) -> tuple[float, float]:
    """How many there will be, and their mean length, which the trained model's replies will have too."""
    context, recipe = plan.context, plan.recipe
    if recipe.adapter:
        return 0, own_length
    known = context.trajectories("collect") if "collect" in context.finished else context.ready_made
    problems = context.collected if known else [group.problem for group in trial.groups]
    with suppress(InputError):  # None of the few samples may be usable.
        targets, _ = select_targets(recipe, problems, known or trial.trajectories, context.source.chat)
        share = len(targets) / len(problems)
        return share * len(context.collected), fmean(len(each.token_ids) for each in targets)
    return 0, own_length
