"""State in transit: compressed, and checked before it is used."""

from tickwire.base import envelope
from tickwire.state import MAX_STATE_BYTES

# A checkpoint is a game's capture, a result, and a little more.
MAX_CHECKPOINT_BYTES = 2 * MAX_STATE_BYTES


def pack(data: bytes) -> bytes:
    return envelope.wrap("transfer", 1, data)


def unpack(data: bytes) -> bytes:
    """Raises FormatError."""
    return envelope.unwrap(data, "transfer", 1, MAX_CHECKPOINT_BYTES)[1]
