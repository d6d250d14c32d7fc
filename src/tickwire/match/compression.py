"""States and findings in transit: compressed, and checked before it is used.

A game and a checkpoint are each the line `tickwire transfer 1` and then a zlib stream. A game is a capture. A
checkpoint is the array `seed, tick_rate, options, tick, players, host, inputs, game, result, absent`. A finding is the
line `tickwire finding 1` and a zlib stream of the structure in desync/finding.py, or empty.
"""

import msgspec

from tickwire.base import envelope
from tickwire.base.decoding import Decoder
from tickwire.base.errors import FormatError
from tickwire.desync.finding import Finding
from tickwire.sim.checkpoint import MAX_CHECKPOINT_BYTES

# Twice what the limits on a finding's parts let a real game reach.
MAX_FINDING_BYTES = 3 << 20


def pack(data: bytes) -> bytes:
    return envelope.wrap("transfer", 1, data)


def unpack(data: bytes) -> bytes:
    """Raises FormatError."""
    return envelope.unwrap(data, "transfer", 1, MAX_CHECKPOINT_BYTES)[1]


def pack_finding(finding: Finding | None) -> bytes:
    return (
        envelope.wrap("finding", 1, msgspec.msgpack.encode(finding, order="deterministic"))
        if finding
        else b""
    )


def unpack_finding(data: bytes) -> Finding | None:
    try:
        return _read_finding.or_none(envelope.unwrap(data, "finding", 1, MAX_FINDING_BYTES)[1])
    except FormatError:
        return None


_read_finding = Decoder[Finding](Finding)
