"""manymodes, set up as a run sets it up, with the rewards and problems that the benchmarks control."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import Any

from harness import faster_dtype

from manymodes.config.schema import Recipe
from manymodes.engine.context import Context
from manymodes.engine.lora import trainable_policy
from manymodes.models.adapter import Adapter
from manymodes.pipeline.plan import Plan
from manymodes.records import Example, Grade, Problem, RolloutGroup
from manymodes.rl.loop import GrpoLoop
from manymodes.store.jsonl import to_jsonl

BACKEND = "auto" if find_spec("vllm") else "builtin"
UNTIED = {"function": "product.alternating_reward", "grade_truncated": True}


def alternating_reward(completions: list[Any], **_: Any) -> list[float]:
    return [float(index % 2) for index in range(len(completions))]


def make_recipe(model: str, scratch: Path, **settings: Any) -> Recipe:
    basics = {"model": model, "output": str(scratch / "run"), "dtype": faster_dtype()}
    return Recipe.model_validate(basics | {"sampler": {"backend": BACKEND}} | settings)


def changed(recipe: Recipe, **sections: dict[str, Any]) -> Recipe:
    settings = recipe.model_dump()
    return Recipe.model_validate(settings | {name: settings[name] | new for name, new in sections.items()})


def data_of(problems: Sequence[Problem], scratch: Path) -> dict[str, Any]:
    """A recipe's `data` that trains on all but one of these problems."""
    rows = [
        {"question": each.question, "answer": each.answer, "choices": each.choices, "solution": each.solution}
        for each in problems
    ]
    (scratch / "problems.jsonl").write_text(to_jsonl(rows))
    return {"train": str(scratch / "problems.jsonl"), "test_size": 1, "validation_size": 0}


def sft_trainer(context: Context, examples: Sequence[Example]) -> Any:
    from manymodes.sft.trainer import CompletionTrainer

    recipe, source = context.recipe, context.source
    policy = trainable_policy(source, Adapter(), recipe)
    trainer = CompletionTrainer(recipe, policy, examples, source.chat.tokenizer, Path(recipe.output))
    trainer.args.save_strategy = "no"  # As for the peers. Even a run of three steps would save at its last.
    return trainer


def rollout_groups(
    context: Context, batch: Sequence[Example], logprobs: Sequence[Sequence[float]]
) -> list[RolloutGroup]:
    """As if the examples had been sampled, and no group had tied."""
    chat, groups = context.source.chat, []
    blank = chat.prompt([{"role": "user", "content": ""}])
    for own in batched(zip(batch, logprobs, strict=True), context.recipe.grpo.num_generations):
        completions = [chat.completion(example.completion_ids, values) for example, values in own]
        prompt, grades = replace(blank, token_ids=own[0][0].prompt_ids), [Grade(None, False)] * len(own)
        groups.append(
            RolloutGroup(
                context.splits.train[0], prompt, completions, grades, alternating_reward(completions)
            )
        )
    return groups


def start_loop(context: Context, modes: Sequence[str] = ()) -> GrpoLoop:
    return GrpoLoop(context, context.samplers.solver(), Adapter(), modes)


def steps_of(loop: GrpoLoop) -> Generator[tuple[list[RolloutGroup], dict[str, float]]]:
    """One flight after another."""
    while loop.state.global_step < loop.config.steps:
        yield from loop.advance()


def context_of(recipe: Recipe) -> Context:
    """Checked, and with its memory settings fitted."""
    return Plan(recipe).context
