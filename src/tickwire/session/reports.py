"""The folder that `report_dir=` names."""

import logging
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from tickwire.desync.report import Report

# A guest that becomes the host of a match with `report_dir=` saves here, since the path was another machine's.
SUCCESSORS_FOLDER = "desync-reports"

_log = logging.getLogger("tickwire")


def save_report(report: Report, folder: str | os.PathLike[str]) -> Path | None:
    """Never overwrites a file, and never ends a match: a failure is a warning."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for copy in count(1):
            path = Path(folder, f"desync-tick{report.tick}{f'-{copy}' if copy > 1 else ''}.report")
            with suppress(FileExistsError), path.open("xb") as file:
                file.write(bytes(report))
                return path
    except (OSError, ValueError) as error:
        _log.warning("the desync report could not be saved in %r: %s", os.fspath(folder), error)
    return None
