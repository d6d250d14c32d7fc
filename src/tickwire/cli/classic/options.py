"""The arguments that the two games' commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE]...",
        help="pcap or pcapng captures, files of hex, or the hex itself. Standard input if none, or -.",
        show_default=False,
    ),
]
