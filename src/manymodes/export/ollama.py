"""An Ollama server of our own, on loopback, which leaves the user's server and models alone."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from manymodes.errors import InputError, ManymodesError

START_SECONDS = 60


@dataclass(frozen=True)
class Ollama:
    address: str
    home: Path

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {
            "HOME": str(self.home),
            "OLLAMA_HOST": self.address,
            "OLLAMA_MODELS": str(self.home / "models"),
            "OLLAMA_NO_CLOUD": "1",
            "no_proxy": "127.0.0.1",
        }

    def command(self, *arguments: str | Path) -> str:
        """Gives its standard output."""
        done = subprocess.run(
            ["ollama", *arguments],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            reason = done.stderr.rpartition("Error: ")[2].strip()
            raise ManymodesError(f"`ollama {arguments[0]}` failed: {reason:.500}")
        return done.stdout


@contextmanager
def private_ollama(scratch: Path) -> Iterator[Ollama]:
    """Its models lie under `scratch` until it ends."""
    if not shutil.which("ollama"):
        raise InputError("this needs the `ollama` program on the PATH; see https://ollama.com/download")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    with TemporaryDirectory(prefix=".ollama-", dir=scratch) as home:
        ollama = Ollama(f"{host}:{port}", Path(home).resolve())
        with (log := ollama.home / "server.log").open("wb") as output:
            server = subprocess.Popen(
                ["ollama", "serve"], env=ollama.environment, stdout=output, stderr=output
            )
        try:
            deadline = time.monotonic() + START_SECONDS
            while b"Listening on" not in log.read_bytes():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise ManymodesError(f"`ollama serve` did not start: {log.read_text().strip()[-500:]}")
                time.sleep(0.1)
            yield ollama
        finally:
            server.terminate()
            server.wait()
