"""What a host and a joiner tell each other before the joiner is in."""

import msgspec

from tickwire.errors import ArgumentError
from tickwire.text import printable

# Longer names are cut. It is more than a scoreboard shows, and a full roster stays small.
MAX_NAME_CHARS = 64
# So that all the seats of a match's life fit in one message.
MAX_NAME_BYTES = 160
# Of a game's name or version, when a refusal quotes it.
_QUOTED_CHARS = 100

# The first byte of a hello. It changes whenever two releases cannot play together.
PROTOCOL = b"\x01"
ADMITTED = b"\x00tickwire: admitted"

_JOIN_CALLS = {"match": "tw.join", "snapshot": "tw.connect"}


class Identity(msgspec.Struct, frozen=True):
    """What two programs must share to play together. `declarations` is a digest."""

    mode: str
    game: str
    version: str
    declarations: bytes


class Listing(msgspec.Struct, frozen=True):
    """What a host that advertises tells its local network."""

    identity: Identity
    name: str
    players: int
    max_players: int
    password: bool


class Hello(msgspec.Struct, array_like=True):
    identity: Identity
    name: str
    token_proof: bytes
    password_proof: bytes
    request: bytes


def clean_name(name: str | None) -> str:
    if name is not None and not isinstance(name, str):
        raise ArgumentError(f"name= must be text or None, not {type(name).__name__}")
    return printable(name or "", MAX_NAME_CHARS).encode()[:MAX_NAME_BYTES].decode(errors="ignore")


def mismatch(host: Identity, joiner: Identity) -> str | None:
    """Why the two cannot play together, in words for the joiner."""

    def quoted(text: str) -> str:
        return f'"{printable(text, _QUOTED_CHARS)}"'

    if host.game != joiner.game:
        return f"the host runs the game {quoted(host.game)}, not {quoted(joiner.game)}. Check the address."
    if host.mode != joiner.mode:
        return f"the host runs in {host.mode} mode. Use {_JOIN_CALLS.get(host.mode, 'that mode')} to join it."
    if host.version != joiner.version:
        return (
            f"the host has version {quoted(host.version)} of the game and you have {quoted(joiner.version)}. "
            "Both need the same."
        )
    if host.declarations != joiner.declarations:
        return (
            "the host's game declares other commands, input, options or replicated classes than yours. "
            "Both need the same version of the code."
        )
    return None
