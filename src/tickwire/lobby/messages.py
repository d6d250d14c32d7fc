"""What a host and a joiner tell each other before the joiner is in."""

import msgspec

from tickwire.base.identity import Identity
from tickwire.base.text import printable

# Longer names are cut. It is more than a scoreboard shows, and a full roster stays small.
MAX_NAME_CHARS = 64
# So that all the seats of a match's life fit in one message.
MAX_NAME_BYTES = 160

# The first byte of a hello. It changes whenever two releases cannot play together.
PROTOCOL = b"\x02"
ADMITTED = b"\x00tickwire: admitted"
# The host's share and proof follow this. The joiner answers with its proof, and any ticket that it held back.
PASSWORD_REPLY = b"\x00tickwire: password"
# Begins the note in which a server tells a player the match's code. Without one, it has none.
CODE_NOTE = b"c"
WRONG_PASSWORD = "wrong password. Check it with the host, or ask for an invite."


class Listing(msgspec.Struct, frozen=True):
    """What a host that advertises tells its local network, and one that is listed its relay."""

    identity: Identity
    name: str
    players: int
    max_players: int
    password: bool
    accepting: bool = True


class Hello(msgspec.Struct, array_like=True):
    identity: Identity
    name: str
    token_proof: bytes
    password_share: bytes
    request: bytes
    ticket: str | None = None


def clean_name(name: str | None) -> str:
    return printable(name or "", MAX_NAME_CHARS).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
