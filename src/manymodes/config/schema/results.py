"""The settings for measuring, exporting and logging a run's models."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt

from manymodes.config.schema.endpoints import JudgeConfig
from manymodes.config.schema.section import DtypeName, Location, Section


class EvalConfig(Section):
    max_new_tokens: PositiveInt | None = None
    """The token limit for test answers. The default is the recipe's own."""
    temperature: NonNegativeFloat = 0.0
    """The temperature of test answers. 0 is greedy."""
    samples: PositiveInt = 1
    """With more than one sample, they vote (self-consistency), which needs a temperature above 0. Equivalent
    answers vote together, a hedge has no vote, and ties go alphabetically. One greedy pass is added for
    comparison."""
    base: bool = True
    """Also evaluate the model before training."""
    by: tuple[str, ...] = ()
    """Further columns of the data to break accuracy down by. `subject,level+type` gives two tables, the
    second of which crosses two columns."""


class ExportConfig(Section):
    model: Literal["last", "sft"] = "last"
    """The model to export. `sft` leaves GRPO's adapter out."""
    merge: bool = True
    """Write a whole model to `merged/`. False writes one peft adapter that holds both stages to `adapter/`. A
    QLoRA run is merged into the dequantised 4-bit weights, on which its adapters were trained."""
    dtype: DtypeName = "auto"
    """The type of the merged weights. Rounding to bfloat16 can erase a small update, so `auto` takes the
    training type unless under 90% of the update would survive, and then `float32`."""


class StylesConfig(Section):
    track: bool = True
    """Label the reasoning styles of test and validation answers. If the encoder cannot be downloaded or a
    judge fails, the run warns and goes on without styles."""
    classifier: Location | None = None
    """A file that `train-styles` wrote. The default is the shipped classifier."""
    judge: JudgeConfig | None = None
    """A language model that labels the stored answers in place of the classifier."""


class WandbConfig(Section):
    project: str | None = None
    """Naming a project switches W&B on."""
    entity: str | None = None
    """The user or team that owns the project."""
    mode: Literal["online", "offline"] | None = None
    """`offline` records in the run folder, for `wandb sync`. By default W&B's own setting applies."""
    name: str | None = None
    """The run's name. The default is the name of its folder, or of its cell in a grid."""
    group: str | None = None
    """The run's group. The default is the name of its folder, or of its grid."""
    upload_completions: bool = False
    """Also send the test questions and each model's answers, as tables."""
    upload_rollouts: bool = False
    """Also send the training questions and GRPO's stored rollouts, as a table of at most 10,000 rows."""
