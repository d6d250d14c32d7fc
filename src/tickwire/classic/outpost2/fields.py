"""The kinds of field that control, discovery and engine packets share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Annotated, Any
from uuid import UUID

from tickwire.classic._layout import DWORD, U16, Codec, Cursor, Nested, Number, Raw, Terminated

GAME_GUID = UUID("5A55CF11-B841-11CE-9210-00AA006C4972")
SLOTS = 6

TEXT = Terminated("cp1252")


class _ReceivedText(str):
    """Remembers its whole field: senders leave stale bytes after the NUL, and the checksum covers them."""

    whole_field: bytes


@dataclass(frozen=True)
class FixedText:
    size: int

    def read(self, cursor: Cursor) -> str:
        whole_field = cursor.take(self.size)
        text = _ReceivedText(whole_field.partition(b"\0")[0].decode(TEXT.encoding, TEXT.errors))
        text.whole_field = whole_field
        return text

    def write(self, value: str) -> bytes:
        if isinstance(value, _ReceivedText) and len(value.whole_field) == self.size:
            return value.whole_field
        encoded = TEXT.write(value)
        if len(encoded) > self.size:
            raise ValueError(f"it takes at most {self.size - 1} characters")
        return encoded.ljust(self.size, b"\0")


class StartupFlags(int):
    """The settings of a match, packed into 32 bits."""

    def _bits(self, first: int, count: int = 1) -> int:
        return self >> first & (1 << count) - 1

    @property
    def switches(self) -> tuple[str, ...]:
        """The names of those that are on."""
        names = ("disasters", "day_and_night", "morale", "campaign", "multiplayer", "cheats")
        return tuple(name for bit, name in enumerate(names) if self._bits(bit))

    @property
    def max_players(self) -> int:
        """How many players the match takes."""
        return self._bits(6, 3)

    @property
    def mission_type(self) -> int:
        """-8 Last One Standing, -7 Midas, -6 Resource Race, -5 Space Race, -4 Land Rush."""
        return self._bits(9, 4) - 16 * self._bits(13)

    @property
    def initial_vehicles(self) -> int:
        """How many vehicles each player starts with."""
        return self._bits(17, 4)


@dataclass(frozen=True)
class _Converted:
    """A value that lies on the wire as a simpler one."""

    stored: Codec
    decode: Callable[[Any], Any]
    encode: Callable[[Any], Any]

    def read(self, cursor: Cursor) -> Any:
        return self.decode(self.stored.read(cursor))

    def write(self, value: Any) -> bytes:
        return self.stored.write(self.encode(value))


Flags = Annotated[StartupFlags, _Converted(DWORD, StartupFlags, lambda flags: flags)]
Guid = Annotated[UUID, _Converted(Raw(16), lambda data: UUID(bytes_le=data), lambda guid: guid.bytes_le)]
Ip = Annotated[str, _Converted(Raw(4), lambda raw: str(IPv4Address(raw)), lambda ip: IPv4Address(ip).packed)]
NetworkPort = Annotated[int, Number(">H")]
Password = Annotated[str, FixedText(12)]
CreatorName = Annotated[str, FixedText(15)]


@dataclass(frozen=True, kw_only=True)
class SocketAddress:
    """A Windows `sockaddr_in`: an `ip` and a `port`. `family` is 2 for IPv4, and `filler` is padding."""

    family: U16 = field(default=2, repr=False)
    port: NetworkPort = 0
    ip: Ip = "0.0.0.0"
    filler: Annotated[bytes, Raw(8)] = field(default=bytes(8), repr=False)


ADDRESS = Nested(SocketAddress)
