"""Sampling from a model behind an OpenAI-compatible endpoint."""

import logging
import os
import re
from collections.abc import Callable, Collection, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

import openai
from accelerate.utils import patch_environment

from manymodes.config.schema import ModelConfig, public_address
from manymodes.errors import InputError, ManymodesError
from manymodes.models.adapter import Adapter
from manymodes.records import THINK_CLOSE, THINK_OPEN, Completion, Prompt
from manymodes.sampling.interface import Decoding, Request, ignore_progress

RETRIES = 5
FINISHED = {"stop": True, "eos": True, "length": False, "content_filter": False}
"""By finish reason. With any other reason, the server gave up on the request."""
AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
OPTIONAL = ("max_tokens", "seed", "top_p", "temperature")
UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|cannot both|deprecated|not permitted", re.IGNORECASE
)

log = logging.getLogger(__name__)


class EndpointSampler:
    def __init__(self, config: ModelConfig) -> None:
        self._config, section = config, config.section
        self._host = _host(config.base_url or "", section)
        self._key = _read_key(config.api_key_env, section) if config.api_key_env else None
        self.chunk_size = 8 * config.concurrency
        self._refused: set[str] = set()
        address = urlsplit(config.base_url or "")
        # Left to itself, the client sends the environment's OpenAI credentials to any server.
        with patch_environment(OPENAI_CUSTOM_HEADERS=""):
            self._client = openai.OpenAI(
                base_url=address._replace(query="").geturl(),
                default_query=dict(parse_qsl(address.query)),
                api_key="unused",
                max_retries=RETRIES,
            )
        self._headers: dict[str, str | openai.Omit] = {
            "Authorization": f"Bearer {self._key}" if self._key else openai.omit,
            "OpenAI-Organization": openai.omit,
            "OpenAI-Project": openai.omit,
            "api-key": self._key if self._key and is_azure(address) else openai.omit,
        }

    def use(self, adapter: Adapter) -> None:
        if adapter.factors:
            raise ManymodesError("an endpoint serves its own model and cannot take an adapter")

    def sample(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        advance: Callable[[int], object] = ignore_progress,
    ) -> list[list[Completion]]:
        # A call for each seed, since many servers ignore `n`.
        rows = [(request.prompt, seed) for request in requests for seed in request.seeds]
        ended: dict[int, Completion] = {}

        def complete(index: int) -> None:
            ended[index] = self._complete(*rows[index], decoding)

        # Unlike an executor, this pool does not wait for calls in flight after a failure or Ctrl-C.
        with ThreadPool(self._config.concurrency) as pool:
            for _ in pool.imap_unordered(complete, range(len(rows))):
                advance(1)
        completions = (ended[index] for index in range(len(rows)))
        return [[next(completions) for _ in request.seeds] for request in requests]

    def close(self) -> None:
        self._client.close()

    def _complete(self, prompt: Prompt, seed: int, decoding: Decoding) -> Completion:
        messages: Any = prompt.messages
        fields = self._fields(seed, decoding)
        # Causes are dropped, because a server's error may quote the key.
        try:
            reply = self._client.chat.completions.with_raw_response.create(
                model=self._config.model, messages=messages, extra_body=fields, extra_headers=self._headers
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            advice = f"{self._config.section}.api_key_env must name a variable that holds a valid key"
            raise self._failure(f"refused access (HTTP {error.status_code}); {advice}") from None
        except openai.APIStatusError as error:
            if self._learn_refusal(error, fields):
                return self._complete(prompt, seed, decoding)
            asked = f" to the prompt {messages[-1]['content'][:200]!r}" if error.status_code == 400 else ""
            raise self._failure(f"answered HTTP {error.status_code}{asked}: {error.response.text}") from None
        except openai.APIError as error:
            raise self._failure(f"did not answer: {error.__cause__ or error}") from None
        try:
            return _read_completion(reply.http_response.json())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure(f"sent no usable completion: {reply.text}") from None

    def _fields(self, seed: int, decoding: Decoding) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        fields: dict[str, Any] = {limit: decoding.max_tokens, "temperature": decoding.temperature}
        if decoding.temperature:  # Without top_p, a server would apply the checkpoint's own.
            fields |= {"top_p": decoding.top_p, "seed": seed}
        fields = {name: value for name, value in fields.items() if name not in self._refused}
        return {
            name: value for name, value in (fields | self._config.request_fields).items() if value is not None
        }

    def _learn_refusal(self, error: openai.APIStatusError, sent: Collection[str]) -> bool:
        """Services differ in what they take, and name the field that they do not."""
        said = error.response.text
        named = (
            name for name in OPTIONAL if name in sent and name not in self._config.request and name in said
        )
        if (
            error.status_code not in (400, 422)
            or not UNSUPPORTED.search(said)
            or not (name := next(named, None))
        ):
            return False
        if name in ("temperature", "top_p") and name not in self._refused:
            log.warning("%s does not take this %s, so its own is used", self._config.model, name)
        self._refused.add(name)
        return True

    def _failure(self, what: str) -> ManymodesError:
        what = what.replace(self._key, "[key]") if self._key else what
        return ManymodesError(f"the endpoint for {self._config.model} at {self._host} {what[:500]}")


def is_azure(address: SplitResult) -> bool:
    """A gateway in front of Azure has a host name of its own, but keeps the query."""
    return "api-version" in dict(parse_qsl(address.query)) or (address.hostname or "").endswith(AZURE_HOSTS)


def _host(base_url: str, section: str) -> str:
    """The part of the address that is safe to print."""
    if public := public_address(base_url):
        return public.netloc
    raise InputError(f"{section}.base_url must be an address such as http://localhost:8000/v1")


def _read_key(variable: str, section: str) -> str:
    # The messages leave out the variable's name, in case the key itself was given in its place.
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"the environment variable named by {section}.api_key_env is unset or empty")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the key named by {section}.api_key_env must be one line of ASCII")
    return key


def _read_completion(reply: dict[str, Any]) -> Completion:
    [choice] = reply["choices"]
    message, finished = choice["message"], FINISHED[choice["finish_reason"]]
    text = message.get("content") or ""
    if not isinstance(text, str):
        raise TypeError("the content is not text")
    if thoughts := message.get("reasoning_content") or message.get("reasoning"):
        # A reply cut off in mid-thought keeps its block open, as a local model's would.
        closing = f"\n{THINK_CLOSE}\n\n{text.lstrip()}" if text or finished else ""
        text = f"{THINK_OPEN}\n{thoughts.strip()}{closing}"
    return Completion(text, finished, int(reply["usage"]["completion_tokens"]))
