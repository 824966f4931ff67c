"""The command line. Data goes to standard output and messages to standard error; heavy imports are lazy."""

import logging
import sys
from collections.abc import Sequence

import typer

from manymodes.cli import ask, files, recipes, results, setup, styles
from manymodes.errors import ManymodesError
from manymodes.failures import explained

app = typer.Typer(
    help="Train a language model to reason in many modes: collect, SFT, GRPO, evaluate, export.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
log = logging.getLogger("manymodes")

for stage, purpose in recipes.COMMANDS.items():
    app.command(stage or "run", help=purpose)(recipes.recipe_command(stage))
for command in (
    ask.ask,
    results.report,
    results.compare,
    styles.styles,
    styles.train_styles,
    files.data,
    files.grade,
    setup.init,
    setup.recipes,
    setup.doctor,
):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with explained():
            app(arguments, prog_name="manymodes")
    except ManymodesError as error:
        sys.exit(f"Error: {error}")
