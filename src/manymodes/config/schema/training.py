"""The settings of collection, SFT, GRPO and TypedThinker."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from manymodes.config.schema.endpoints import ReasonerConfig, TeacherConfig
from manymodes.config.schema.section import Location, Section

Share = Annotated[float, Field(ge=0, le=1)]


class RewardConfig(Section):
    function: str | None = None
    """The dotted name of a reward function with TRL's signature. The default reward is 1 for a correct answer
    and 0 otherwise."""
    terms: dict[str, FiniteFloat] = {}
    """A weighted sum to use in place of `function`. Each key is `exact_match`, `format`, `length` or the
    dotted name of a function. A term with a weight of 0 is only logged."""
    grade_truncated: bool = False
    """Let a completion that hit the token limit earn credit in rewards, filtering and evaluation. Otherwise
    its reward is 0, or its group's lowest if that is negative."""


class LoraConfig(Section):
    r: PositiveInt = 32
    """The rank of each adapter."""
    alpha: PositiveInt = 64
    """An adapter's update is scaled by `alpha / r`."""
    target_modules: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The layers to adapt. The default is every linear layer of the text decoder."""


class CollectConfig(Section):
    trajectories: Location | None = None
    """Ready-made trajectories to use instead of sampling. `solutions` takes the worked solutions in the data.
    Otherwise this is a JSON Lines file whose rows have `text` (or `completion`) and name their problem by
    `id`, `problem_id` or `question`. Rows are graded like samples, and those for problems outside the
    training set are counted and left out."""
    giveaways: Literal["keep", "trim", "drop"] = "keep"
    """What to do with ready-made trajectories that open with the answer, such as "Ans. B". `trim` cuts that
    opening, and `drop` leaves them out. The plan counts them."""
    also_sample: bool = False
    """Sample trajectories as well as taking the ready-made ones."""
    strategies: tuple[str, ...] = ()
    """Collect with each of these strategies, and train on all their trajectories under the recipe's own
    prompt. `typed` stands for TypedThinker's five types."""
    teacher: TeacherConfig | None = None
    """Another model that writes the trajectories. By default the model writes its own, except with `strategy:
    standard`."""
    max_problems: PositiveInt | None = None
    """Collect, and so run SFT, on only this many of the training problems."""
    samples: PositiveInt = 4
    """How many trajectories to sample for each problem and strategy."""
    temperature: NonNegativeFloat = 0.7
    """The sampling temperature."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Sample from the likeliest tokens that make up this much probability."""


