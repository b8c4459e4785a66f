"""The `likewise` command: parse, call, print."""

import atexit
import codecs
import gc
import io
import json
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from likewise.cli import (
    evaluating,
    explaining,
    maintenance,
    models,
    monitoring,
    rows,
    scoring,
    serving,
    training,
)
from likewise.cli.printing import say, show, without_passwords
from likewise.cli.signals import stop_on_sigterm
from likewise.errors import LikewiseError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := getattr(error, "message", None), str):  # a usage error
                vars(error)["message"] = without_passwords(message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="A table goes in; out comes a prediction service that shows its evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # those print local variables, which hold rows
    rich_markup_mode=None,
)
for command in (
    *(serving.demo, training.train, serving.serve, scoring.predict, explaining.explain, explaining.labels),
    *(evaluating.evaluate, training.sweep, models.versions, models.use),
    *(maintenance.retrain, maintenance.purge, monitoring.outcomes, monitoring.monitor),
):
    app.command()(command)
app.command("import")(training.import_pipeline)
app.add_typer(rows.app, name="rows")
app.add_typer(monitoring.decisions, name="decisions")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"likewise {version('likewise')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def _escape_as_json(error: UnicodeError) -> tuple[str, int]:
    """Unlike Python's own backslash escapes, these keep the output of --json valid and whole."""
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


def main() -> None:
    stop_on_sigterm()
    codecs.register_error("json_escape", _escape_as_json)
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding
        if encoding != "utf-8":  # JSON and the notice are read as UTF-8, of which ASCII is a part
            encoding = "ascii" if "--json" in sys.argv else "utf-8" if "--html" in sys.argv else encoding
        sys.stdout.reconfigure(encoding=encoding, errors="json_escape")
    atexit.register(gc.freeze)  # collecting numba's objects on the way out takes a tenth of a second
    try:
        app(prog_name="likewise")
    except LikewiseError as error:
        say(f"Error: {without_passwords(str(error))}")
        sys.exit(1)
