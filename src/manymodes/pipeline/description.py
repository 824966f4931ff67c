"""A plan in words, as printed before a run and by `--dry-run`."""

from math import ceil

from manymodes.data.problems import as_read
from manymodes.pipeline.memory import GB, describe_sizes, device_bytes
from manymodes.pipeline.plan import Plan
from manymodes.processes import process_count


def describe(plan: Plan) -> str:
    recipe, splits = plan.recipe, plan.splits
    counts = ", ".join(f"{len(getattr(splits, n))} {n}" for n in ("train", "validation", "test"))
    problems = f"{counts}; {as_read([*splits.train, *splits.validation, *splits.test])}"
    if recipe.hosted:
        lines = {"model": f"{recipe.model}, behind an endpoint", "problems": problems, **_stages(plan)}
    else:
        lines = _on_this_machine(plan, problems)
    return "\n".join(f"{name:<9} {text}" for name, text in (lines | {"output": recipe.output}).items())


def _on_this_machine(plan: Plan, problems: str) -> dict[str, str]:
    recipe, device = plan.recipe, plan.source.device
    precision = "4-bit" if recipe.load_in_4bit else str(plan.source.dtype).removeprefix("torch.")
    return {
        "model": f"{recipe.model}, {precision}",
        "device": f"{process_count()} x {device.type} with {device_bytes(device) / GB:.0f} GB",
        "sampler": f"builtin, {recipe.sampler.rollouts_at_once} at once"
        if plan.backend == "builtin"
        else plan.backend,
        "problems": problems,
        "lengths": f"up to {plan.longest_prompt} prompt tokens and {recipe.max_new_tokens} new ones",
        **_stages(plan),
        "batching": f"passes of {recipe.memory.tokens_at_once} tokens, "
        + ("with" if recipe.memory.gradient_checkpointing else "without")
        + " gradient checkpointing",
        "memory": f"about {describe_sizes(plan.memory())}",
        **({"on a GPU": f"about {describe_sizes(plan.memory(on_gpu=True))}"} if device.type == "cpu" else {}),
    }


def _stages(plan: Plan) -> dict[str, str]:
    recipe, sft, grpo = plan.recipe, plan.recipe.sft, plan.recipe.grpo
    strategies = max(1, len(plan.collection))
    sampled = plan.samples * len(plan.collected) * recipe.collect.samples * strategies
    authors = [
        recipe.collect.trajectories,
        plan.samples and (plan.teacher.config.model if plan.teacher else "the model"),
    ]
    written = len(plan.ready_made) + sampled
    examples = min(written, len(plan.collected) * sft.per_problem * strategies)
    passes = grpo.steps * grpo.prompts_per_step / max(1, len(plan.splits.train))
    stages = {
        "collect": f"{written} trajectories from {' and '.join(map(str, filter(None, authors)))}"
        + (f", as {', '.join(each.name for each in plan.collection)}" if plan.collection else ""),
        "typed": f"selection: {recipe.typed.selection}; examples: {recipe.typed.examples}",
        "sft": f"up to {examples} examples in batches of {sft.batch_size}, {sft.epochs} epoch(s): "
        f"up to {ceil(examples / sft.batch_size) * sft.epochs} steps",
        "grpo": f"{grpo.steps} steps of {grpo.prompts_per_step} prompts x {grpo.num_generations} "
        f"rollouts, sampled {grpo.steps_per_generation} step(s) at a time: "
        f"{float(f'{passes:.2g}'):g} passes over the problems",
        "eval": ", ".join(["base", *recipe.adapters]),
        "export": "a merged model" if recipe.export.merge else "one adapter",
    }
    planned = {
        *recipe.stages,
        *(["collect"] if plan.collects else []),
        *(["typed"] if recipe.is_typed else []),
    }
    return {name: text for name, text in stages.items() if name in planned}
