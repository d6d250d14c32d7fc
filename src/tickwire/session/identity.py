"""The key file that `identity=` names. It holds a seat secret, which opens its owner's seat in every match."""

import os
from contextlib import suppress

from tickwire.base.arguments import optional_text
from tickwire.base.errors import ArgumentError, Error, FormatError
from tickwire.lobby import parse_seat, seat_text
from tickwire.net import Medium
from tickwire.session.files import path_argument
from tickwire.transport import KeyPair

# Many times a key in any encoding.
MAX_IDENTITY_BYTES = 4096


def joiner_key(medium: Medium, spectate: bool, seat: str | None, identity: object) -> KeyPair:
    """Checks those arguments of `join` and `connect`."""
    for argument, value in ("seat", seat), ("identity", identity):
        if spectate and value is not None:
            raise ArgumentError(f"a spectator has no seat. Pass either spectate= or {argument}=.")
    if identity is not None and seat is not None:
        raise ArgumentError("seat= and identity= each name a seat. Pass only one of them.")
    if identity is not None:
        return load_identity(identity)
    return KeyPair.generate(medium.entropy) if optional_text("seat", seat) is None else parse_seat(seat or "")


def load_identity(path: object) -> KeyPair:
    """Makes the file if there is none. It may outlive a test, so a virtual network's seed has no part in it."""
    file = path_argument("identity", path, "player.key")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), open(file, "x", encoding="ascii", opener=_for_owner_alone) as new:
            new.write(seat_text(KeyPair.generate(os.urandom)) + "\n")
        with file.open("rb") as existing:
            data = existing.read(MAX_IDENTITY_BYTES)
    except OSError as error:
        raise Error(
            f"cannot use {str(file)!r} as identity=: {error.strerror}. Name a file that you can read and write."
        ) from None
    try:
        # A key is letters and digits, so this reads it however an editor has saved it.
        return parse_seat(data.replace(b"\0", b"").decode("ascii", errors="ignore"))
    except FormatError:
        raise FormatError(
            f"{str(file)!r} is not an identity file, or is damaged. Put back a copy of it, or name a new file to "
            "start as a new player."
        ) from None


def _for_owner_alone(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
