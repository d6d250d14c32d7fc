"""Builds the command from the modules in `commands`, and turns errors into one-line messages."""

import pkgutil
import sys
from importlib import import_module

import typer

from tickwire.cli import commands
from tickwire.cli.output import complain, tolerate_any_console
from tickwire.errors import Error

EXIT_BAD_INPUT = 2


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def describe() -> None:
        """Multiplayer netcode for Python games."""

    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    tolerate_any_console()
    try:
        build_app()(prog_name="tickwire")
    except Error as error:
        complain(str(error))
        sys.exit(EXIT_BAD_INPUT)
