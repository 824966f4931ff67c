"""The command line. Data goes to standard output and messages to standard error; heavy imports are lazy."""

import logging
import sys
import traceback
from collections.abc import Sequence

import typer

from manymodes.cli import exports, files, probe, recipes, results, setup
from manymodes.errors import ManymodesError, explained

app = typer.Typer(
    help="Train a language model to reason in many modes: collect, SFT, GRPO, evaluate, export.",
    epilog="Add --traceback to any command to see where an error came from.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
log = logging.getLogger("manymodes")

for stage, purpose in recipes.COMMANDS.items():
    app.command(stage or "run", help=purpose)(recipes.recipe_command(stage))
for command in (
    probe.probe,
    results.ask,
    results.predict,
    results.report,
    results.compare,
    exports.gguf,
    exports.upload,
    files.styles,
    files.train_styles,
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
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with explained():
            app([each for each in arguments if each != "--traceback"], prog_name="manymodes")
    except ManymodesError as error:
        if "--traceback" in arguments:
            traceback.print_exc()
        sys.exit(f"Error: {error}")
