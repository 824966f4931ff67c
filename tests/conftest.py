import os
import shutil
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from chat_server import Handler, reply
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def benchmark_data():
    """The folder of published benchmark files, which are not part of this repository."""
    folder = os.environ.get("MANYMODES_TEST_DATA")
    if not folder:
        pytest.skip("MANYMODES_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    from tiny import make_model

    return make_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    from runs import make_recipe

    return make_recipe(tmp_path_factory.mktemp("recipe"))


@pytest.fixture(scope="session")
def finished(recipe, tmp_path_factory):
    """The folder and summary of an unbroken run. Tests that change it use `copy`."""
    from runs import run

    folder = tmp_path_factory.mktemp("finished")
    return folder, run(recipe, folder)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.respond = [], lambda _: (200, reply())
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command line, and gives its exit code or error message, and its standard output."""
    from manymodes.cli import log, main

    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, capsys.readouterr().out

    return command


@pytest.fixture
def letter_styles(monkeypatch):
    """The tiny model writes only a letter. With A as deduction and B as abduction, GRPO shifts its style."""
    from manymodes.styles.learned import LearnedClassifier

    styles = {"Answer: A": ("deductive",), "Answer: B": ("abductive",)}

    def classify(_, traces):
        return [[styles.get(sentence, ()) for sentence in trace.sentences] for trace in traces]

    monkeypatch.setattr(LearnedClassifier, "__call__", classify)
    monkeypatch.setattr(LearnedClassifier, "model", "loaded")
