"""`tw.Room`: what a player asks of a service. The room itself, on its worker, is a `server.room.RoomServer`."""

import dataclasses
import hashlib
from dataclasses import dataclass
from enum import Enum, Flag
from functools import partial
from typing import Any

from msgspec.structs import replace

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
from tickwire.relay.tunnel import look_up_relays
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


class SeatRequest:
    """All that may block or raise is done here, so that `send` can be called again from `update()`."""

    def __init__(self, medium: Medium, spec: GameSpec, room: Room, relay: object, *, punch: bool) -> None:
        if relay is None:
            raise ArgumentError(
                'tw.Room needs the relay that has the workers: pass relay="host:port" as well.'
            )
        options, identity = spec.encode_options(room.options), spec.identity(SNAPSHOT_MODE)
        if len(options) > MAX_ROOM_OPTIONS_BYTES:
            raise ArgumentError(
                f"a room's options take {len(options):,} bytes, over the limit of {MAX_ROOM_OPTIONS_BYTES:,}. "
                "Name a map in them, and keep the map itself in the game's files."
            )
        kind = None if room.private else kind_of(spec.decode_options(options))
        self._seek = Seek(
            bytes(NONCE_BYTES), VERSION, b"", b"", game_of(identity), release_of(identity), kind, options
        )
        self._medium, self._punch = medium, punch
        self._relays = look_up_relays(relay, medium)

    def send(self, key: KeyPair) -> tuple[SessionIO, PendingTarget]:
        seek = replace(self._seek, claim=new_claim(key.public, self._medium.entropy))
        return SessionIO.searching(self._medium, self._relays, partial(SeatSearch, seek), punch=self._punch)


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
    if isinstance(value, Flag):
        return ascii(value.value)
    if isinstance(value, Enum):
        return ascii(value.name)
    # Adding zero turns -0.0 into 0.0.
    return ascii(value + 0.0 if isinstance(value, float) else value)
