"""The record of one traced run: which statements ran, and a digest of what each gave. It crosses the network."""

from enum import IntEnum, StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from tickwire.desync.sites import Site

# Runs of statements, statements, and outside values. Past any of these, the rest of the tick is not recorded.
# The recorder leaves out what would pass these, and a finding that passes one counts as missing.
MAX_FLOW_STEPS = 10_000
MAX_FLOW_STATEMENTS = 2000
MAX_FLOW_READS = 3000
MAX_NAMES_PER_STATEMENT = 64

# In place of a count of runs, on the steps that stand for a whole call.
ENTRY, EXIT = 0, -1

_Index = Annotated[int, Meta(ge=0)]
_Names = Annotated[frozenset[str], Meta(max_length=MAX_NAMES_PER_STATEMENT)]


class Origin(StrEnum):
    """Where a value comes from that is not part of the game."""

    constant = "constant"
    variable = "variable"
    default = "default"
    local_attribute = "local attribute"
    cache = "cache"
    environment = "environment"
    file = "file"
    # A variable that was filled from one of those two before the tick.
    loaded_environment = "loaded environment"
    loaded_file = "loaded file"
    order = "order"
    # A call that answers otherwise each time or in each process, and one that only rounds otherwise.
    call = "call"
    maths = "maths"


class Read(msgspec.Struct, frozen=True, array_like=True):
    """`mark` is one byte of a digest of the value, if that is known. `text` shows it, unless it is private."""

    origin: Origin
    name: str
    line: int
    mark: int | None = None
    text: str = ""
    # The line to change, if that is not the first of its statement.
    site: Site | None = None
    # The names of the files that it may have come from, where the source spells them out.
    files: Annotated[tuple[str, ...], Meta(max_length=MAX_NAMES_PER_STATEMENT)] = ()


class Outcome(IntEnum):
    """Bits."""

    entered = 1  # a branch was taken
    raised = 2
    masked = 4  # the digest leaves out something private


class FlowStatement(msgspec.Struct, frozen=True, array_like=True):
    """Names as `statements.py` has them. A branch `decides` names, and `may_write` a path that differs."""

    key: int
    site: Site
    loads: _Names = frozenset()
    binds: Annotated[tuple[str, ...], Meta(max_length=MAX_NAMES_PER_STATEMENT)] = ()
    changes: _Names = frozenset()
    decides: _Names = frozenset()
    # 2 if it changes a name at the end of a path that differs, and 1 for a name further up such a path.
    writes: int = 0
    may_write: bool = False


class Call(msgspec.Struct, frozen=True, array_like=True):
    """Call `number` of a function, by run `count` of a statement in the call `caller`. The first has no caller."""

    caller: _Index | None
    statement: _Index
    count: int
    function: int
    number: int


class FlowStep(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Run `count` of a statement within a call. For an ENTRY, `digest` has a byte for each argument."""

    call: _Index
    statement: _Index
    count: int
    outcome: int
    digest: bytes
    reads: Annotated[tuple[_Index, ...], Meta(max_length=MAX_NAMES_PER_STATEMENT)] = ()


class Flow(msgspec.Struct):
    """`steps` are in the order in which they finished, so a statement comes after the calls that it made."""

    statements: Annotated[list[FlowStatement], Meta(max_length=MAX_FLOW_STATEMENTS)] = []
    calls: Annotated[list[Call], Meta(max_length=MAX_FLOW_STEPS)] = []
    reads: Annotated[list[Read], Meta(max_length=MAX_FLOW_READS)] = []
    steps: Annotated[list[FlowStep], Meta(max_length=MAX_FLOW_STEPS)] = []

    def __post_init__(self) -> None:
        statements, calls, reads = len(self.statements), len(self.calls), len(self.reads)
        if any(
            call.caller is not None and (call.caller >= index or call.statement >= statements)
            for index, call in enumerate(self.calls)
        ) or any(
            step.call >= calls or step.statement >= statements or max(step.reads, default=-1) >= reads
            for step in self.steps
        ):
            raise ValueError("a step refers to something that the flow does not list")
