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
    """How far a player has got in joining.

    A slot is `EMPTY`, then `JOINING`, then `NORMAL` once its player has an id. After the host sends the
    players list it is `LIST_RECEIVED` or `LIST_FAILED`.
    """

    EMPTY = 0
    JOINING = 1
    NORMAL = 2
    LIST_RECEIVED = 3
    LIST_FAILED = 4


@dataclass(frozen=True)
class Peer:
    """One entry of the players list: the player's `ip` and `port`, their `status` and their `net_id`."""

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
    """The base of the control commands. Each class has its command `number`."""

    number: ClassVar[int]

    def __init_subclass__(cls, number: int | None = None, local: bool = False) -> None:
        if number is not None:
            cls.number = number
            (_LOCAL if local else _ON_THE_WIRE)[number] = cls


@dataclass(frozen=True)
class JoinRequest(Control, number=0):
    """Asks to join the match `session` with `password`. The host answers to `return_port`."""

    session: Guid
    return_port: U32
    password: Password = ""


@dataclass(frozen=True)
class JoinGranted(Control, number=1):
    """Admits the receiver to the match `session`, with the net id `new_id`."""

    session: Guid
    new_id: U32


@dataclass(frozen=True)
class JoinRefused(Control, number=2):
    """Refuses the receiver a place in the match `session`. NetFix sends 0 as `new_id`."""

    session: Guid
    new_id: U32 = 0


class StartGame(Control, number=3):
    """Tells the engine that the players list is in."""


@dataclass(frozen=True)
class SetPlayersList(Control, number=4):
    """The host's players list: six `peers` by slot, and the `player_count`."""

    player_count: U32
    peers: Annotated[tuple[Peer, ...], Repeated(Nested(Peer), SLOTS)]


class SetPlayersListFailed(Control, number=5):
    """The host gave up on getting the list to everyone."""


@dataclass(frozen=True)
class UpdateStatus(Control, number=6):
    """The sender's new `status`, which is a `Status`."""

    status: U16


@dataclass(frozen=True)
class SearchQuery(Control, number=7):
    """Looks for matches of the game with the GUID `game`, giving a `password`. Replies echo `token`."""

    game: Guid = field(default=GAME_GUID, kw_only=True)
    token: U32
    password: Password = ""


@dataclass(frozen=True)
class SearchReply(Control, number=8):
    """Answers the `SearchQuery` with this `game` and `token`.

    The match is `session`, with the settings `flags`. The player called `creator` hosts it at `address`.
    """

    game: Guid = field(default=GAME_GUID, kw_only=True)
    token: U32
    session: Guid
    flags: Flags
    creator: CreatorName
    address: Annotated[SocketAddress, ADDRESS]


@dataclass(frozen=True)
class ServerPoke(Control, number=9):
    """Tells the list server the `state` of a match: 0 hosted, 1 started, 2 cancelled or 3 dropped.

    `host_token` is a random number that identifies its host.
    """

    state: U32
    host_token: U32


@dataclass(frozen=True)
class JoinHelpRequest(Control, number=10):
    """A `JoinRequest` that the list server passes on, with its `session`, `return_port` and `password`.

    `address` is the joiner's. NetFix needs it, but NetFixServer leaves it out, and then it is None.
    """

    session: Guid
    return_port: U32
    password: Password = ""
    address: Annotated[SocketAddress | None, _AddressIfPresent()] = None


@dataclass(frozen=True)
class RequestExternalAddress(Control, number=11):
    """Asks the list server which address it sees. `local_port` is the port that the sender has bound."""

    local_port: U16


@dataclass(frozen=True)
class EchoExternalAddress(Control, number=12):
    """The `address` at which the list server sees the asker. `reply_port_bytes` is `reply_port` as sent."""

    reply_port_bytes: Annotated[bytes, Raw(2)]
    address: Annotated[SocketAddress, ADDRESS]

    @property
    def reply_port(self) -> int:
        """The server answers twice: to the port it saw, big-endian, then to the one named, little-endian."""
        to_port_seen = int.from_bytes(self.reply_port_bytes, "big") == self.address.port
        return self.address.port if to_port_seen else int.from_bytes(self.reply_port_bytes, "little")


@dataclass(frozen=True)
class LocalJoined(Control, number=1, local=True):
    """Tells the engine that a player has joined with the net id `new_id`. `unused` is padding."""

    new_id: U32
    unused: Annotated[bytes, Raw(12)] = bytes(12)


class LocalListFailed(Control, number=4, local=True):
    """Tells the engine that the match cannot start."""


@dataclass(frozen=True)
class UnknownControl(Control):
    """A control command that is not known here: its number, `command`, and the `data` that follows."""

    command: U32
    data: Annotated[bytes, Raw()]


def encode_control(command: Control) -> bytes:
    """The payload of a packet of type 1 that carries `command`."""
    number = b"" if isinstance(command, UnknownControl) else write_field(command, "number", DWORD)
    return number + write_fields(command)


def decode_control(payload: bytes, *, local: bool = False) -> Control:
    """The command in the `payload` of a packet of type 1. Raises FormatError if it has the wrong size.

    Pass `local` for a packet out of the receive queue, where 1 and 4 have other meanings than on the wire.
    """
    cursor = Cursor(payload, "control payload")
    number = DWORD.read(cursor)
    layout = (_LOCAL.get(number) if local else None) or _ON_THE_WIRE.get(number)
    if layout is None:
        return UnknownControl(number, cursor.take(cursor.remaining))
    cursor.subject = f"{layout.__name__} payload"
    command = read_fields(layout, cursor)
    cursor.expect_end()
    return command
