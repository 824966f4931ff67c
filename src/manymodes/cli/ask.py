"""The command that answers a new question."""

import json
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any

import typer

from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS, Kind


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
    from manymodes.stored_run import StoredRun

    if not question.strip() or len(choice or ()) > len(OPTION_LETTERS):
        raise InputError(f"give a question, and at most {len(OPTION_LETTERS)} options")
    stored = StoredRun(run, run.name)

    from manymodes.pipeline import ask as asking
    from manymodes.styles.learned import SHIPPED_CLASSIFIER, LearnedClassifier
    from manymodes.styles.steps import label_texts

    classify = LearnedClassifier(Path(stored.recipe.styles.classifier or SHIPPED_CLASSIFIER))
    reply = asking.ask(stored, question, choice or (), kind, remote)
    text = reply.trajectory.text
    [steps] = label_texts([text], classify)
    result = {
        "answer": reply.trajectory.answer,
        "finished": reply.trajectory.finished,
        "text": text,
        "steps": [{"text": text[start:end], "styles": styles} for start, end, styles in steps],
        "type": reply.trajectory.strategy,
        "type_scores": reply.scores,
        "examples": {
            task.strategy.name: [e._asdict() for e in task.strategy.examples] for task in reply.tasks
        },
    }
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
    lines += [f"[{' + '.join(step['styles']) or 'none'}] {step['text']}" for step in result["steps"]]
    missing = "none was stated" if result["finished"] else "none; the reply reached max_new_tokens"
    lines.append(f"\nFinal answer: {result['answer'] or missing}")
    # A model's text must not steer the terminal.
    return "".join(each if each.isprintable() or each == "\n" else " " for each in "\n".join(lines))
