"""The whole recipe, and what follows from its settings."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PositiveInt, model_validator

from manymodes.config.conflicts import conflicts
from manymodes.config.schema.data import DataConfig
from manymodes.config.schema.endpoints import EndpointConfig, ModelConfig
from manymodes.config.schema.execution import GridConfig, MemoryConfig, SamplerConfig
from manymodes.config.schema.results import EvalConfig, ExportConfig, StylesConfig, WandbConfig
from manymodes.config.schema.section import DtypeName, Location, Section, TemplateVariables
from manymodes.config.schema.training import (
    CollectConfig,
    GrpoConfig,
    LoraConfig,
    RewardConfig,
    SftConfig,
    TypedConfig,
)
from manymodes.records import TYPED, reasoning_of

StageName = Literal["collect", "sft", "grpo", "eval", "export"]
TOKENS_TO_THINK = 4096
STAGES: tuple[StageName, ...] = get_args(StageName)
ADAPTER_STAGES: tuple[StageName, ...] = ("sft", "grpo")


class Recipe(Section):
    model: Location
    """The base model, as a hub name or a local folder. It needs a chat template. Code from its repository is
    never run."""
    endpoint: EndpointConfig | None = None
    """Where `model` is hosted, to evaluate it there without loading weights."""
    revision: str | None = None
    """The model's branch, tag or commit on the hub. A run stays pinned to the commit that it started with."""
    adapter: Location | None = None
    """The folder of a peft LoRA adapter to start from, in place of collection and SFT. rsLoRA, `rank_pattern`
    and `alpha_pattern` work. DoRA, `modules_to_save`, trained embeddings and PiSSA are refused: merge such an
    adapter with peft, and give the result as `model`."""
    dtype: DtypeName = "auto"
    """The type of the frozen weights. `auto` is `bfloat16` on a GPU that has it, and otherwise `float32`.
    Adapters always train in `float32`. On a GPU, `bfloat16` uses flash attention and `torch.compile`, and
    `float32` uses neither."""
    load_in_4bit: bool = False
    """Train with QLoRA, on NF4 weights. It needs the `qlora` extra."""
    output: Location
    """The run folder. A recipe file's default is `runs/<its name>`, and `extends` does not pass it on."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The seed for sampling, adapter initialisation and the order of training."""
    stages: Annotated[tuple[StageName, ...], Field(min_length=1)] = STAGES
    """The stages to run. `sft` implies `collect`. With `endpoint` the default is `eval`, and `strategy:
    typed` has no `grpo` or `export`."""
    strategy: str = "composite"
    """How the model is asked to reason, such as `cot`, `composite` or `lot+cot`."""
    prompt: str | None = None
    """A template to use in place of the strategy's wording. `{question}` becomes the question with its
    lettered options, and `{answer_format}` the request for a closing `Answer:` line. Put fixed text first, so
    that all problems share its computation."""
    system_prompt: str | None = None
    """A system message for every prompt."""
    thinking: bool | Literal["auto", "template"] = "auto"
    """The chat template's `enable_thinking`, or else its `reasoning_effort`. `template` leaves it to the
    template. So does `auto`, unless `max_new_tokens` is under 4,096, when it switches thinking off."""
    chat_template_kwargs: TemplateVariables = {}
    """Further variables for the chat template, such as `reasoning_effort`."""
    prompt_by_kind: bool = False
    """Ask for `<number>` where the gold answer is one. That gives the answer's form away, so it is meant for
    comparisons with runs of earlier releases."""
    max_prompt_tokens: PositiveInt = 2048
    """The limit on a prompt. A longer one is refused, never cut."""
    max_new_tokens: PositiveInt = 1024
    """The limit on a completion, in every stage."""
    data: DataConfig = DataConfig()
    """Where the problems come from, and how they are read and split."""
    reward: RewardConfig = RewardConfig()
    """What GRPO maximises."""
    lora: LoraConfig = LoraConfig()
    """The shape of the adapters."""
    collect: CollectConfig = CollectConfig()
    """Where SFT's trajectories come from."""
    sft: SftConfig = SftConfig()
    """Supervised fine-tuning of the first adapter."""
    grpo: GrpoConfig = GrpoConfig()
    """Reinforcement learning of the second adapter."""
    eval: EvalConfig = EvalConfig()
    """How the test problems are answered. Changing these settings repeats no training."""
    typed: TypedConfig = TypedConfig()
    """TypedThinker's settings, for `strategy: typed` and for typed collection."""
    export: ExportConfig = ExportConfig()
    """The model that a run ends with."""
    sampler: SamplerConfig = SamplerConfig()
    """The engine that generates completions."""
    memory: MemoryConfig = MemoryConfig()
    """These settings change memory use and speed, but not the gradient."""
    styles: StylesConfig = StylesConfig()
    """How reasoning styles are labelled."""
    wandb: WandbConfig = WandbConfig()
    """Logging to Weights & Biases."""
    grid: GridConfig | None = None
    """Runs every combination of these axes. An axis that is left out has the recipe's own value."""

    @property
    def adapters(self) -> list[StageName]:
        """The stages that give the policy an adapter, in order. The user's own stands as that of `sft`."""
        return [name for name in ADAPTER_STAGES if name in self.stages or (name == "sft" and self.adapter)]

    @property
    def needs_training_problems(self) -> bool:
        return self.collects or bool({"grpo", "export"} & set(self.stages))

    @property
    def eval_tokens(self) -> int:
        return self.eval.max_new_tokens or self.max_new_tokens

    @property
    def most_new_tokens(self) -> int:
        return max(self.max_new_tokens, self.eval_tokens)

    @property
    def is_typed(self) -> bool:
        return reasoning_of(self.strategy) == TYPED

    @property
    def uses_memory(self) -> bool:
        return self.is_typed and ("sft" in self.stages or self.typed.examples == "memory")

    @property
    def chooses_types(self) -> bool:
        return self.is_typed and "eval" in self.stages and self.typed.selection in ("meta", "prompt")

    @property
    def uses_meta_thinker(self) -> bool:
        return self.chooses_types and self.typed.selection == "meta"

    @property
    def builds_memory(self) -> bool:
        return self.uses_memory and not self.typed.memory

    @property
    def trains_meta_thinker(self) -> bool:
        return self.uses_meta_thinker and not self.typed.meta_thinker

    @property
    def collects(self) -> bool:
        feeds_sft = bool({"collect", "sft"} & set(self.stages)) and not self.adapter
        return feeds_sft or self.builds_memory or self.trains_meta_thinker

    @property
    def own_model(self) -> ModelConfig:
        endpoint = dict(self.endpoint or ())
        return ModelConfig(model=self.model, chat_template_kwargs=self.template_defaults, **endpoint)

    @property
    def template_defaults(self) -> dict[str, Any]:
        is_cramped = self.thinking == "auto" and self.max_new_tokens < TOKENS_TO_THINK and not self.endpoint
        switch = (
            {"enable_thinking": self.thinking is True}
            if is_cramped or isinstance(self.thinking, bool)
            else {}
        )
        return switch | self.chat_template_kwargs

    @property
    def model_names(self) -> list[str]:
        others = (self.collect.teacher, self.typed.reasoner, self.styles.judge)
        return [self.model, *(each.model for each in others if each)]

    @model_validator(mode="before")
    @classmethod
    def _default_to_the_stages_that_apply(cls, settings: Any) -> Any:
        if settings.get("endpoint"):
            return {"stages": ["eval"]} | settings
        if reasoning_of(str(settings.get("strategy"))) == TYPED:
            other_reasoner = isinstance(typed := settings.get("typed"), dict) and typed.get("reasoner")
            return {"stages": ["eval"] if other_reasoner else ["collect", "sft", "eval"]} | settings
        return settings

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        for conflict in conflicts(self):
            raise ValueError(conflict)
        return self
