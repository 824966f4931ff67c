"""The settings of a model that samples, on this machine or behind an endpoint."""

import os
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

from pydantic import PositiveInt, SerializationInfo, field_serializer

from manymodes.config.schema.section import JsonSetting, Location, Section, TemplateVariables

STORED = "stored"
TOKENS_TO_DELIBERATE = 512
DEFAULT_TEACHER = "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"


def public_address(address: str) -> SplitResult | None:
    """Without user, password and query. None if it is no web address, when any part may be secret."""
    with suppress(ValueError):
        url = urlsplit(address)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            version = [pair for pair in parse_qsl(url.query) if pair[0] == "api-version"]  # Azure needs it.
            return url._replace(netloc=url.netloc.rpartition("@")[2], query=urlencode(version), fragment="")
    return None


class EndpointConfig(Section):
    base_url: str | None = None
    """The address of an OpenAI-compatible endpoint. Without it, the model runs on this machine. It is saved
    without any password, and without any query but Azure's `api-version`."""
    api_key_env: str | None = None
    """The environment variable that holds the endpoint's key. Without it no key is sent, not even
    `OPENAI_API_KEY`."""
    concurrency: PositiveInt = 16
    """How many requests are open at once. Work is saved after 8 times this many."""
    request: dict[str, JsonSetting] = {}
    """Further fields for each request, such as `{reasoning_effort: low}`. A null value leaves a field out. If
    the service refuses `temperature`, `top_p` or `seed`, that field is no longer sent, and a refused
    `max_tokens` becomes `max_completion_tokens`."""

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
    """A hub name, a local folder, or the model's name at `base_url`."""
    chat_template_kwargs: TemplateVariables = {}
    """Its template's variables, such as `enable_thinking`."""

    @property
    def request_fields(self) -> dict[str, Any]:
        variables = self.chat_template_kwargs
        return ({"chat_template_kwargs": variables} if variables else {}) | self.request


class TeacherConfig(ModelConfig):
    section = "collect.teacher"
    model: Location = DEFAULT_TEACHER


class ReasonerConfig(ModelConfig):
    section = "typed.reasoner"


class JudgeConfig(ModelConfig):
    section = "styles.judge"
    max_new_tokens: PositiveInt = 32
    """The token limit of a verdict. Under 512, a local judge's thinking is off by default."""

    @property
    def template_defaults(self) -> dict[str, Any]:
        switch = {"enable_thinking": False} if self.max_new_tokens < TOKENS_TO_DELIBERATE else {}
        return switch | self.chat_template_kwargs
