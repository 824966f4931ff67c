"""How much work a plan has left, as far as that can be known before it runs."""

from statistics import fmean

from manymodes.collect.stage import Collect
from manymodes.models.tree import shared_length
from manymodes.pipeline.cards import Card
from manymodes.pipeline.duration import Costs, work_counts
from manymodes.pipeline.plan import Plan
from manymodes.sft.examples import Target, select_targets

MEASURED_PROMPTS = 64


def sft_targets(plan: Plan) -> tuple[list[Target], dict[str, int]] | None:
    """What SFT will keep and leave out. None unless it trains on trajectories that exist already."""
    context, collect = plan.context, plan.work.get("collect")
    is_sampled = isinstance(collect, Collect) and collect.is_sampled
    if "sft" not in plan.work or plan.recipe.adapter or is_sampled:
        return None
    trajectories = context.ready_made if collect else context.trajectories("collect")
    return select_targets(context.recipe, context.collected, trajectories, context.source.chat)


def projected_minutes(plan: Plan, card: Card) -> dict[str, float]:
    """A stage that has begun counts in full."""
    context, recipe, splits = plan.context, plan.context.recipe, plan.context.splits
    collect, known = plan.work.get("collect"), sft_targets(plan)
    sampled = (
        collect.tasks(context, context.collected)
        if isinstance(collect, Collect) and collect.is_sampled
        else []
    )
    examples = len(known[0]) if known else len(sampled) * recipe.sft.per_problem * ("sft" in plan.work)
    tested = len(splits.test) * sum(name.startswith("eval/") for name in plan.work)
    counts = work_counts(recipe, len(sampled), examples, len(splits.validation), tested)
    if "grpo" not in plan.work:
        counts = {name: counts[name] for name in ("collect", "sft", "eval")}

    local = context.samplers.local
    source = local.get(recipe.model) or next(iter(local.values()))
    tasks = context.tasks((splits.train or splits.test)[:MEASURED_PROMPTS])
    prompts = [source.chat.prompt(task.messages).token_ids for task in tasks]
    shared = shared_length(min(prompts), max(prompts))
    own = round(fmean(map(len, prompts))) - shared
    sft_tokens = fmean(len(each.token_ids) for each in known[0]) if known else None
    return Costs(recipe, source, card, shared, own, len(splits.validation), sft_tokens).minutes(counts)
