"""How a snapshot differs from a baseline. Worked out once, it serves every encoding against that tick."""

from typing import NamedTuple

from tickwire.snapshot.baselines import Baseline, Tracked
from tickwire.snapshot.columns import Cells, Flags
from tickwire.snapshot.schema import Table


class Flagged(NamedTuple):
    """Where the flagged cells of a table are. `places` count along its rows."""

    rows: Cells
    columns: Cells
    places: Cells

    @classmethod
    def of(cls, flags: Flags) -> "Flagged":
        places, width = flags.ravel().nonzero()[0], flags.shape[1]
        rows = places // max(1, width)
        return cls(rows, places - rows * width, places)


class TableDelta(NamedTuple):
    """What became of one class's rows. Those in `rows` are now `changed`, in the columns that `flags` marks."""

    new_ids: Cells
    statuses: Cells
    rows: Cells
    changed: Table
    flags: Flags
    flagged: Flagged
    masks: Cells
    result: Tracked


class Comparison(NamedTuple):
    """The part of an encoding that depends on neither the model nor the baseline's trends."""

    deltas: tuple[TableDelta, ...]
    result: Baseline
