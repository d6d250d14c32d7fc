"""`tickwire outpost2`: the traffic of Outpost 2."""

import typer

from tickwire.cli.classic.options import AsJson, Sources


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help="Explain traffic of Outpost 2, retail or NetFix.")
    group.command()(decode)
    app.add_typer(group, name="outpost2")


def decode(sources: Sources = None, as_json: AsJson = False) -> None:
    """Print traffic as packets. Exits with 1 if one is damaged."""
    from tickwire.cli.classic import outpost2_decode, printing

    raise typer.Exit(outpost2_decode.decode(sources or [], printing.Printer(as_json)))
