"""The model card. It names no local paths and quotes no questions, so it is safe to publish."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

import yaml

from manymodes.config.schema import Recipe
from manymodes.records import Problem
from manymodes.store.summary import Summary, grpo_notes, results_table
from manymodes.strategies import choose_strategy


def model_card(recipe: Recipe, stages: Sequence[str], sample: Problem, summary: Summary) -> str:
    local = Path(recipe.model).is_dir()
    base = Path(recipe.model).resolve().name if local else recipe.model
    tested_on = recipe.data.test_name if recipe.data.test else "held-out problems"
    header = {
        "library_name": "transformers" if recipe.export.merge else "peft",
        "pipeline_tag": "text-generation",
        "tags": ["manymodes", *stages],
    } | ({} if local else {"base_model": base})
    blank = Problem("", "QUESTION", "", sample.kind, ("OPTION", "OPTION") if sample.choices else None)
    settings = recipe.model_dump(
        mode="json", include={"seed", "max_new_tokens", "load_in_4bit", "lora", *stages}
    )
    sections = [
        f"---\n{yaml.safe_dump(header)}---",
        f"# {base}, trained to reason",
        f"Trained with manymodes ({' then '.join(map(str.upper, stages))}, LoRA) on problems from "
        f"{recipe.data.name}. The base model's licence and the data's terms apply.",
        "## Prompt\n\nThe model was trained and evaluated with these chat messages.",
        *(
            f"{message['role'].capitalize()}:\n\n{indent(message['content'], '    ')}"
            for message in choose_strategy(recipe).messages(blank)
        ),
        *(
            [f"## Results on {tested_on}\n\n{results_table(summary)}"]
            if summary["eval"]
            else grpo_notes(summary)
        ),
        f"## Settings\n\n{indent(yaml.safe_dump(settings, sort_keys=False), '    ')}",
    ]
    return "\n\n".join(sections)
