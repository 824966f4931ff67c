"""Every recipe setting, with its type and default."""

import json
import os
import re
from contextlib import suppress
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from manymodes.config.conflicts import conflicts
from manymodes.records import TYPED, Kind, reasoning_of

StageName = Literal["collect", "sft", "grpo", "eval", "export"]
DtypeName = Literal["auto", "bfloat16", "float32"]
Location = Annotated[str, AfterValidator(expanduser)]
FolderName = Annotated[str, Field(pattern=r"^[\w+-][\w.+-]*$")]
Role = Literal["question", "context", "options", "answer", "solution", "id", "split", "unused"]
Sources = str | tuple[str, ...] | None
Share = Annotated[float, Field(ge=0, le=1)]
JsonSetting = Annotated[JsonValue, AfterValidator(lambda value: _with_numbers(value))]

STORED = "stored"
SWITCHES = (bool, bool | None, bool | Literal["auto", "template"])
TOKENS_TO_THINK = 4096
STAGES: tuple[StageName, ...] = get_args(StageName)
ADAPTER_STAGES: tuple[StageName, ...] = ("sft", "grpo")
EFFICIENT_TOKENS, MOST_ROLLOUTS = 1280, 256
DEFAULT_TEACHER = "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"


def public_address(address: str) -> SplitResult | None:
    """Without user, password and query. None if it is no web address, when any part may be secret."""
    with suppress(ValueError):
        url = urlsplit(address)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            version = [pair for pair in parse_qsl(url.query) if pair[0] == "api-version"]  # Azure needs it.
            return url._replace(netloc=url.netloc.rpartition("@")[2], query=urlencode(version), fragment="")
    return None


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


