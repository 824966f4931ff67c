"""Ollama's Modelfile. Ollama cannot run a Jinja template, so the run's is restated in Go's syntax."""

import re
from contextlib import suppress

from jinja2 import TemplateError

from manymodes.config.schema import Recipe
from manymodes.models.chat import ChatFormat

SLOT = "\ue000"
"""Stands for a message, so that the template's own text around it can be found."""


def modelfile(recipe: Recipe, chat: ChatFormat) -> str:
    parameters = {
        "temperature": recipe.eval.temperature,
        "top_k": 0,
        "top_p": 1,
        "repeat_penalty": 1,
        "num_predict": recipe.eval_tokens,
        "num_ctx": recipe.max_prompt_tokens + recipe.eval_tokens,
    }
    lines = [
        "FROM .",
        f'TEMPLATE """{go_template(chat)}"""',
        *(f"PARAMETER {name} {value}" for name, value in parameters.items()),
        *(f'PARAMETER stop "{chat.tokenizer.decode(stop)}"' for stop in sorted(chat.stop_ids)),
    ]
    return "\n".join(lines) + "\n"


def go_template(chat: ChatFormat) -> str:
    """For a system message, if there is one, and then user and assistant in turn."""

    def text_around(*roles: str) -> list[str]:
        messages = [{"role": role, "content": SLOT} for role in roles]
        text = chat.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        # Neither Go's template nor the Modelfile's quotes may end in the middle of it.
        return re.sub(r'\{|"(?="")', lambda each: f'{{{{ "\\x{ord(each[0]):x}" }}}}', text).split(SLOT)

    opening, *_, closing = text_around("user")
    # Some templates refuse a system message or an earlier turn, or leave it out.
    turns = "{{ .Prompt }}"
    with suppress(TemplateError, ValueError):
        _, before, after, _ = text_around("user", "assistant", "user")
        turns = (
            '{{ range .Messages }}{{ if eq .Role "user" }}{{ .Content }}{{ else if eq .Role "assistant" }}'
            + (before + "{{ .Content }}" + after)
            + "{{ end }}{{ end }}"
        )
    with suppress(TemplateError, ValueError):
        before, after, _ = text_around("system", "user")
        opening = "{{ if .System }}" + before + "{{ .System }}" + after + "{{ else }}" + opening + "{{ end }}"
    return opening + turns + closing
