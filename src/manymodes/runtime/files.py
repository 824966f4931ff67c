"""Writing files so that a crash never leaves a part of one, and their fingerprints."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Those that transformers reads. Notes, licences and logs beside them do not change a model.
MODEL_FILES = re.compile(
    r".*\.(safetensors|bin|index\.json|jinja|model|tiktoken)|merges\.txt|vocab\.\w+"
    r"|((generation_|tokenizer_)?config|tokenizer|special_tokens_map|added_tokens|chat_template)\.json"
)


def write_bytes(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)  # In someone else's folder it could be a link to any file.
    with partial.open("xb") as file:
        file.write(content)
    _flush(partial)
    partial.replace(path)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that takes the place of `path` once the block has succeeded."""
    partial, replaced = (path.with_name(f".{path.name}.{role}") for role in ("partial", "replaced"))

    def tidy() -> None:
        if replaced.exists() and not path.exists():  # It was stopped between the two renames.
            replaced.rename(path)
        for folder in (partial, replaced):
            shutil.rmtree(folder, ignore_errors=True)

    tidy()
    partial.mkdir(parents=True)
    try:
        yield partial
        for file in partial.rglob("*"):
            _flush(file)
        if path.exists():
            path.rename(replaced)
        partial.rename(path)
    finally:
        tidy()


def digest(value: Any) -> str:
    """A fingerprint of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_digest(folder: Path) -> str:
    return digest(
        [file_digest(path) for path in sorted(folder.iterdir()) if MODEL_FILES.fullmatch(path.name)]
    )


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
