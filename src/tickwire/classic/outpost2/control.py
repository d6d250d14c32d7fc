"""Protocol control, the payload of type 1: a u32 command number, then the fields of its class.

The retail game has commands 0 to 6. NetFix, the community's transport, adds 7 to 12.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, ClassVar

from tickwire.classic._layout import (
    DWORD,
    U16,
    U32,
    Cursor,
    Nested,
    Raw,
    Repeated,
    read_fields,
    write_field,
    write_fields,
)
from tickwire.classic.outpost2.fields import (
    ADDRESS,
    GAME_GUID,
    SLOTS,
    CreatorName,
    Flags,
    Guid,
    Ip,
    NetworkPort,
    Password,
    SocketAddress,
)

_ON_THE_WIRE: dict[int, type["Control"]] = {}
_LOCAL: dict[int, type["Control"]] = {}


class Status(IntEnum):
    EMPTY = 0
    JOINING = 1
    NORMAL = 2
    LIST_RECEIVED = 3
    LIST_FAILED = 4


@dataclass(frozen=True)
class Peer:
    ip: Ip = "0.0.0.0"
    port: NetworkPort = 0
    status: U16 = Status.EMPTY
    net_id: U32 = 0


class _AddressIfPresent:
    def read(self, cursor: Cursor) -> object:
        return ADDRESS.read(cursor) if cursor.remaining else None

    def write(self, value: SocketAddress | None) -> bytes:
        return b"" if value is None else ADDRESS.write(value)


@dataclass(frozen=True)
class Control:
    """The base of the control commands."""

    number: ClassVar[int]

    def __init_subclass__(cls, number: int | None = None, local: bool = False) -> None:
        if number is not None:
            cls.number = number
            (_LOCAL if local else _ON_THE_WIRE)[number] = cls


@dataclass(frozen=True)
class JoinRequest(Control, number=0):
    session: Guid
    return_port: U32
    password: Password = ""


@dataclass(frozen=True)
class JoinGranted(Control, number=1):
    session: Guid
    new_id: U32


@dataclass(frozen=True)
class JoinRefused(Control, number=2):
    session: Guid
    new_id: U32 = 0


class StartGame(Control, number=3):
    """Tells the engine that the players list is in."""


@dataclass(frozen=True)
class SetPlayersList(Control, number=4):
    player_count: U32
    peers: Annotated[tuple[Peer, ...], Repeated(Nested(Peer), SLOTS)]


class SetPlayersListFailed(Control, number=5):
    """The host gave up on getting the list to everyone."""


@dataclass(frozen=True)
class UpdateStatus(Control, number=6):
    status: U16


@dataclass(frozen=True)
class SearchQuery(Control, number=7):
    game: Guid = field(default=GAME_GUID, kw_only=True)
    token: U32
    password: Password = ""


@dataclass(frozen=True)
class SearchReply(Control, number=8):
    game: Guid = field(default=GAME_GUID, kw_only=True)
    token: U32
    session: Guid
    flags: Flags
    creator: CreatorName
    address: Annotated[SocketAddress, ADDRESS]


@dataclass(frozen=True)
class ServerPoke(Control, number=9):
    state: U32  # 0 hosted, 1 started, 2 cancelled, 3 dropped
    host_token: U32


@dataclass(frozen=True)
class JoinHelpRequest(Control, number=10):
    session: Guid
    return_port: U32
    password: Password = ""
    # NetFix needs the address, but NetFixServer leaves it out.
    address: Annotated[SocketAddress | None, _AddressIfPresent()] = None


@dataclass(frozen=True)
class RequestExternalAddress(Control, number=11):
    local_port: U16


@dataclass(frozen=True)
class EchoExternalAddress(Control, number=12):
    reply_port_bytes: Annotated[bytes, Raw(2)]
    address: Annotated[SocketAddress, ADDRESS]

    @property
    def reply_port(self) -> int:
        """The server answers twice: to the port it saw, big-endian, then to the one named, little-endian."""
        to_port_seen = int.from_bytes(self.reply_port_bytes, "big") == self.address.port
        return self.address.port if to_port_seen else int.from_bytes(self.reply_port_bytes, "little")


@dataclass(frozen=True)
class LocalJoined(Control, number=1, local=True):
    new_id: U32
    unused: Annotated[bytes, Raw(12)] = bytes(12)


class LocalListFailed(Control, number=4, local=True):
    """Tells the engine that the match cannot start."""


@dataclass(frozen=True)
class UnknownControl(Control):
    command: U32
    data: Annotated[bytes, Raw()]


def encode_control(command: Control) -> bytes:
    """The payload of a packet of type 1."""
    number = b"" if isinstance(command, UnknownControl) else write_field(command, "number", DWORD)
    return number + write_fields(command)


def decode_control(payload: bytes, *, local: bool = False) -> Control:
    """Pass `local` for a packet out of the receive queue, where 1 and 4 have other meanings than on the wire."""
    cursor = Cursor(payload, "control payload")
    number = DWORD.read(cursor)
    layout = (_LOCAL.get(number) if local else None) or _ON_THE_WIRE.get(number)
    if layout is None:
        return UnknownControl(number, cursor.take(cursor.remaining))
    cursor.subject = f"{layout.__name__} payload"
    command = read_fields(layout, cursor)
    cursor.expect_end()
    return command
