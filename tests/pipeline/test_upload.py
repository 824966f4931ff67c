"""Uploads, to a stand-in for the hub on loopback."""

import json
import re
import threading
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from runs import run

REPOSITORY = "someone/model"


class Hub(BaseHTTPRequestHandler):
    """One repository, which takes every file inline."""

    def do_GET(self):
        files = [{"rfilename": name} for name in self.server.files]
        self.answer({"id": REPOSITORY, "private": self.server.private, "siblings": files})

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/repos/create"):
            asked, exists = json.loads(body), hub.private is not None
            if not exists:
                hub.private = asked.get("private") or asked.get("visibility") == "private"
            self.answer({"url": f"{constants.ENDPOINT}/{REPOSITORY}"}, 409 if exists else 200)
        elif "/preupload/" in self.path:
            inline = {"uploadMode": "regular", "shouldIgnore": False}
            self.answer({"files": [each | inline for each in json.loads(body)["files"]]})
        elif "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.files[line["value"]["path"]] = b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del hub.files[line["value"]["path"]]
            self.answer({"commitUrl": f"{constants.ENDPOINT}/{REPOSITORY}/commit/1", "commitOid": "1"})
        else:
            self.answer({})

    def answer(self, content, status=200):
        self.server.requests += 1
        if self.headers["Authorization"] != "Bearer hf_test":
            content, status = {"error": "Invalid credentials"}, 401
        payload = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.private, server.files, server.requests = None, {}, 0
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_only_the_command_uploads_and_it_sends_the_export_alone_in_private(recipe, copy, hub, command):
    summary = run(recipe, copy, "export.model=sft")
    assert not hub.requests
    (copy / "merged.stage.json").rename(copy / "merged/stage.json")  # As earlier releases had it.
    (copy / "merged/.notes").write_text("Mine.")
    assert command("upload", copy, REPOSITORY) == (0, f"{constants.ENDPOINT}/{REPOSITORY}\n")
    assert hub.private is True
    assert hub.files == {name: (copy / "merged" / name).read_bytes() for name in summary["export"]["files"]}


def test_a_public_repository_takes_an_upload_only_when_that_is_asked_for(finished, hub, command):
    assert command("upload", finished[0], REPOSITORY, "--public")[0] == 0
    assert hub.private is False
    hub.files.clear()
    assert "is public; add --public" in command("upload", finished[0], REPOSITORY)[0]
    assert not hub.files


def test_an_adapter_replaces_earlier_weights_and_names_no_folder(recipe, copy, hub, command):
    hub.private, hub.files = True, {"model-00001-of-00002.safetensors": b"", "notes.md": b""}
    summary = run(recipe, copy, "export.merge=false")
    assert command("upload", copy, REPOSITORY)[0] == 0
    assert hub.files.keys() == {"notes.md", *summary["export"]["files"]}
    assert not [name for name, content in hub.files.items() if recipe.parent.name.encode() in content]


def test_each_failure_is_one_message(copy, hub, command, monkeypatch):
    assert "not a run folder" in command("upload", copy / "merged", REPOSITORY)[0]
    assert "cannot upload to a/b/c/d" in command("upload", copy, "a/b/c/d")[0]
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    assert "hf auth login" in command("upload", copy, REPOSITORY)[0]
    (copy / "merged/model.safetensors").write_bytes(b"")
    assert re.search("model.safetensors .* not as it was written", command("upload", copy, REPOSITORY)[0])
    assert not hub.files
