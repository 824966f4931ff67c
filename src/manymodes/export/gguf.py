"""A merged export as one GGUF file, made by Ollama's own converter."""

import re
from pathlib import Path

from manymodes.errors import InputError, ManymodesError
from manymodes.export.ollama import private_ollama
from manymodes.runtime.files import whole_folder, write_text

MODELFILE, GGUF_FOLDER, GGUF_FILE = "Modelfile", "gguf", "model.gguf"


def write_gguf(export: Path, quantize: str | None) -> Path:
    """It lies within the export, so that it is set aside with it and never goes stale."""
    if not (export / MODELFILE).is_file():
        raise InputError(
            f"{export} has no {MODELFILE}. GGUF needs a merged export of this release: "
            "move that folder away, and export again with export.merge=true"
        )
    with private_ollama(export.parent) as ollama:
        try:
            ollama.command(
                "create", "export", "-f", export / MODELFILE, *(["-q", quantize] if quantize else [])
            )
            ollama.command("run", "export", "")  # The converter takes some models that cannot then be loaded.
        except ManymodesError as error:
            raise ManymodesError(
                f"{error}. If Ollama lacks this architecture, give {export} to llama.cpp's "
                f"convert_hf_to_gguf.py, and name its result in the first line of a copy of the {MODELFILE}"
            ) from error
        converted = re.findall(r"(?m)^FROM (.+)", ollama.command("show", "export", "--modelfile"))[0]
        with whole_folder(export / GGUF_FOLDER) as folder:
            Path(converted).rename(folder / GGUF_FILE)
            settings = (export / MODELFILE).read_text(encoding="utf-8")
            write_text(folder / MODELFILE, re.sub(r"(?m)^FROM .*", f"FROM ./{GGUF_FILE}", settings, count=1))
    return export / GGUF_FOLDER / GGUF_FILE
