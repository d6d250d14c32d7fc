"""`tickwire generals`: the replays and the traffic of Command & Conquer Generals."""

from typing import Annotated

import typer

from tickwire.cli.classic.options import AsJson, Sources


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        no_args_is_help=True, help="Explain replays and traffic of C&C Generals and Zero Hour."
    )
    group.command()(replay)
    group.command()(decode)
    app.add_typer(group, name="generals")


def replay(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help=".rep files.")],
    as_json: AsJson = False,
) -> None:
    """Show a replay's players, and compare their logic CRCs. Exits with 1 if they differ."""
    from tickwire.cli.classic.generals_replay import show_replays
    from tickwire.cli.classic.printing import Printer

    raise typer.Exit(show_replays(files, Printer(as_json)))


def decode(sources: Sources = None, as_json: AsJson = False) -> None:
    """Print traffic as commands, and explain stalls. Exits with 1 for a damaged packet or a desync."""
    from tickwire.cli.classic import generals_decode, printing

    raise typer.Exit(generals_decode.decode(sources or [], printing.Printer(as_json)))
