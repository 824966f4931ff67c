"""The command that answers a new question."""

import json
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any

import typer

from manymodes import api
from manymodes.records import Kind


def ask(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    question: str,
    choice: Annotated[list[str] | None, typer.Option(help="An option. Repeat it for each.")] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="Of the answer. Default: as in the run's problems.")
    ] = None,
    remote: Annotated[bool, typer.Option("--remote", help="Allow the run's endpoint to be called.")] = False,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Answer a question with a finished run, and show the style of each step."""
    result = api.ask(run, question, choice or (), kind, remote)
    typer.echo(json.dumps(result) if as_json else _in_words(result))


def _in_words(result: dict[str, Any]) -> str:
    lines = []
    if scores := result["type_scores"]:
        lines.append("Type scores: " + ", ".join(f"{name} {score:g}" for name, score in scores.items()))
    for name, examples in result["examples"].items():
        lines.append(f"Examples for {name}:" if examples else f"No examples for {name}.")
        lines += [indent(f"{each['question']}\n{each['solution']}\n", "    ") for each in examples]
    if result["type"]:
        lines.append(f"Reasoning, as {result['type']}:")
    lines += [f"[{' + '.join(step['styles']) or 'none'}] {step['text']}" for step in result["steps"]] or [
        result["text"]
    ]
    missing = "none was stated" if result["finished"] else "none; the reply reached max_new_tokens"
    lines.append(f"\nFinal answer: {result['answer'] or missing}")
    # A model's text must not steer the terminal.
    return "".join(each if each.isprintable() or each == "\n" else " " for each in "\n".join(lines))
