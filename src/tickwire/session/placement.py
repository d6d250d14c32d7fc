"""`tw.Room`: what a player asks of a service. The room itself, on its worker, is a `server.room.RoomServer`."""

import dataclasses
import hashlib
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any

from tickwire.base.arguments import flag
from tickwire.base.errors import ArgumentError
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.lobby import PendingTarget
from tickwire.lobby.public_listing import game_of, release_of
from tickwire.lobby.reservations import new_claim
from tickwire.model.declaration import GameSpec
from tickwire.net import Medium
from tickwire.relay.packets import MAX_ROOM_OPTIONS_BYTES, NONCE_BYTES, VERSION, Seek
from tickwire.relay.seeking import SeatSearch
from tickwire.session.io import SessionIO
from tickwire.transport import KeyPair


@dataclass(frozen=True)
class Room:
    """Pass it to `tw.connect` in place of an address, with `relay=`, to play in a room of `tickwire serve --relay`.

    The player gets a seat in an open room with equal `options`, or in a new one. They are an instance of the game's
    `options=` dataclass, or None for its defaults. A `private` room is always new, and others join it by its code.
    """

    options: Any = None
    private: bool = False

    def __post_init__(self) -> None:
        flag("private", self.private)


def seek(
    medium: Medium, spec: GameSpec, room: Room, key: KeyPair, relay: object, *, punch: bool
) -> tuple[SessionIO, PendingTarget]:
    if relay is None:
        raise ArgumentError('tw.Room needs the relay that has the workers: pass relay="host:port" as well.')
    options, identity = spec.encode_options(room.options), spec.identity(SNAPSHOT_MODE)
    if len(options) > MAX_ROOM_OPTIONS_BYTES:
        raise ArgumentError(
            f"a room's options take {len(options):,} bytes, over the limit of {MAX_ROOM_OPTIONS_BYTES:,}. "
            "Name a map in them, and keep the map itself in the game's files."
        )
    kind = None if room.private else kind_of(spec.decode_options(options))
    claim = new_claim(key.public, medium.entropy)
    question = Seek(
        bytes(NONCE_BYTES), VERSION, b"", claim, game_of(identity), release_of(identity), kind, options
    )
    return SessionIO.searching(medium, relay, partial(SeatSearch, question), punch=punch)


def kind_of(options: object) -> bytes:
    """The same for decoded options that are equal."""
    return hashlib.sha256(_spelled(options).encode()).digest()[:8]


def _spelled(value: Any) -> str:
    if dataclasses.is_dataclass(value):
        return _spelled([getattr(value, field.name) for field in dataclasses.fields(value)])
    if isinstance(value, dict):
        return f"{{{','.join(sorted(map(_spelled, value.items())))}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelled, value))}]"
    if isinstance(value, Enum):
        return ascii(value.name)
    # Adding zero turns -0.0 into 0.0.
    return ascii(value + 0.0 if isinstance(value, float) else value)
