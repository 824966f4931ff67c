"""A plan in words, as printed before a run and by `--dry-run`."""

from dataclasses import replace

from manymodes.data.problems import as_read
from manymodes.engine.context import Context
from manymodes.engine.lora import lora_targets
from manymodes.models.template import SWITCH
from manymodes.pipeline.footprint import GB, describe_sizes, device_bytes
from manymodes.pipeline.plan import Plan
from manymodes.runtime.distributed import process_count


def describe(plan: Plan) -> str:
    recipe, splits, source = plan.context.recipe, plan.context.splits, plan.context.source
    counts = ", ".join(f"{len(part)} {name}" for name, part in zip(splits._fields, splits, strict=True))
    precision = "4-bit" if recipe.load_in_4bit else str(source.dtype).removeprefix("torch.")
    lines = {
        "model": f"{recipe.model}, {'behind an endpoint' if recipe.endpoint else precision}",
        "problems": f"{counts}; {as_read([problem for part in splits for problem in part])}",
        **({} if recipe.endpoint else {"prompt": _prompt(plan.context)}),
        **plan.lines,
        **(_on_this_machine(plan) if plan.context.samplers.local else {}),
        "output": recipe.output,
    }
    return "\n".join(f"{name:<12} {text}" for name, text in lines.items())


def _prompt(context: Context) -> str:
    chat, [task] = context.source.chat, context.tasks(context.splits.test[:1])
    options = context.template_inputs(context.recipe.own_model)["chat template options"] or {}
    switch = options.get(SWITCH)
    mode = "as the template has it" if switch is None else "on" if switch else "off"
    return f"thinking {mode}; ends with {chat.tokenizer.decode(chat.prompt(task.messages).token_ids)[-90:]!r}"


def _on_this_machine(plan: Plan) -> dict[str, str]:
    recipe, samplers, device = plan.context.recipe, plan.context.samplers, plan.context.source.device
    checkpointing = "with" if recipe.memory.gradient_checkpointing else "without"
    on_gpu = replace(plan.footprint, on_usual_gpu=True)
    return {
        "device": f"{process_count()} x {device.type} with {device_bytes(device) / GB:.0f} GB",
        "sampler": "vllm" if samplers.uses_vllm else f"builtin, {recipe.sampler.rollouts_at_once} at once",
        "lengths": f"up to {samplers.longest_prompt} prompt tokens and {recipe.max_new_tokens} new ones",
        "batching": f"passes of {recipe.memory.tokens_at_once} tokens, {checkpointing} checkpointing",
        **({"lora": ", ".join(lora_targets(recipe, plan.context.source))} if plan.footprint.training else {}),
        "memory": f"about {describe_sizes(plan.footprint.parts(recipe))}",
        **(
            {"on a GPU": f"about {describe_sizes(on_gpu.parts(on_gpu.fitted()))}"}
            if device.type == "cpu"
            else {}
        ),
    }
