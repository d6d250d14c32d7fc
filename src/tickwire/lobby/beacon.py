"""What a host that advertises broadcasts to its local network. It is neither secret nor authenticated."""

import math
from collections.abc import Callable

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.lobby.messages import Listing, clean_name

DISCOVERY_PORT = 7779
BEACON_SECONDS = 0.5

# The last byte is the version.
_MAGIC = b"\x82tickwire\x01"


class Beacon(msgspec.Struct, array_like=True):
    """`id` is the same on all of a host's networks. The last beacon of a match has no listing."""

    id: bytes
    listing: Listing | None

    def encode(self) -> bytes:
        return _MAGIC + msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, datagram: bytes) -> "Beacon | None":
        return _read_beacon.or_none(datagram[len(_MAGIC) :]) if datagram.startswith(_MAGIC) else None


_read_beacon = Decoder[Beacon](Beacon)


class Advertiser:
    def __init__(self, beacon_id: bytes, describe: Callable[[], Listing]) -> None:
        self._id = beacon_id
        self._describe = describe
        self._due_at = -math.inf

    def beacon(self, now: float) -> bytes | None:
        """The next one, if it is due."""
        if now < self._due_at:
            return None
        self._due_at = now + BEACON_SECONDS
        listing = self._describe()
        return Beacon(self._id, msgspec.structs.replace(listing, name=clean_name(listing.name))).encode()

    def closing_beacon(self) -> bytes:
        return Beacon(self._id, None).encode()
