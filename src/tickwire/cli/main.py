"""Builds the command from the modules in `commands`, and turns errors into one-line messages."""

import errno
import os
import pkgutil
import sys
from importlib import import_module
from typing import Any

import typer

from tickwire.base.errors import Error
from tickwire.cli import commands
from tickwire.cli.output import EXIT_BAD_INPUT, print_error, tolerate_any_console


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def describe() -> None:
        """Multiplayer netcode for Python games."""

    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def _unlabel_switches(command: Any) -> None:
    """Typer's help puts `<bool>` beside a switch, as if it took a value."""
    for parameter in command.get_params(command.context_class(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _unlabel_switches(subcommand)


def main() -> None:
    tolerate_any_console()
    command = typer.main.get_command(build_app())
    _unlabel_switches(command)
    try:
        try:
            command(prog_name="tickwire")
        finally:
            print(end="", flush=True)
    except OSError as error:
        # Whoever read the output has gone, as when a pager is quit. Windows calls that an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL) or error.filename or sys.stdout.isatty():
            raise
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Error as error:
        print_error(str(error))
        sys.exit(EXIT_BAD_INPUT)