class DataConfig(Section):
    train: Sources = None
    """A file, a folder, a benchmark (optionally `name:split`) or a generator. A list is a mixture."""
    test: Sources = None
    """The same. Left out, it is the benchmark's test split, or `test_size` problems held out of `train`."""
    max_train: PositiveInt | None = 1500
    """At most this many training problems, validation slice aside, drawn by seed."""
    max_test: PositiveInt | None = None
    test_size: PositiveInt | None = None
    """Hold this many problems out of `train` for testing."""
    validation_size: NonNegativeInt | None = None
    """Problems held out of `train` to pick the best checkpoint. Default: a tenth, at most 150."""
    kind: Kind | None = None
    """How answers without options are compared. Default: decided from the gold answers."""
    answer_base: Annotated[Literal[0, 1], BeforeValidator(int)] | None = None
    """Whether numeric answers count options from 0 or from 1, where the file leaves it open."""
    columns: dict[Role, str | tuple[str, ...]] = {}
    """The column for each role, where its name does not say. A dot reaches into a nested field."""
    encoding: str = "utf-8-sig"
    """Of text files."""
    overlap: Literal["similar", "exact"] = "similar"
    """What must not span two splits: also lightly edited questions and shared passages, or only repeats."""
    seed: int = 0
    """Draws the subsets. It is apart from the run's seed so that runs share their problems."""

    @field_validator("train", "test", mode="before")
    @classmethod
    def _one_source_or_several(cls, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        if not (value and isinstance(value, list | tuple) and all(s and isinstance(s, str) for s in value)):
            raise ValueError("expected the name of a source, or a list of names")
        if len(set(value)) < len(value):
            raise ValueError("a source is listed twice")
        return value if len(value) > 1 else value[0]

    @property
    def train_sources(self) -> tuple[str, ...]:
        return self._listed(self.train)

    @property
    def test_sources(self) -> tuple[str, ...]:
        return self._listed(self.test)

    @property
    def test_name(self) -> str:
        """The test sources, or else the training sources, without the paths that lead to them."""
        sources = self.test_sources or self.train_sources
        paths = [Path(re.sub(r"^(winocontrol):.*", r"\1", source)) for source in sources]
        # In a mixture, train.jsonl says little without its folder.
        vague = ("train", "dev", "validation", "test") if len(paths) > 1 else ()
        return " + ".join(str(Path(p.parent.name, p.name)) if p.stem in vague else p.name for p in paths)

    @staticmethod
    def _listed(sources: Sources) -> tuple[str, ...]:
        return (sources,) if sources and isinstance(sources, str) else tuple(sources or ())


class RewardConfig(Section):
    function: str | None = None
    """Dotted name of a reward function with TRL's signature. Default: 1 for an exact match, else 0."""
    terms: dict[str, FiniteFloat] = {}
    """In its place, a weighted sum of `exact_match`, `format`, `length` and such functions."""
    grade_truncated: bool = False
    """Let a completion that hit the token limit earn credit, in rewards, filtering and evaluation."""


class LoraConfig(Section):
    r: PositiveInt = 32
    alpha: PositiveInt = 64
    target_modules: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """Default: every linear layer of the text decoder."""


class EndpointConfig(Section):
    base_url: str | None = None
    """An OpenAI-compatible endpoint. Left out, the model runs on this machine."""
    api_key_env: str | None = None
    """The environment variable that holds the endpoint's key. Left out, no key is sent."""
    concurrency: PositiveInt = 16
    request: dict[str, JsonSetting] = {}
    """Further fields of each request. Null leaves one out."""

    @field_serializer("base_url")
    def _without_secrets(self, url: str | None, info: SerializationInfo) -> str | None:
        """In what is written to disk, where an address loses its password and its query."""
        if not url or info.context != STORED:
            return url
        return public.geturl() if (public := public_address(url)) else "not an address"

    @field_serializer("api_key_env")
    def _only_a_name(self, name: str | None, info: SerializationInfo) -> str | None:
        """What names no variable may be the key itself."""
        return name if info.context != STORED or name in set(os.environ) else None


class ModelConfig(EndpointConfig):
    """A model that samples, here or behind an endpoint."""

    section: ClassVar[str] = "endpoint"
    """Where a recipe holds these settings."""
    model: Location


class TeacherConfig(ModelConfig):
    section = "collect.teacher"
    model: Location = DEFAULT_TEACHER


class ReasonerConfig(ModelConfig):
    section = "typed.reasoner"


class CollectConfig(Section):
    trajectories: Location | None = None
    """Use ready-made trajectories: a JSON Lines file, or `solutions` for those that came with the data."""
    giveaways: Literal["keep", "trim", "drop"] = "keep"
    """What to do with ready-made trajectories that open by stating the answer."""
    also_sample: bool = False
    """Sample trajectories as well as taking the ready-made ones."""
    strategies: tuple[str, ...] = ()
    """Collect with each of these, and train on all their trajectories under the recipe's own prompt."""
    teacher: TeacherConfig | None = None
    """Who writes the trajectories. Default: the model itself, or the default teacher for `standard`."""
    max_problems: PositiveInt | None = None
    samples: PositiveInt = 4
    temperature: NonNegativeFloat = 0.7
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0


class TrainingConfig(Section):
    learning_rate: PositiveFloat = 1e-4
    weight_decay: NonNegativeFloat = 0.001
    warmup_ratio: Annotated[float, Field(ge=0, lt=1)] = 0.05
    max_grad_norm: PositiveFloat = 1.0
    save_steps: PositiveInt = 50

    def warmup_steps(self, total: int) -> int:
        # Rounded down: warm-up starts at a rate of zero, which would waste a very short run.
        return int(self.warmup_ratio * total)


class SftConfig(TrainingConfig):
    epochs: PositiveInt = 12
    batch_size: PositiveInt = 8
    """Trajectories in an optimiser step, over all processes."""
    keep: Literal["correct", "all"] = "correct"
    per_problem: PositiveInt = 1
    """At most this many trajectories of each problem and strategy are trained on."""
    announce_mode: bool = False
    """Open each trajectory with the name of its strategy, so that the model learns to choose one."""
    loader: Literal["transformers", "unsloth"] = "transformers"


class GrpoConfig(TrainingConfig):
    steps: PositiveInt = 1500
    prompts_per_step: PositiveInt = 2
    num_generations: Annotated[int, Field(ge=2)] = 8
    steps_per_generation: Annotated[int, Field(ge=1, le=64)] = 4
    """At most this many steps have their rollouts in flight. 1 is strictly on-policy."""
    rest_tied_problems: bool = False
    """Sample where rewards differ, and fill each step with `prompts_per_step` groups that do not tie."""
    spread_modes: bool = False
    """Give each announced mode an equal share of a group, and learn which to choose."""
    temperature: PositiveFloat = 1.0
    loss_type: Literal["grpo", "dr_grpo", "dapo", "cispo"] = "dapo"
    importance_sampling_level: Literal["token", "sequence"] = "token"
    scale_rewards: Literal["group", "batch", "none"] = "group"
    epsilon: Share = 0.2
    epsilon_high: NonNegativeFloat | None = None
    delta: Annotated[float, Field(gt=1)] | None = 3.0
    """A token that is over this many times likelier than its sampler had it gives no gradient."""
    beta: NonNegativeFloat = 0.0
    """Weight of the KL penalty towards the model that GRPO starts from."""
    mask_truncated_completions: bool = False
    keep: Literal["best", "last"] = "best"
    """The best on the validation problems, the start included, or the last. A change repeats no training."""
    eval_steps: PositiveInt = 100
    keep_checkpoints: bool = False
    """Keep the adapter of every validation."""
    rollouts_mb: NonNegativeFloat = 200.0
    """The most that the stored rollouts may take."""
    max_tied_groups: PositiveInt = 200
    """Stop after this many tied groups in a row."""
    max_logprob_gap: PositiveFloat = 0.15
    """Stop when sampler and trainer differ by more than this many nats a token."""

    def flight_end(self, step: int) -> int:
        """The step by which all that starts at `step` has landed. A checkpoint cannot hold a cache."""
        intervals = (self.save_steps, self.eval_steps) if self.steps_per_generation > 1 else (1,)
        return min(self.steps, *(step - step % each + each for each in intervals))


class EvalConfig(Section):
    max_new_tokens: PositiveInt | None = None
    """Default: the recipe's. Changing this one repeats no training."""
    temperature: NonNegativeFloat = 0.0
    samples: PositiveInt = 1
    """Above 1, they vote: self-consistency."""
    base: bool = True
    """Also evaluate the model before training."""
    by: tuple[str, ...] = ()
    """Further columns of the data to break accuracy down by. `a+b` crosses two."""


class MetaConfig(TrainingConfig):
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 8


class TypedConfig(Section):
    shots: NonNegativeInt = 3
    """Examples in a prompt, at most."""
    check: Literal["model", "classifier", "none"] = "model"
    """Who predicts the type of each correct solution, so that those of another type can be dropped."""
    selection: Literal["meta", "prompt", "all", "none"] = "meta"
    """Who picks a problem's type: the meta-thinker or the untrained model. Or every type is used, or none."""
    weighted_vote: bool = False
    """Answer in every type that scores above 0, weighted by its score, and not in the best alone."""
    examples: Literal["memory", "written", "none"] = "memory"
    encoder: Location = "sentence-transformers/all-MiniLM-L6-v2"
    min_similarity: Annotated[float, Field(ge=-1, le=1)] = 0.5
    meta: MetaConfig = MetaConfig()
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of solved problems that the meta-thinker is tested on and not trained on."""
    memory: Location | None = None
    """Another run's folder, to use its memory."""
    meta_thinker: Location | None = None
    """Another run's folder, to use its meta-thinker."""
    reasoner: ReasonerConfig | None = None
    """An untrained model that answers in place of the recipe's own."""


class ExportConfig(Section):
    model: Literal["last", "sft"] = "last"
    merge: bool = True
    """False exports one adapter that holds both stages, without the base weights."""
    dtype: DtypeName = "auto"


class SamplerConfig(Section):
    backend: Literal["auto", "vllm", "builtin"] = "auto"
    batch_size: PositiveInt | None = None
    """Completions that the built-in sampler decodes together. Default: fitted to the memory."""
    kv_cache_gb: PositiveFloat = 6.0
    """The most for vLLM's key-value cache, which comes on top of its copy of the weights."""

    @property
    def rollouts_at_once(self) -> int:
        return self.batch_size or MOST_ROLLOUTS


class MemoryConfig(Section):
    """These change memory and speed, not the gradient. Those left out are fitted to the limit."""

    limit_gb: PositiveFloat | None = None
    """Default: 85% of the device's memory."""
    micro_batch_tokens: PositiveInt | None = None
    """Tokens in one forward and backward pass."""
    gradient_checkpointing: bool | None = None
    check: bool = True
    """Refuse a run whose estimate exceeds the limit, the host's memory or the disk."""

    @property
    def tokens_at_once(self) -> int:
        return self.micro_batch_tokens or EFFICIENT_TOKENS


class JudgeConfig(ModelConfig):
    section = "styles.judge"
    max_new_tokens: PositiveInt = 32
    """Raise it for a judge that thinks before it answers."""


class StylesConfig(Section):
    track: bool = True
    classifier: Location | None = None
    """A file that `train-styles` wrote. Default: the shipped one."""
    judge: JudgeConfig | None = None
    """A language model that labels the stored answers, in place of the classifier."""


class GridConfig(Section):
    """An axis that is left out has the recipe's own value."""

    strategies: tuple[str, ...] = ()
    methods: Annotated[tuple[str, ...], Field(min_length=1)] = ("prompt", "sft", "grpo", "sft+grpo")
    data: dict[FolderName, dict[str, Any] | None] = {}
    """`data` settings by name, or a list of training sources."""
    seeds: tuple[NonNegativeInt, ...] = ()
    settings: dict[str, dict[str, Any] | None] = {}
    """Further settings for the cells whose data/strategy/method matches a pattern. None leaves them out."""

    @field_validator("data", mode="before")
    @classmethod
    def _name_sources(cls, value: Any) -> Any:
        if not isinstance(value, str | list):
            return value
        sources = [str(each).strip() for each in (value.split(",") if isinstance(value, str) else value)]
        named = {re.sub(r"[^\w+-]", "-", Path(source).stem): {"train": source} for source in sources}
        if len(named) < len(sources):
            raise ValueError("two sources have one name; name them, as in {first: {train: a/train.csv}}")
        return named


class WandbConfig(Section):
    project: str | None = None
    """Naming a project switches W&B on."""
    entity: str | None = None
    mode: Literal["online", "offline"] | None = None
    name: str | None = None
    group: str | None = None
    """Both default to the name of the run's folder. In a grid they are the cell's name and the grid's."""
    upload_completions: bool = False
    """Also send the test questions and each model's answers."""
    upload_rollouts: bool = False
    """Also send the training questions and GRPO's stored rollouts."""


class Recipe(Section):
    model: Location
    endpoint: EndpointConfig | None = None
    """Where `model` is hosted, if it is only to be evaluated there."""
    revision: str | None = None
    adapter: Location | None = None
    """The folder of a peft LoRA adapter to start from, in place of collection and SFT."""
    dtype: DtypeName = "auto"
    load_in_4bit: bool = False
    output: Location
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    stages: Annotated[tuple[StageName, ...], Field(min_length=1)] = STAGES
    strategy: str = "composite"
    prompt: str | None = None
    """A template with `{question}` and optionally `{answer_format}`, in place of the strategy's."""
    system_prompt: str | None = None
    thinking: bool | Literal["auto", "template"] = "auto"
    """`template` is the chat template's own default. `auto` is that too, unless there is no room to think."""
    chat_template_kwargs: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], JsonSetting] = {}
    prompt_by_kind: bool = False
    """Ask for a number where the gold is one. That gives the answer's form away where forms are mixed."""
    max_prompt_tokens: PositiveInt = 2048
    max_new_tokens: PositiveInt = 1024
    data: DataConfig = DataConfig()
    reward: RewardConfig = RewardConfig()
    lora: LoraConfig = LoraConfig()
    collect: CollectConfig = CollectConfig()
    sft: SftConfig = SftConfig()
    grpo: GrpoConfig = GrpoConfig()
    eval: EvalConfig = EvalConfig()
    typed: TypedConfig = TypedConfig()
    export: ExportConfig = ExportConfig()
    sampler: SamplerConfig = SamplerConfig()
    memory: MemoryConfig = MemoryConfig()
    styles: StylesConfig = StylesConfig()
    wandb: WandbConfig = WandbConfig()
    grid: GridConfig | None = None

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
        model = ModelConfig(model=self.model, **dict(self.endpoint or ()))
        if self.endpoint and (isinstance(self.thinking, bool) or self.chat_template_kwargs):
            request = {"chat_template_kwargs": self.template_defaults} | model.request
            return model.model_copy(update={"request": request})
        return model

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
