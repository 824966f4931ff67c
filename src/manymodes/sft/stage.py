"""Train the first adapter."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.dashboard import Dashboard
from manymodes.interruption import deferred
from manymodes.models.adapter import Adapter
from manymodes.models.policy import publish_adapter, trainable_scorer, trained_adapter
from manymodes.models.scoring import Scorer
from manymodes.models.source import ModelSource
from manymodes.records import Example
from manymodes.run_folder import Checkpoints
from manymodes.sft.trainer import Bookkeeping, CompletionTrainer
from manymodes.tracking import Metrics


def train_sft(
    recipe: Recipe,
    source: ModelSource,
    examples: Sequence[Example],
    folder: Path,
    dashboard: Dashboard,
    scorer: Scorer | None = None,
) -> dict[str, Any]:
    scorer = scorer or trainable_scorer(source, Adapter(), recipe)
    checkpoints = Checkpoints(folder)
    trainer = CompletionTrainer(
        recipe, scorer, examples, source.chat.tokenizer, checkpoints.folder / "scratch"
    )
    metrics = Metrics(folder, dashboard, keep_lines=checkpoints.step)
    with deferred() as signals:
        trainer.add_callback(Bookkeeping(metrics, checkpoints, signals))
        trainer.train(resume_from_checkpoint=str(checkpoints.latest) if checkpoints.latest else None)

    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return {
        "weights": publish_adapter(trained_adapter(scorer.model), source, folder),
        "examples": len(examples),
        "steps": len(losses),
        "last_epoch_loss": fmean(losses[-len(losses) // recipe.sft.epochs :]),
    }
