"""TRL's SFTTrainer, with its gradient computed by the shared unpadded pass."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from accelerate.data_loader import prepare_data_loader
from datasets import Dataset
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.utils.data import DataLoader
from transformers import PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from manymodes.config.schema import Recipe
from manymodes.engine.lora import publish_adapter, trained_adapter
from manymodes.engine.metrics import Metrics
from manymodes.engine.wandb_run import WandbRun
from manymodes.errors import TrainingError
from manymodes.models.policy import Policy
from manymodes.models.source import ModelSource
from manymodes.records import Example
from manymodes.runtime.distributed import gather, on_main, progress, state
from manymodes.runtime.signals import Interrupted, deferred
from manymodes.store.stage_folder import Checkpoints
from manymodes.store.summary import SftResult


def train_sft(
    recipe: Recipe,
    source: ModelSource,
    policy: Policy,
    examples: Sequence[Example],
    folder: Path,
    wandb: WandbRun,
) -> SftResult:
    checkpoints = Checkpoints(folder)
    trainer = CompletionTrainer(
        recipe, policy, examples, source.chat.tokenizer, checkpoints.folder / "scratch"
    )
    metrics = Metrics(folder, wandb, keep_lines=checkpoints.step)
    with deferred() as signals:
        trainer.add_callback(Bookkeeping(metrics, checkpoints, signals))
        trainer.train(resume_from_checkpoint=str(checkpoints.latest) if checkpoints.latest else None)

    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return {
        "weights": publish_adapter(trained_adapter(policy.model), source, folder),
        "examples": len(examples),
        "steps": len(losses),
        "last_epoch_loss": fmean(losses[-len(losses) // recipe.sft.epochs :]),
    }


class CompletionTrainer(SFTTrainer):
    """Minimises the mean negative log-probability of the batch's completion tokens."""

    def __init__(
        self, recipe: Recipe, policy: Policy, examples: Sequence[Example], tokenizer: Any, scratch: Path
    ) -> None:
        config = recipe.sft
        arguments = SFTConfig(
            output_dir=str(scratch),
            num_train_epochs=config.epochs,
            per_device_train_batch_size=config.batch_size,
            learning_rate=config.learning_rate,
            weight_decay=config.weight_decay,
            lr_scheduler_type="linear",
            warmup_steps=config.warmup_steps(math.ceil(len(examples) / config.batch_size) * config.epochs),
            max_grad_norm=config.max_grad_norm,
            save_steps=config.save_steps,
            seed=recipe.seed,
            # transformers' own defaults, which Unsloth changes.
            gradient_accumulation_steps=1,
            optim="adamw_torch_fused",
            logging_steps=1,
            disable_tqdm=True,
            report_to="none",
            use_cpu=state().device.type == "cpu",
            # Precision, checkpointing and the loss are the policy's business.
            bf16=False,
            gradient_checkpointing=False,
            loss_type="nll",
            dataset_kwargs={"skip_prepare_dataset": True},
        )
        arguments.mixed_precision = "no"  # It is otherwise taken from accelerate's own configuration.
        super().__init__(
            policy.model,
            arguments,
            data_collator=lambda rows: [examples[row["index"]] for row in rows],
            train_dataset=Dataset.from_dict({"index": range(len(examples))}),
            processing_class=tokenizer,
        )
        self.remove_callback(PrinterCallback)
        self._policy = policy
        # TRL lowers the adapters of quantised models to bf16, where small updates are rounded away.
        for parameter in policy.parameters:
            parameter.data = parameter.data.float()

    def get_train_dataloader(self) -> Any:
        """Whole batches for every process, because the policy shares them out."""
        loader = DataLoader(
            self.train_dataset,
            self.args.per_device_train_batch_size,
            shuffle=True,
            collate_fn=self.data_collator,
        )
        return prepare_data_loader(
            loader, num_processes=1, process_index=0, use_seedable_sampler=True, data_seed=self.args.seed
        )

    def get_batch_samples(self, epoch_iterator: Any, _count: int, _device: Any) -> tuple[list[Any], None]:
        return [{"examples": next(epoch_iterator)}], None

    def training_step(self, _model: Any, inputs: dict[str, list[Example]], *_: Any, **__: Any) -> Tensor:
        tokens = sum(len(example.completion_ids) for example in inputs["examples"])
        loss = self._policy.backward(inputs["examples"], lambda _index, logprobs: -logprobs.sum() / tokens)
        norm = get_total_norm([each.grad for each in self._policy.parameters if each.grad is not None])
        if not math.isfinite(loss + norm):
            raise TrainingError(
                f"sft: the loss or its gradient is not finite at step {self.state.global_step + 1}; "
                "lower sft.learning_rate"
            )
        return loss


class Bookkeeping(TrainerCallback):
    """Sends the trainer's progress, metrics and checkpoints to the places that all stages use."""

    def __init__(self, metrics: Metrics, checkpoints: Checkpoints, signals: list[int]) -> None:
        """Once any process has one of `signals`, the step in progress is saved and is the last."""
        self._metrics, self._checkpoints, self._signals = metrics, checkpoints, signals
        self._stopping: list[int] = []

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar = progress(self._metrics.stage, state.max_steps, state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._stopping = gather(list(self._signals))
        control.should_save |= bool(self._stopping)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" in logs:
            self._metrics.log(state.global_step, logs)
            self._bar.set_postfix(loss=logs["loss"], refresh=False)
            self._bar.update()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        def publish() -> None:
            with self._checkpoints.saving(state.global_step) as folder:
                Path(args.output_dir, f"checkpoint-{state.global_step}").replace(folder)

        args.distributed_state.wait_for_everyone()  # Each process writes its own random state.
        on_main(publish)
        if self._stopping:
            raise Interrupted(self._stopping[0])

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.close()