class TrainingConfig(Section):
    learning_rate: PositiveFloat = 1e-4
    """AdamW's peak learning rate. It warms up and decays linearly."""
    weight_decay: NonNegativeFloat = 0.001
    """AdamW's weight decay."""
    warmup_ratio: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of the steps that warm up."""
    max_grad_norm: PositiveFloat = 1.0
    """The gradient is clipped to this norm."""
    save_steps: PositiveInt = 50
    """The number of steps between checkpoints."""

    def warmup_steps(self, total: int) -> int:
        # Rounded down: warm-up starts at a rate of zero, which would waste a very short run.
        return int(self.warmup_ratio * total)


class SftConfig(TrainingConfig):
    epochs: PositiveInt = 12
    """The number of passes over the trajectories."""
    batch_size: PositiveInt = 8
    """The number of trajectories in an optimiser step, over all processes."""
    keep: Literal["correct", "all"] = "correct"
    """Which trajectories to train on. `all` includes wrong and cut-off ones."""
    per_problem: PositiveInt = 1
    """The most distinct trajectories to train on for each problem and strategy."""
    announce_mode: bool = False
    """Open each trajectory with a line that names its strategy, such as `Mode: abductive`, so that the model
    learns to choose one. It needs `collect.strategies`."""
    loader: Literal["transformers", "unsloth"] = "transformers"
    """`unsloth` trains on Unsloth's kernels. It needs the `unsloth` extra and one CUDA GPU, and has not been
    run."""


class GrpoConfig(TrainingConfig):
    steps: PositiveInt = 1500
    """The number of optimiser steps. Raising it continues a run, finished or not, at the learning rate that
    the longer schedule has at that step."""
    prompts_per_step: PositiveInt = 2
    """The number of problems in a step, over all processes."""
    num_generations: Annotated[int, Field(ge=2)] = 8
    """The number of rollouts for each problem. Together they are a group."""
    steps_per_generation: Annotated[int, Field(ge=1, le=64)] = 4
    """The most steps whose groups are in flight at once. More keep a GPU busier, and 1 is strictly on-policy.
    All rollouts land at each `save_steps` and `eval_steps`."""
    rest_tied_problems: bool = False
    """Prefer problems whose rollouts get different rewards, and keep sampling until a step has
    `prompts_per_step` groups that do not tie."""
    spread_modes: bool = False
    """Give each announced mode an equal share of a group, and learn which to choose. It needs
    `sft.announce_mode`."""
    temperature: PositiveFloat = 1.0
    """The temperature of rollouts. They are drawn from the whole vocabulary, without top-p or top-k."""
    loss_type: Literal["grpo", "dr_grpo", "dapo", "cispo"] = "dapo"
    """The loss, as in TRL. With `cispo`, set `epsilon_high` to the cap on the ratio, such as 5."""
    importance_sampling_level: Literal["token", "sequence"] = "token"
    """Whether each token has its own ratio, or a rollout shares one, as in GSPO. `sequence` needs a far
    smaller `epsilon`, such as 3e-4."""
    scale_rewards: Literal["group", "batch", "none"] = "group"
    """Divide advantages by the standard deviation of the group's rewards, of the step's, or by nothing."""
    epsilon: Share = 0.2
    """The ratio is clipped to between `1 - epsilon` and `1 + epsilon_high`."""
    epsilon_high: NonNegativeFloat | None = None
    """The upper clipping range. The default is `epsilon`."""
    delta: Annotated[float, Field(gt=1)] | None = 3.0
    """A token gives no gradient once the policy finds it over this many times likelier than the sampler did.
    Null removes the bound, and `cispo` ignores it."""
    beta: NonNegativeFloat = 0.0
    """The weight of the KL penalty towards the model that GRPO starts from."""
    mask_truncated_completions: bool = False
    """Leave cut-off rollouts out of the loss, instead of pushing them down."""
    keep: Literal["best", "last"] = "best"
    """Which model to keep. `best` is the most accurate on the validation problems, which may be the one that
    GRPO started from. `last` suits a reward that accuracy cannot see. Changing this repeats no training."""
    eval_steps: PositiveInt = 100
    """The number of steps between validations."""
    keep_checkpoints: bool = False
    """Keep the model of each validation after the first in `grpo/kept/step-N`, as one peft adapter that holds
    both stages."""
    rollouts_mb: NonNegativeFloat = 200.0
    """The size limit of `rollouts.jsonl`, in megabytes. Beyond it, groups are left out evenly over the run,
    tied ones first."""
    max_tied_groups: PositiveInt = 200
    """Stop after this many tied groups in a row. To continue a stage that ended early for this reason, raise
    `steps` too."""
    max_logprob_gap: PositiveFloat = 0.15
    """Stop when the log-probabilities of sampler and trainer differ by more than this many nats a token."""

    def flight_end(self, step: int) -> int:
        """The step by which all that starts at `step` has landed. A checkpoint cannot hold a cache."""
        intervals = (self.save_steps, self.eval_steps) if self.steps_per_generation > 1 else (1,)
        return min(self.steps, *(step - step % each + each for each in intervals))


class MetaConfig(TrainingConfig):
    epochs: PositiveInt = 3
    """The number of passes over the solved problems."""
    batch_size: PositiveInt = 8
    """The number of problems in an optimiser step, over all processes."""


class TypedConfig(Section):
    shots: NonNegativeInt = 3
    """The most examples in a prompt. Three written ones exist for each type, for logic and for maths."""
    check: Literal["model", "classifier", "none"] = "model"
    """Who makes the reverse check, which predicts the type of each correct solution and drops it if that is
    another or unreadable. `classifier` is the style classifier, which counts a solution as deductive only if
    no step has another type."""
    selection: Literal["meta", "prompt", "all", "none"] = "meta"
    """Who picks a problem's type: the meta-thinker (`meta`) or the untrained model (`prompt`). With `all`
    every type votes, and with `none` the answer is untyped. Among equal scores the order is deductive,
    inductive, abductive, analogical, untyped."""
    weighted_vote: bool = False
    """Answer in every type that scores above 0, and weight each vote by its score."""
    examples: Literal["memory", "written", "none"] = "memory"
    """Where a prompt's examples come from. Retrieval from the memory never returns the problem itself or a
    test problem, and drops the least similar examples to fit `max_prompt_tokens`."""
    encoder: Location = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence-transformers model that embeds questions for retrieval."""
    min_similarity: Annotated[float, Field(ge=-1, le=1)] = 0.5
    """The cosine similarity that a retrieved example must exceed."""
    meta: MetaConfig = MetaConfig()
    """How the meta-thinker is trained."""
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of solved problems that the meta-thinker is tested on instead of trained on."""
    memory: Location | None = None
    """Another run's folder, to use its memory. A memory serves any model."""
    meta_thinker: Location | None = None
    """Another run's folder, to use its meta-thinker. It needs the `model` that it was trained on, and is
    refused for test problems that it was trained on."""
    reasoner: ReasonerConfig | None = None
    """An untrained model that answers in place of the recipe's own."""
