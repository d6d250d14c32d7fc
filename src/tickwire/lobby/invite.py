"""Invites: where a match is, how to know its host, and a token that stands in for the password.

A forged one can make a joiner look up its names and send small handshake packets to its addresses or to those that its
relays name, and nothing else.
"""

import ipaddress
from dataclasses import dataclass
from typing import Annotated

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.lobby.codes import CodeError, decode_code, encode_code
from tickwire.transport import Address

# A joiner sends a few small datagrams to each, so this also bounds what a forged invite can make it do.
MAX_INVITE_ADDRESSES = 8

_FOREIGN = "this invite was not made by tickwire. Ask the host for a new one."
_Bytes8 = Annotated[bytes, msgspec.Meta(min_length=8, max_length=8)]
_Bytes16 = Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]


@dataclass(frozen=True)
class RelayRoom:
    """A room on a list of relays, each with the grant that opens it there, and the host's id in that room.

    `host` is None only for the member that makes the room.
    """

    id: bytes
    relays: tuple[tuple[Address, bytes], ...]
    host: bytes | None


@dataclass(frozen=True)
class Invite:
    """That of a listed match has an empty `token`: it finds and proves the host, and opens nothing."""

    fingerprint: bytes
    token: bytes
    addresses: tuple[Address, ...] = ()
    relay_room: RelayRoom | None = None

    def text(self) -> str:
        addresses = [_Place.of(address) for address in self.addresses[:MAX_INVITE_ADDRESSES]]
        room = None
        if relay_room := self.relay_room:
            relays = [(_Place.of(address), grant) for address, grant in relay_room.relays]
            room = _Room(relay_room.id, relay_room.host or b"", relays[:MAX_INVITE_ADDRESSES])
        return encode_code(
            "tw", msgspec.msgpack.encode(_Body(self.fingerprint, self.token or None, addresses, room))
        )

    @classmethod
    def parse(cls, text: str) -> "Invite":
        body, relay_room = _read_body(decode_code("tw", text)), None
        addresses = tuple(place.address() for place in body.addresses)
        if room := body.room:
            relay_room = RelayRoom(
                room.id, tuple((at.address(), grant) for at, grant in room.relays), room.host
            )
        return cls(body.fingerprint, body.token or b"", addresses, relay_room)


class _Place(msgspec.Struct, array_like=True):
    """An IP address is packed, which keeps invites short. Anything else is a name."""

    ip: bytes
    name: Annotated[str, msgspec.Meta(max_length=253, pattern=r"\A[\w.:%-]*\Z")]
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]

    @classmethod
    def of(cls, address: Address) -> "_Place":
        host, port = address
        try:
            return cls(ipaddress.ip_address(host).packed, "", port)
        except ValueError:
            return cls(b"", host, port)

    def address(self) -> Address:
        if not self.name and len(self.ip) not in (4, 16):
            raise CodeError(_FOREIGN)
        return self.name or str(ipaddress.ip_address(self.ip)), self.port


class _Room(msgspec.Struct, array_like=True):
    id: _Bytes16
    host: _Bytes8
    relays: Annotated[
        list[tuple[_Place, _Bytes8]], msgspec.Meta(min_length=1, max_length=MAX_INVITE_ADDRESSES)
    ]


class _Body(msgspec.Struct, array_like=True):
    fingerprint: _Bytes16
    token: _Bytes16 | None
    addresses: Annotated[list[_Place], msgspec.Meta(max_length=MAX_INVITE_ADDRESSES)]
    room: _Room | None


_read_body = Decoder[_Body](_Body, lambda _: CodeError(_FOREIGN))
