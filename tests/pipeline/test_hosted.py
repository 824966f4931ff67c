"""Evaluating a model behind an endpoint."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from chat_server import reply
from runs import read_rows, run

from manymodes.errors import InputError, ManymodesError
from manymodes.sampling import endpoint

KEY = "made-up-key"


@pytest.fixture
def served(finished, monkeypatch, tmp_path):
    """The exported model behind a real `transformers serve`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    model = finished[0] / "merged"
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, cwd=tmp_path) as process:
        try:
            deadline = time.monotonic() + 120
            while process.poll() is None and time.monotonic() < deadline:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield [f"model={model}", f"endpoint.base_url=http://127.0.0.1:{port}/v1"]
        finally:
            process.kill()


def test_a_real_server_gives_the_answers_of_the_same_model_run_here(recipe, served, tmp_path):
    run(recipe, tmp_path / "hosted", *served, "eval.temperature=0")
    summary = run(recipe, tmp_path / "local", served[0], "stages=eval", "eval.temperature=0")
    hosted, local = (
        read_rows(tmp_path / name / "eval/base/trajectories.jsonl") for name in ("hosted", "local")
    )
    assert [(row["text"], row["correct"]) for row in hosted] == [
        (row["text"], row["correct"]) for row in local
    ]
    assert summary["eval"]["base"]["accuracy"] > 0.7


def test_a_failed_request_is_never_scored_and_the_run_resumes_without_storing_keys(
    recipe, server, tmp_path, monkeypatch, command
):
    monkeypatch.setenv("HOSTED_KEY", KEY)
    monkeypatch.setattr(endpoint, "RETRIES", 1)
    address = server.url.replace("//", f"//user:{KEY}@")
    settings = ["model=big", f"endpoint={{base_url: '{address}', api_key_env: HOSTED_KEY, concurrency: 1}}"]
    server.respond = lambda _: (200, reply("Answer: B")) if len(server.calls) <= 17 else (503, {})
    with pytest.raises(ManymodesError, match="HTTP 503"):
        run(recipe, tmp_path, *settings)
    assert not (tmp_path / "eval/base/trajectories.jsonl").exists()

    server.calls.clear()
    server.respond = lambda _: (429, {}) if len(server.calls) == 3 else (200, reply("Answer: B"))
    assert run(recipe, tmp_path, *settings)["eval"]["base"]["accuracy"] == 1
    # By seed, since a call that was in flight at the failure may arrive late.
    assert len({body["seed"] for *_, body in server.calls}) == 30 - 16
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "add --remote" in command("ask", tmp_path, "Why?")[0]
    assert command("ask", tmp_path, "Why?", "--remote", "--choice", "x", "--choice", "y")[1].endswith(
        "answer: B\n"
    )


def test_a_hosted_model_is_not_trained(recipe, tmp_path):
    with pytest.raises(InputError, match="cannot be trained"):
        run(recipe, tmp_path, "endpoint.base_url=http://127.0.0.1:9", "stages=sft")
