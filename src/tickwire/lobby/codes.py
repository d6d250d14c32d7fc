"""Secrets as text that survives being pasted: `<kind><version>_<base32 of the body and a CRC-32>`."""

import base64
import re
import zlib

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.transport import KeyPair

# An invite that names eight relays of the longest names takes 3,500.
MAX_CODE_CHARS = 8000

_VERSION = 1
_KINDS = {"tw": "an invite", "twseat": "a seat secret"}
# What mail and chat programs put into or round a long word: spaces, invisible breaks, quotes, brackets.
_CLUTTER = re.compile(r"""[\s\u00ad\u200b-\u200f\u2060\ufeff"'`\u2018-\u201f\u00ab\u00bb<>()]""")
_PREFIX = re.compile(r"(tw|twseat)([0-9]{1,3})_")
# No part of a host name is longer.
_LONGEST_LABEL_CHARS = 63


class CodeError(FormatError, ArgumentError):
    """Damaged text is a damaged format and a wrong argument at once, and may be caught as either."""


def looks_like_code(text: str) -> bool:
    """Also true of a code with a typo in its prefix, so that it is not looked up as a host name."""
    tidy = _tidy(text)
    return bool(_PREFIX.search(tidy)) or any(
        len(word) > _LONGEST_LABEL_CHARS for word in re.split("[.:]", tidy)
    )


def encode_code(kind: str, body: bytes) -> str:
    prefix = f"{kind}{_VERSION}_"
    return prefix + _base32(body + _checksum(prefix, body))


def decode_code(kind: str, text: str) -> bytes:
    noun = _KINDS[kind]
    typo = CodeError(f"this is not {noun}, or it has a typo or is cut short. Copy all of it again.")
    tidy = _tidy(text)
    prefix = _PREFIX.match(tidy)
    if not prefix or len(text) > MAX_CODE_CHARS:
        raise typo
    digits = tidy[prefix.end() :]
    try:
        raw = base64.b32decode(digits + "=" * (-len(digits) % 8), casefold=True)
    except ValueError:
        raise typo from None
    body = raw[:-4]
    if _base32(raw) != digits or raw[-4:] != _checksum(prefix[0], body):
        raise typo
    if prefix[1] != kind:
        raise CodeError(f"this is {_KINDS[prefix[1]]}, where {noun} is needed")
    if int(prefix[2]) != _VERSION:
        raise CodeError(f"this is {noun} from a newer release of tickwire. Update the game.")
    return body


def seat_text(key: KeyPair) -> str:
    """A seat secret is the player's own Noise key, so the others need to hold only its public half."""
    return encode_code("twseat", key.secret)


def parse_seat(text: str) -> KeyPair:
    if not isinstance(text, str):
        raise ArgumentError(f"seat= takes the text of an earlier session.seat, not {type(text).__name__}")
    secret = decode_code("twseat", text)
    if len(secret) != 32:
        raise CodeError("this seat secret was not made by tickwire. Copy it from session.seat.")
    return KeyPair(secret)


def _tidy(text: str) -> str:
    return _CLUTTER.sub("", text[:MAX_CODE_CHARS]).rstrip(".,;!").lower()


def _base32(raw: bytes) -> str:
    return base64.b32encode(raw).decode().rstrip("=").lower()


def _checksum(prefix: str, body: bytes) -> bytes:
    return zlib.crc32(prefix.encode() + body).to_bytes(4)
