"""A chat template with a run's options written into it, so that every stage and the export render alike."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


@dataclass(frozen=True)
class TemplateOptions:
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Variables of the template. A caller of the exported model can still set them."""
    today: date | None = None

    def applied_to(self, template: str) -> str:
        if today := self.today:
            template = _TODAY.sub(lambda call: json.dumps(today.strftime(call[2])), template)
        settings = (
            f"{{%- if {name} is not defined -%}}{{%- set {name} = {value!r} -%}}{{%- endif %}}"
            for name, value in self.used_by(template).items()
        )
        return "".join(settings) + template

    def used_by(self, template: str) -> dict[str, Any]:
        return {name: value for name, value in self.defaults.items() if re.search(rf"\b{name}\b", template)}
