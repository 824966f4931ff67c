"""Commands that hand a run's export on."""

from pathlib import Path
from typing import Annotated

import typer

from manymodes import api

Run = Annotated[Path, typer.Argument(help="The folder of a run with a finished export.")]


def gguf(
    run: Run,
    quantize: Annotated[
        str | None, typer.Option(help="A type such as q8_0 or q4_K_M. Default: 16 bits.")
    ] = None,
) -> None:
    """Convert the merged export to GGUF with Ollama, and print the file's path.

    This needs `ollama` on the path, and starts a server of its own on loopback. It checks that the result
    loads, and writes `merged/gguf/model.gguf` with a Modelfile.
    """
    typer.echo(api.gguf(run, quantize))


def upload(
    run: Run,
    repository: Annotated[str, typer.Argument(help="A name such as my-name/my-model.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone download it.")] = False,
) -> None:
    """Send the export to a private repository on the Hugging Face hub, and print its address.

    The token comes from `hf auth login` or HF_TOKEN. One commit holds every file of the export that is not
    hidden, including your own additions, and removes the weights of an earlier upload. A repository that is
    already public is refused without --public.
    """
    typer.echo(api.upload(run, repository, public))
