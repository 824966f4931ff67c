"""The endpoint sampler, with the real client against a server on loopback."""

import threading
import time
import traceback
from urllib.parse import urlsplit

import pytest
import torch
from chat_server import reply

from manymodes.config.schema import TeacherConfig
from manymodes.errors import InputError, ManymodesError
from manymodes.models.adapter import Adapter, Factors
from manymodes.records import Completion, Prompt
from manymodes.sampling import endpoint
from manymodes.sampling.endpoint import EndpointSampler
from manymodes.sampling.interface import Decoding, Request

KEY = "made-up-teacher-key"
DECODING = Decoding(max_tokens=50, temperature=0.7, top_p=0.9)


def ask(question="Why?", seeds=(0,)):
    return Request(Prompt([{"role": "user", "content": question}], ()), tuple(seeds))


@pytest.fixture
def connect(server, monkeypatch):
    monkeypatch.setenv("TEACHER_KEY", KEY)
    samplers = []

    def connect(**settings):
        defaults = {"model": "teacher", "base_url": server.url}
        samplers.append(EndpointSampler(TeacherConfig(**defaults | settings)))
        return samplers[-1]

    yield connect
    for sampler in samplers:
        sampler.close()


def test_a_call_carries_the_messages_and_the_decoding(server, connect):
    sampler = connect()
    assert not server.calls
    assert sampler.sample([ask(seeds=[5])], DECODING) == [[Completion("Yes.", finished=True, length=7)]]
    [(path, _, body)] = server.calls
    assert path == "/v1/chat/completions"
    assert body == {
        "model": "teacher",
        "messages": [{"role": "user", "content": "Why?"}],
        "max_tokens": 50,
        "temperature": 0.7,
        "top_p": 0.9,
        "seed": 5,
    }


def test_completions_keep_their_order_when_replies_do_not(server, connect):
    def respond(body):
        time.sleep(0.02 * body["seed"])
        return 200, reply(f"{body['messages'][0]['content']}{body['seed']}")

    server.respond, ended = respond, []
    groups = connect().sample([ask("a", [3, 2]), ask("b", []), ask("c", [1])], DECODING, ended.append)
    assert [[c.text for c in group] for group in groups] == [["a3", "a2"], [], ["c1"]]
    assert sum(ended) == 3


def test_as_many_calls_run_at_once_as_the_recipe_allows(server, connect):
    together, running, counts = threading.Barrier(3, timeout=10), set(), []

    def respond(body):
        running.add(body["seed"])
        together.wait()
        time.sleep(0.05)
        counts.append(len(running))
        running.remove(body["seed"])
        return 200, reply()

    server.respond = respond
    connect(concurrency=3).sample([ask(seeds=range(9))], DECODING)
    assert max(counts) == 3


@pytest.mark.parametrize(
    ("answer", "text", "finished"),
    [
        (reply("B", reasoning_content="Hm.\n"), "<think>\nHm.\n</think>\n\nB", True),
        (reply("\n\nB", reasoning="Hm."), "<think>\nHm.\n</think>\n\nB", True),
        (reply("So", "length", reasoning="Hm."), "<think>\nHm.\n</think>\n\nSo", False),
        (reply(None, "length", reasoning="Hm, or"), "<think>\nHm, or", False),
        (reply("<think>Hm.</think>B", reasoning=None), "<think>Hm.</think>B", True),
        (reply(None, "content_filter"), "", False),
    ],
)
def test_reasoning_and_finish_reason_are_read(server, connect, answer, text, finished):
    server.respond = lambda _: (200, answer)
    assert connect().sample([ask()], DECODING) == [[Completion(text, finished, 7)]]


def test_a_busy_server_is_asked_again(server, connect):
    answers = iter([(429, "slow down"), (503, "loading"), (200, reply())])
    server.respond = lambda _: next(answers)
    [[completion]] = connect().sample([ask()], DECODING)
    assert completion.text == "Yes."


@pytest.mark.parametrize(
    ("status", "answer", "message"),
    [
        (401, f"wrong key {KEY}", "api_key_env"),
        (404, {"error": {"message": f"no such model for {KEY}"}}, "HTTP 404.*no such model"),
        (500, "out of memory", "HTTP 500: out of memory"),
        (200, f"<html>Hello {KEY}</html>", "no usable completion"),
        (200, {"error": {"message": "upstream failed"}}, "upstream failed"),
        (200, reply() | {"choices": []}, "no usable completion"),
        (200, reply() | {"usage": None}, "no usable completion"),
        (200, reply("Half an ans", "abort"), "abort"),
        (200, reply([{"type": "image"}]), "no usable completion"),
    ],
)
def test_a_failed_call_is_an_error_that_hides_the_key(server, connect, status, answer, message):
    server.respond = lambda _: (status, answer)
    with pytest.raises(ManymodesError, match=message) as caught:
        connect(api_key_env="TEACHER_KEY").sample([ask()], DECODING)
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_failure_stops_the_calls_that_are_waiting(server, connect):
    def respond(body):
        time.sleep(0.05)
        return (200, reply()) if body["seed"] else (400, "too long")

    server.respond = respond
    with pytest.raises(ManymodesError, match="too long"):
        connect(concurrency=2).sample([ask(seeds=range(100))], DECODING)
    time.sleep(0.5)
    assert len(server.calls) < 10


