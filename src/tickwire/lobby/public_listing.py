"""What a listed host tells anyone who asks its relay. It holds no secret, and nobody vouches for it.

The topic is eight bytes of a digest of the game's name and version. A listing is a MessagePack array of a like digest
of the mode and the declarations, the host key's fingerprint, the name, the players, the most players, and whether
there is a password. A room has one listing, which is its poster's until that member leaves, withdraws it or lets 3.5 s
pass. A list is in the order of eight bytes of the SHA-256 of each room's id, and a cursor is the last of those that
was sent.
"""

import hashlib
from typing import Annotated

import msgspec

from tickwire.base.decoding import Count, Decoder, Packed
from tickwire.base.identity import Identity
from tickwire.lobby.messages import Listing, clean_name

TOPIC_BYTES = 8


class PublicListing(Packed, frozen=True):
    """`program` stands for the host's mode and declarations. `fingerprint` is that of its key."""

    program: bytes
    fingerprint: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
    name: str
    players: Count
    max_players: Count
    password: bool

    @classmethod
    def of(cls, listing: Listing, fingerprint: bytes) -> "PublicListing":
        program, name = program_of(listing.identity), clean_name(listing.name)
        return cls(program, fingerprint, name, listing.players, listing.max_players, listing.password)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "PublicListing | None":
        return _read_listing.or_none(data)


_read_listing = Decoder[PublicListing](PublicListing)


def topic_of(identity: Identity) -> bytes:
    """A relay keeps one list for each version of each game."""
    return _digest(identity.game, identity.version)


def program_of(identity: Identity) -> bytes:
    return _digest(identity.mode, identity.declarations)


def game_of(identity: Identity) -> bytes:
    """A relay keeps one table of workers for all versions of a game, so that it can tell a player to update."""
    return _digest(identity.game)


def release_of(identity: Identity) -> bytes:
    return _digest(identity.mode, identity.version, identity.declarations)


def _digest(*parts: str | bytes) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()[:TOPIC_BYTES]
