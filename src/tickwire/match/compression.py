"""States and findings in transit: compressed, and checked before it is used."""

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