def test_a_server_that_is_down_is_named(server, connect, monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    server.shutdown()
    server.server_close()
    with pytest.raises(ManymodesError, match=f"127.0.0.1:{server.server_port} did not answer"):
        connect().sample([ask()], DECODING)


@pytest.mark.parametrize(("variable", "authorization"), [(None, None), ("TEACHER_KEY", f"Bearer {KEY}")])
def test_only_the_named_key_is_sent(server, connect, monkeypatch, variable, authorization):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Api-Key: ambient")
    connect(api_key_env=variable).sample([ask()], DECODING)
    [(_, headers, _)] = server.calls
    assert headers["Authorization"] == authorization
    assert "ambient" not in str(headers)


@pytest.mark.parametrize("value", [None, " ", f"{KEY}\nmore"])
def test_a_missing_or_malformed_key_is_refused_at_once(connect, monkeypatch, value):
    monkeypatch.delenv("TEACHER_KEY")
    if value:
        monkeypatch.setenv("TEACHER_KEY", value)
    with pytest.raises(InputError, match="api_key_env") as caught:
        connect(api_key_env="TEACHER_KEY")
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("base_url", [None, "localhost:8000/v1", "http://localhost:port/v1"])
def test_a_bad_address_is_refused_at_once(connect, base_url):
    with pytest.raises(InputError, match="base_url"):
        connect(base_url=base_url)


def test_only_the_empty_adapter_is_taken(connect):
    sampler = connect()
    sampler.use(Adapter())
    with pytest.raises(ManymodesError, match="adapter"):
        sampler.use(Adapter({"q_proj": Factors(torch.ones(1, 2), torch.ones(2, 1))}))


@pytest.mark.parametrize(
    ("refusals", "left"),
    [
        (
            {
                "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
                "temperature": "Unsupported value: 'temperature' does not support 0.7 with this model.",
                "top_p": "Unsupported parameter: 'top_p' is not supported with this model.",
            },
            {"max_completion_tokens", "seed"},
        ),
        (
            {"seed": 'Invalid JSON payload received. Unknown name "seed"'},
            {"max_tokens", "temperature", "top_p"},
        ),
        (
            {"top_p": "`temperature` and `top_p` cannot both be specified"},
            {"max_tokens", "temperature", "seed"},
        ),
    ],
    ids=["a reasoning model", "Gemini", "Claude"],
)
def test_a_field_that_a_service_refuses_is_not_sent_again(server, connect, refusals, left):
    def respond(body):
        refused = [message for name, message in refusals.items() if name in body]
        return (400, {"error": {"message": refused[0]}}) if refused else (200, reply())

    server.respond = respond
    [group] = connect(concurrency=1).sample([ask(seeds=[1, 2, 3])], DECODING)
    assert (len(group), len(server.calls)) == (3, 3 + len(refusals))
    assert server.calls[-1][2].keys() == {"model", "messages", *left}


def test_a_setting_adds_and_omits_fields_and_an_address_keeps_its_query(server, connect):
    request = {"reasoning_effort": "low", "top_k": "20", "temperature": None}
    connect(base_url=f"{server.url}?api-version=2024-10-21", request=request).sample([ask()], Decoding(9, 0))
    [(path, _, body)] = server.calls
    assert path == "/v1/chat/completions?api-version=2024-10-21"
    assert [body.pop(name) for name in ("reasoning_effort", "top_k", "max_tokens")] == ["low", 20, 9]
    assert body.keys() == {"model", "messages"}


@pytest.mark.parametrize(("query", "sent"), [("?api-version=2024-10-21", KEY), ("", None)])
def test_azure_gets_the_key_in_its_own_header(server, connect, query, sent):
    connect(base_url=server.url + query, api_key_env="TEACHER_KEY").sample([ask()], DECODING)
    [(_, headers, _)] = server.calls
    assert headers["api-key"] == sent


def test_azure_is_known_by_its_host_names():
    hosts = [
        "a.openai.azure.com:443",
        "a.openai.azure.us",
        "A.Azure.CN",
        "notazure.com",
        "a.azure.com.example",
    ]
    assert [endpoint.is_azure(urlsplit(f"//{host}/v1")) for host in hosts] == [True] * 3 + [False] * 2


def test_template_variables_are_sent_to_an_endpoint(server, connect):
    connect(chat_template_kwargs={"enable_thinking": False}).sample([ask()], DECODING)
    assert server.calls[0][2]["chat_template_kwargs"] == {"enable_thinking": False}
