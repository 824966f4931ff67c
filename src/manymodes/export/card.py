"""The model card. It names no local file or folder and quotes no question, so it is safe to publish."""

from collections.abc import Sequence
from contextlib import suppress
from pprint import pformat
from textwrap import indent
from typing import Any

import yaml
from huggingface_hub import metadata_load

from manymodes.config.schema import Recipe
from manymodes.data.benchmarks import named_benchmark
from manymodes.data.loading import GENERATORS
from manymodes.models.source import ModelSource
from manymodes.records import Messages, Problem
from manymodes.store.summary import Summary, grpo_notes, results_table
from manymodes.strategies import choose_strategy

MERGED_USAGE = """```python
from transformers import pipeline

name = "."  # This model's folder, or its name on the hub.
messages = {messages}
generate = pipeline("text-generation", name)
print(generate(messages)[0]["generated_text"][-1]["content"])
```

`vllm serve .` serves it. Where Ollama can convert the architecture,
`ollama create my-model` reads the `Modelfile`."""
ADAPTER_USAGE = """```python
from peft import PeftModel
from transformers import {auto_class}, AutoTokenizer, GenerationConfig

name = "."  # This adapter's folder, or its name on the hub.
messages = {messages}
base = {auto_class}.from_pretrained({base})
model, tokenizer = PeftModel.from_pretrained(base, name), AutoTokenizer.from_pretrained(name)
base.generation_config = GenerationConfig.from_pretrained(name)
prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
print(tokenizer.decode(model.generate(**prompt)[0, prompt["input_ids"].shape[1] :]))
```"""


def model_card(
    recipe: Recipe, source: ModelSource, stages: Sequence[str], sample: Problem, summary: Summary
) -> str:
    base = source.name if source.commit else f"A {source.config.model_type} model"
    stages = ["peft" if stage == "sft" and recipe.adapter else stage for stage in stages]
    licence = _licence(source)
    header = {
        "library_name": "transformers" if recipe.export.merge else "peft",
        "pipeline_tag": "text-generation",
        "tags": ["manymodes", *stages],
        **licence,
    } | ({"base_model": base} if source.commit else {})
    named_licence = f" ({licence.get('license_name', licence['license'])})" if "license" in licence else ""
    tested_on = _public_names(recipe.data.test_sources) or "held-out problems"
    blank = Problem("", "QUESTION", "", sample.kind, ("OPTION", "OPTION") if sample.choices else None)
    messages = choose_strategy(recipe).messages(blank)
    settings = recipe.model_dump(
        mode="json", include={"seed", "max_new_tokens", "load_in_4bit", "lora", *stages}
    )
    sections = [
        f"---\n{yaml.safe_dump(header)}---",
        f"# {base}, trained to reason",
        f"Trained with manymodes ({' then '.join(map(str.upper, stages))}, LoRA) on problems from "
        f"{_public_names(recipe.data.train_sources)}. The base model's licence{named_licence} and the "
        "data's terms apply.",
        f"## Usage\n\n{_usage(recipe, source, messages)}",
        "## Prompt\n\nThe model was trained and evaluated with these chat messages.",
        *(f"{each['role'].capitalize()}:\n\n{indent(each['content'], '    ')}" for each in messages),
        *(
            [f"## Results on {tested_on}\n\n{results_table(summary)}"]
            if summary["eval"]
            else grpo_notes(summary)
        ),
        f"## Settings\n\n{indent(yaml.safe_dump(settings, sort_keys=False), '    ')}",
    ]
    return "\n\n".join(sections)


def _usage(recipe: Recipe, source: ModelSource, messages: Messages) -> str:
    return (MERGED_USAGE if recipe.export.merge else ADAPTER_USAGE).format(
        messages=pformat(messages, sort_dicts=False),
        auto_class=source.auto_class.__name__,
        base=f'"{source.name}", revision="{source.commit}"' if source.commit else '"BASE_MODEL_FOLDER"',
    )


def _licence(source: ModelSource) -> dict[str, Any]:
    """As the base model's own card states it."""
    with suppress(ValueError, yaml.YAMLError):
        if (card := source.file("README.md")) and (header := metadata_load(card)):
            return {key: header[key] for key in ("license", "license_name", "license_link") if key in header}
    return {}


def _public_names(sources: Sequence[str]) -> str:
    """Any but a benchmark or a generator may be private, a data set on the hub included."""

    def public_name(source: str) -> str:
        if (generator := source.partition(":")[0]) in GENERATORS:
            return generator
        return source if named_benchmark(source) else "the author's own data"

    return " + ".join(dict.fromkeys(map(public_name, sources)))
