"""`tickwire report`: shows a desync report that a match saved.

`--json` gives `tick`, `players`, `names`, `cause_at`, `outside_step`, `differences` (values as text, and `callers`),
`total_differences`, `where`, `cause`, `hazards` and `text`.
"""

from pathlib import Path
from typing import Annotated

import typer

from tickwire.base.errors import Error, FormatError
from tickwire.cli.output import print_json


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    file: Annotated[Path, typer.Argument(help="A file from SyncCheck(report_dir=...).", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a saved desync report. It needs no game, and runs no code from the file."""
    from tickwire.desync.report import MAX_REPORT_BYTES, decode_report, report_as_json

    try:
        with file.open("rb") as stream:
            found = decode_report(stream.read(MAX_REPORT_BYTES + 1))
    except OSError as error:
        raise Error(f"cannot read the report {file}: {error.strerror}. Check the path.") from None
    except FormatError as error:
        raise FormatError(f"{file}: {error}") from None
    if as_json:
        print_json(report_as_json(found))
    else:
        print(found)
