"""The retail game's search of the local network. These datagrams lack the usual header.

u32 checksum of what follows | u16 kind | the fields of its class
"""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from tickwire.classic._layout import DWORD, U32, WORD, Cursor, Raw, read_fields, write_fields
from tickwire.classic.outpost2.fields import GAME_GUID, CreatorName, Flags, Guid, Password
from tickwire.classic.outpost2.packet import payload_checksum, verify_checksum


@dataclass(frozen=True)
class DiscoveryQuery:
    """Looks for matches of the game with the GUID `game`. `number` is this kind of datagram.

    Replies go to `reply_port` and echo `token`. `filter` is text that is empty for an open match.
    """

    number: ClassVar[int] = 0x1000

    game: Guid = field(default=GAME_GUID, kw_only=True)
    reply_port: U32
    token: U32
    filter: Password = ""


@dataclass(frozen=True)
class DiscoveryReply:
    """Answers the `DiscoveryQuery` with this `token` and `game`. `number` is this kind of datagram.

    The match is `session`, for up to `max_players`, hosted by the player called `creator`. `flags` are its
    settings. What `other_settings` and `unknown` mean is not known.
    """

    number: ClassVar[int] = 0x1001

    token: U32
    game: Guid = field(default=GAME_GUID, kw_only=True)
    session: Guid
    flags: Flags
    other_settings: Annotated[bytes, Raw(12)] = field(default=bytes(12), kw_only=True)
    max_players: U32
    unknown: U32 = field(default=0, kw_only=True)
    creator: CreatorName


_BY_SIZE_AND_KIND: dict[tuple[int, bytes], type[DiscoveryQuery | DiscoveryReply]] = {
    (42, WORD.write(DiscoveryQuery.number)): DiscoveryQuery,
    (81, WORD.write(DiscoveryReply.number)): DiscoveryReply,
}


def is_discovery(datagram: bytes) -> bool:
    """Whether `datagram` has the size and the kind of a query or a reply, intact or not."""
    return (len(datagram), bytes(datagram[4:6])) in _BY_SIZE_AND_KIND


def encode_discovery(message: DiscoveryQuery | DiscoveryReply) -> bytes:
    """The datagram that carries `message`."""
    covered = WORD.write(message.number) + write_fields(message)
    return DWORD.write(payload_checksum(covered)) + covered


def decode_discovery(datagram: bytes) -> DiscoveryQuery | DiscoveryReply:
    """The query or reply in `datagram`. Raises FormatError if it is damaged, or is neither."""
    cursor = Cursor(datagram, "datagram")
    if not is_discovery(datagram):
        raise cursor.error("neither a discovery query of 42 bytes nor a reply of 81", 4)
    verify_checksum(DWORD.read(cursor), payload_checksum(datagram[4:]), offset=0)
    message: DiscoveryQuery | DiscoveryReply = read_fields(
        _BY_SIZE_AND_KIND[len(datagram), cursor.take(2)], cursor
    )
    return message
