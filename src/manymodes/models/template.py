"""A chat template with a run's options written into it, so that every stage and the export render alike."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from manymodes.errors import InputError
from manymodes.records import THINK_OPEN

_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
QUESTION = {"role": "user", "content": "?"}
SWITCH, EFFORT = "enable_thinking", "reasoning_effort"
_NO_EFFORT = re.compile(r"""effort.*["']none["']""")
_CLOSES_THINKING = r"{%- if add_generation_prompt and not enable_thinking %}{{ '\n</think>\n\n' }}{% endif %}"
"""A switch for templates that always open the block."""


@dataclass(frozen=True)
class TemplateOptions:
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Variables of the template. A caller of the exported model can still set them."""
    today: date | None = None

    def applied_to(self, tokenizer: Any) -> str:
        template = tokenizer.get_chat_template()
        if unused := sorted(self.defaults.keys() - self.used_by(template).keys() - {SWITCH}):
            raise InputError(f"chat_template_kwargs: the model's template has no {', '.join(unused)}")
        if self.defaults.get(SWITCH) is False and SWITCH not in template and _opens_thinking(tokenizer):
            template += _CLOSES_THINKING
        if today := self.today:
            template = _TODAY.sub(lambda call: json.dumps(today.strftime(call[2])), template)
        settings = (
            f"{{%- if {name} is not defined -%}}{{%- set {name} = {value!r} -%}}{{%- endif %}}"
            for name, value in self.used_by(template).items()
        )
        return "".join(settings) + template

    def used_by(self, template: str) -> dict[str, Any]:
        switch = switched(template, self.defaults[SWITCH]) if SWITCH in self.defaults else {}
        options = switch | dict(self.defaults)
        return {name: value for name, value in options.items() if re.search(rf"\b{name}\b", template)}


def switched(template: str, on: bool) -> dict[str, Any]:
    """The variables that switch its thinking. One that always thinks can only be asked to think little."""
    if SWITCH in template or EFFORT not in template:
        return {SWITCH: on}
    if _NO_EFFORT.search(template):
        return {EFFORT: "high" if on else "none"}
    return {} if on else {EFFORT: "low"}


def _opens_thinking(tokenizer: Any) -> bool:
    prompt: str = tokenizer.apply_chat_template([QUESTION], tokenize=False, add_generation_prompt=True)
    return prompt.rstrip().endswith(THINK_OPEN)
