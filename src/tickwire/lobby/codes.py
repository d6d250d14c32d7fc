"""Secrets as text that survives being pasted: `<kind><version>_<base32 of the body and a CRC-32>`.

One is found among other words, in quotes, brackets or Markdown, in capitals, or wrapped over lines, even with the `> `
of an e-mail reply. Two different ones of a kind are an error.
"""

import base64
import re
import zlib

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.transport import KeyPair

# An invite that names eight relays of the longest names takes 3,500.
MAX_CODE_CHARS = 8000
# A long e-mail thread, in which every reply quotes the invite again.
MAX_PASTE_CHARS = 100_000
MAX_PASTED_CODES = 64

_VERSION = 1
_KINDS = {"tw": "an invite", "twseat": "a seat secret"}
_CHECKSUM_BYTES = 4
# All that cannot be part of a code, and the HTML that mail programs break and quote lines with.
_CLUTTER = re.compile(r"&(?:gt|nbsp|shy);|<w?br ?/?>|[^a-z0-9_]")
_PREFIX = re.compile(r"(tw|twseat)([0-9]{1,3})_")
# An underscore among them is Markdown's.
_DIGITS = re.compile(r"[a-z2-7_]*")
_BREAK = re.compile(r"[\r\n][\s>]*|[\u00ad\u200b]")
# No part of a host name is as long.
_LONG_WORD = re.compile(r"[a-zA-Z0-9_]{64}")


class CodeError(FormatError, ArgumentError):
    """Damaged text is a damaged format and a wrong argument at once, and may be caught as either."""


def looks_like_code(text: str) -> bool:
    """Also true of a code with a typo in its prefix, so that it is not looked up as a host name."""
    if len(text) > MAX_PASTE_CHARS or _PREFIX.search(_tidy(text)):
        return True
    return bool(_LONG_WORD.search(_BREAK.sub("", text)))


def encode_code(kind: str, body: bytes) -> str:
    prefix = f"{kind}{_VERSION}_"
    return prefix + _base32(body + _checksum(prefix, body))


def decode_code(kind: str, text: str) -> bytes:
    """The body of the one whole code of this kind in `text`, whatever stands round it or breaks it up."""
    noun = _KINDS[kind]
    tidy = _tidy(text[:MAX_PASTE_CHARS])
    prefixes = list(_PREFIX.finditer(tidy))
    if len(text) > MAX_PASTE_CHARS or len(prefixes) > MAX_PASTED_CODES:
        raise CodeError(
            f"this is too much text to look for {noun} in: the limit is {MAX_PASTE_CHARS:,} characters "
            f"and {MAX_PASTED_CODES} codes. Paste it by itself."
        )
    whole = [(prefix, body) for prefix in prefixes if (body := _body_after(prefix)) is not None]
    wanted = {(int(prefix[2]), body) for prefix, body in whole if prefix[1] == kind}
    if len(wanted) > 1:
        raise CodeError(
            f"this text holds {len(wanted)} different {noun.partition(' ')[2]}s. Paste only the one you mean."
        )
    if wanted:
        version, body = wanted.pop()
        if version != _VERSION:
            raise CodeError(f"this is {noun} from a newer release of tickwire. Update the game.")
        return body
    if any(prefix[1] == kind for prefix in prefixes):
        raise CodeError(f"this is {noun} that is cut short or has a typo. Copy all of it again.")
    if whole:
        raise CodeError(f"this is {_KINDS[whole[0][0][1]]}, where {noun} is needed")
    raise CodeError(
        f'this is not {noun}, or its start, "{kind}{_VERSION}_", is cut off or has a typo. Copy all of it again.'
    )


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
    return _CLUTTER.sub("", text.lower())


def _body_after(prefix: re.Match[str]) -> bytes | None:
    """Words that follow a code look like more of it, so it ends at the last place where its checksum fits."""
    run = _DIGITS.match(prefix.string, prefix.end(), prefix.end() + MAX_CODE_CHARS)
    assert run is not None
    digits = run[0].replace("_", "")
    raw = base64.b32decode(digits + "a" * (-len(digits) % 8), casefold=True)
    crc, body = zlib.crc32(prefix[0].encode()), None
    for length in range(len(raw)):
        end = length + _CHECKSUM_BYTES
        if raw[length:end] == crc.to_bytes(_CHECKSUM_BYTES) and digits.startswith(_base32(raw[:end])):
            body = raw[:length]
        crc = zlib.crc32(raw[length : length + 1], crc)
    return body


def _base32(raw: bytes) -> str:
    return base64.b32encode(raw).decode().rstrip("=").lower()


def _checksum(prefix: str, body: bytes) -> bytes:
    return zlib.crc32(prefix.encode() + body).to_bytes(_CHECKSUM_BYTES)
