"""What the targets share: inputs of several messages, resealing, and the errors that are allowed."""

import re
import zlib
from contextlib import suppress

from tickwire.state import digest

# No MessagePack value begins with 0xC1. Unlike a length prefix, a separator survives insertions before it.
SEPARATOR = b"\xc1\xfe\xc1"

_CAPTURE_IN_MESSAGEPACK = re.compile(rb"(?:\xc4(.)|\xc5(..))(?=TWS)", re.DOTALL)
_ENVELOPE_HEADER = re.compile(rb"tickwire [a-z]+ [0-9]+\n")


def join(pieces):
    return SEPARATOR.join(pieces)


def split(data):
    return data.split(SEPARATOR)


def accepts(parse, data, *documented):
    with suppress(*documented):
        parse(data)
        return True
    return False


def capture_check(body):
    return (digest(body) % 2**32).to_bytes(4, "little")


def reseal_captures(data):
    """Mends the check of each capture that lies in MessagePack, however deeply it is wrapped."""
    mended = bytearray(data)
    for found in _CAPTURE_IN_MESSAGEPACK.finditer(data):
        start = found.end()
        end = start + int.from_bytes(found[1] or found[2])
        if start + 4 <= end <= len(data):
            mended[end - 4 : end] = capture_check(bytes(mended[start : end - 4]))
    return bytes(mended)


def open_envelope(data):
    """A save, report or transfer with its body decompressed. Anything else stays as it is."""
    header = _ENVELOPE_HEADER.match(data)
    return header[0] + zlib.decompress(data[header.end() :]) if header else data


def seal_envelope(data):
    header = _ENVELOPE_HEADER.match(data)
    if header is None:
        return data
    body = data[header.end() :]
    if body.startswith(b"TWS"):
        body = body[:-4] + capture_check(body[:-4])
    return header[0] + zlib.compress(reseal_captures(body), 1)
