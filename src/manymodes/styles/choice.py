"""The classifier that the settings ask for. Nothing heavy is loaded until steps are labelled."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manymodes.config.schema import SamplerConfig, StylesConfig
from manymodes.records import Labels
from manymodes.storage import file_digest
from manymodes.styles.learned import SHIPPED_CLASSIFIER, LearnedClassifier
from manymodes.styles.steps import SPLITTER_VERSION

if TYPE_CHECKING:
    from manymodes.models.source import ModelSource
    from manymodes.styles.judge import Judge

LOCAL_JUDGE_BATCH = 32


class ChosenClassifier:
    def __init__(self, config: StylesConfig) -> None:
        self._config = config.judge
        self.fast = LearnedClassifier(Path(config.classifier or SHIPPED_CLASSIFIER))
        if config.judge:
            self._judge().sampler.close()  # Checks its settings, without weights or a request.

    def __call__(self, steps: Sequence[str]) -> Sequence[Labels | None]:
        if not self._config:
            return self.fast(steps)
        judge = self._judge()
        with closing(judge.sampler):
            return judge(steps)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Changes whenever the labels could."""
        if not self._config:
            return {"splitter": SPLITTER_VERSION, "styles.classifier": file_digest(self.fast.file)}
        from manymodes.styles.judge import INSTRUCTIONS

        model = self._config.identity if self._config.base_url else self._source.identity
        return {
            "splitter": SPLITTER_VERSION,
            "styles.judge": [model, self._config.max_new_tokens, INSTRUCTIONS],
        }

    def unload(self) -> None:
        if self._config and not self._config.base_url:
            self._source.unload()

    @cached_property
    def _source(self) -> "ModelSource":
        from manymodes.models.source import ModelSource

        assert self._config
        return ModelSource(self._config.model)

    def _judge(self) -> "Judge":
        from manymodes.sampling.builtin import BuiltinSampler
        from manymodes.sampling.endpoint import EndpointSampler
        from manymodes.styles.judge import Judge

        assert self._config
        if self._config.base_url:
            return Judge(EndpointSampler(self._config, "styles.judge"), None, self._config.max_new_tokens)
        sampler = BuiltinSampler(self._source, SamplerConfig(batch_size=LOCAL_JUDGE_BATCH))
        return Judge(sampler, self._source.chat, self._config.max_new_tokens)
