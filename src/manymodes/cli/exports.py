"""Commands that hand a run's export on."""

from pathlib import Path
from typing import Annotated

import typer

from manymodes import api

Run = Annotated[Path, typer.Argument(help="The folder of a run with a finished export.")]


def gguf(
    run: Run,
    quantize: Annotated[str | None, typer.Option(help="Such as q8_0 or q4_K_M. Default: 16 bits.")] = None,
) -> None:
    """Convert the merged export to GGUF with Ollama, and print the file's path."""
    typer.echo(api.gguf(run, quantize))


def upload(
    run: Run,
    repository: Annotated[str, typer.Argument(help="Such as my-name/my-model.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone download it.")] = False,
) -> None:
    """Send the export to a private repository on the Hugging Face hub, and print its address."""
    typer.echo(api.upload(run, repository, public))
