"""The classifier or the judge that the settings ask for. Nothing heavy loads until steps are labelled."""

import logging
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from manymodes.config.schema import SamplerConfig, StylesConfig
from manymodes.engine.samplers import model_identity, start_sampler, template_inputs
from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.models.template import TemplateOptions
from manymodes.records import Problem, Trajectory
from manymodes.runtime.distributed import is_main
from manymodes.runtime.files import file_digest
from manymodes.store.jsonl import read_json
from manymodes.store.stage_folder import Inputs
from manymodes.styles.judge import INSTRUCTIONS, ask_judge
from manymodes.styles.learned import SHIPPED_CLASSIFIER, SHIPPED_QUALITY, LearnedClassifier
from manymodes.styles.sentences import SPLITTER_VERSION
from manymodes.styles.shift import Answer, mean_shares
from manymodes.styles.steps import Trace, Verdicts, label_texts

JUDGE_SAMPLER = SamplerConfig(batch_size=32)

log = logging.getLogger(__name__)


class Labeller:
    def __init__(self, config: StylesConfig) -> None:
        self.judge = config.judge
        self.classifier = LearnedClassifier(Path(config.classifier or SHIPPED_CLASSIFIER))
        template = TemplateOptions(self.judge.template_defaults if self.judge else {})
        self._source = ModelSource(self.judge.model if self.judge else "", template=template)
        if self.judge:
            start_sampler(self.judge, self._source, JUDGE_SAMPLER).close()  # It checks its settings.

    def __call__(self, traces: Sequence[Trace]) -> Sequence[Verdicts]:
        if not self.judge:
            return self.classifier(traces)
        chat = None if self.judge.base_url else self._source.chat
        with closing(start_sampler(self.judge, self._source, JUDGE_SAMPLER)) as sampler:
            return ask_judge(sampler, chat, traces, self.judge.max_new_tokens)

    @cached_property
    def inputs(self) -> Inputs:
        """They change whenever the labels could."""
        if not self.judge:
            return {"splitter": SPLITTER_VERSION, "styles.classifier": file_digest(self.classifier.file)}
        judge = [model_identity(self.judge, self._source), self.judge.max_new_tokens, INSTRUCTIONS]
        return {"splitter": SPLITTER_VERSION, "styles.judge": judge} | template_inputs(
            self.judge, self._source
        )

    @property
    def quality(self) -> dict[str, Any] | None:
        """Each style's precision and recall on real held-out traces. Only ours has been measured."""
        return (
            None if self.judge or self.classifier.file != SHIPPED_CLASSIFIER else read_json(SHIPPED_QUALITY)
        )

    def metrics(self, problems: Sequence[Problem], answers: Sequence[Trajectory]) -> dict[str, float]:
        """During training, and so by the classifier: a judge would hold it up."""
        if not (is_main() and self._loads):
            return {}
        steps = label_texts([each.text for each in answers], self.classifier, [p.question for p in problems])
        mix = mean_shares(list(map(Answer.of, answers, steps)))
        return {f"styles/{style}": share for style, share in mix.items()}

    @cached_property
    def _loads(self) -> bool:
        """A machine without the hub can train a local model, and must not be stopped by the encoder."""
        try:
            return self.classifier.model is not None
        except InputError as error:
            log.warning("Styles are not followed during training: %s", error)
            return False
