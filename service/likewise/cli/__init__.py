"""The `likewise` command: parse, call, print."""

import atexit
import gc
import sys

import typer

from likewise.cli import models, scoring, serving, training
from likewise.cli.printing import say
from likewise.errors import LikewiseError

app = typer.Typer(
    help="A table goes in; out comes a prediction service that shows its evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # those print local variables, which hold rows
    rich_markup_mode=None,
)
for command in (
    *(serving.demo, training.train, serving.serve, scoring.predict, scoring.explain, scoring.evaluate),
    *(training.sweep, models.versions, models.use),
):
    app.command()(command)
app.command("import")(training.import_pipeline)


def main() -> None:
    atexit.register(gc.freeze)  # collecting numba's objects on the way out takes a tenth of a second
    try:
        app(prog_name="likewise")
    except LikewiseError as error:
        say(f"Error: {error}")
        sys.exit(1)
