"""A plan in words, as printed before a run and by `--dry-run`."""

from manymodes.data.problems import as_read
from manymodes.engine.context import Context
from manymodes.engine.lora import lora_targets
from manymodes.models.template import EFFORT, SWITCH
from manymodes.pipeline.cards import Card
from manymodes.pipeline.duration import MEAN_SHARE_OF_LIMIT
from manymodes.pipeline.footprint import describe_sizes
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.workload import projected_minutes, sft_targets
from manymodes.runtime.distributed import process_count
from manymodes.runtime.machine import GB


def describe(plan: Plan) -> str:
    recipe, splits = plan.context.recipe, plan.context.splits
    counts = ", ".join(f"{len(part)} {name}" for name, part in zip(splits._fields, splits, strict=True))
    precision = "4-bit" if recipe.load_in_4bit else str(plan.footprint.dtype).removeprefix("torch.")
    lines = {
        "model": f"{recipe.model}, {'behind an endpoint' if recipe.endpoint else precision}",
        "problems": f"{counts}; {as_read([problem for part in splits for problem in part])}",
        **({} if recipe.endpoint else {"prompt": _prompt(plan.context)}),
        **plan.lines,
        **_examples(plan),
        **(_on_the_device(plan) if plan.context.samplers.local else {}),
        "output": recipe.output,
    }
    return "\n".join(f"{name:<12} {text}" for name, text in lines.items())


def _prompt(context: Context) -> str:
    chat, [task] = context.source.chat, context.tasks(context.splits.test[:1])
    options = context.source.template_options
    switch = options.get(SWITCH, options.get(EFFORT))
    modes = {None: "as the template has it", True: "on", False: "off", "none": "off"}
    mode = modes.get(switch, f"at {switch} effort")
    return f"thinking {mode}; ends with {chat.tokenizer.decode(chat.prompt(task.messages).token_ids)[-90:]!r}"


def _examples(plan: Plan) -> dict[str, str]:
    if not (known := sft_targets(plan)):
        return {}
    left_out = ", ".join(f"{count} {reason.replace('_', ' ')}" for reason, count in known[1].items())
    return {"examples": f"{len(known[0])} kept for SFT; left out: {left_out or 'none'}"}


def _on_the_device(plan: Plan) -> dict[str, str]:
    recipe, footprint, card = plan.context.recipe, plan.footprint, plan.footprint.card
    checkpointing = "with" if recipe.memory.gradient_checkpointing else "without"
    longest, parts = plan.context.samplers.longest_prompt, footprint.parts(recipe)
    count = 1 if card else process_count()
    return {
        "device": f"{count} x {footprint.device} with {footprint.available / GB:.0f} GB",
        "sampler": _sampler(plan),
        "lengths": f"up to {longest} prompt tokens and {recipe.max_new_tokens} new ones",
        "batching": f"passes of {recipe.memory.tokens_at_once} tokens, {checkpointing} checkpointing",
        **({"lora": ", ".join(lora_targets(recipe, plan.context.source))} if footprint.training else {}),
        "memory": f"about {describe_sizes(parts)}; the limit is {footprint.limit / GB:.1f} GB",
        **(
            {}
            if footprint.device == "cpu"
            else {"host memory": f"about {footprint.host.memory() / GB:.1f} GB"}
        ),
        **_disk(plan),
        **({"time": _time(plan, card)} if card else {}),
    }


def _sampler(plan: Plan) -> str:
    sampler = plan.context.recipe.sampler
    if sampler.backend == "vllm":
        return f"vllm, with a cache of {sampler.kv_cache_gb:g} GB"
    reason = plan.footprint.why_builtin or "vLLM does not fit"
    return f"builtin, {sampler.rollouts_at_once} at once, because {reason}"


def _disk(plan: Plan) -> dict[str, str]:
    host = plan.footprint.host
    sizes = {each.what: each.size for each in host.files()}
    extra = sum(each.size for each in host.files(at_worst=True)) - sum(sizes.values())
    at_worst = f"; {extra / GB:.1f} GB more if the export needs float32" if extra else ""
    return {"disk": f"about {describe_sizes(sizes)}{at_worst}"} if sizes else {}


def _time(plan: Plan, card: Card) -> str:
    minutes, mean = projected_minutes(plan, card), MEAN_SHARE_OF_LIMIT * plan.recipe.max_new_tokens
    parts = ", ".join(f"{name} {each:.0f}" for name, each in minutes.items())
    return (
        f"projected, not measured: {sum(minutes.values()):.0f} minutes ({parts}), "
        f"if completions average {mean:.0f} tokens and no group ties"
    )
