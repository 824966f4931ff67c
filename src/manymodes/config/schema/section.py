"""What all sections of a recipe share."""

import json
import re
from os.path import expanduser
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationInfo, field_validator

DtypeName = Literal["auto", "bfloat16", "float32"]
Location = Annotated[str, AfterValidator(expanduser)]
JsonSetting = Annotated[JsonValue, AfterValidator(lambda value: _with_numbers(value))]
TemplateVariables = dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], JsonSetting]
SWITCHES = (bool, bool | None, bool | Literal["auto", "template"])


def _with_numbers(value: Any) -> Any:
    """A recipe's values are read as text, and here no setting's type says which are numbers."""
    if isinstance(value, dict):
        return {key: _with_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return (
        json.loads(value)
        if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value)
        else value
    )


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and annotation not in SWITCHES:
            raise ValueError("this setting is not a true/false switch")
        is_exponent = isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d", value)
        return float(value) if is_exponent and "int" in str(annotation) else value  # A count, such as 1e3.
