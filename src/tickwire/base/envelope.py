"""The header of saves, reports and replays, and a checked, compressed body of bounded size."""

import io
import re
import zlib

from tickwire.base.errors import FormatError

_HEADER = re.compile(rb"tickwire ([a-z]{1,20}) ([1-9][0-9]{0,5})\n")
MAX_HEADER_BYTES = 37
# Deflate makes at most 4 MB of it.
_PIECE_BYTES = 4096
_OPENERS = {
    "save": "tw.host(Game, resume=...)",
    "serversave": "tw.serve(Game, resume=...)",
    "replay": "tw.Replay",
    "recording": "tw.Playback",
}


def header(kind: str, version: int) -> bytes:
    return f"tickwire {kind} {version}\n".encode()


def read_header(data: bytes, kind: str, newest_version: int) -> tuple[int, int]:
    """The format version and the header's length."""
    found = _HEADER.match(data)
    if found is None:
        known = (header(kind, version) for version in range(1, newest_version + 1))
        if any(each.startswith(data[:MAX_HEADER_BYTES]) for each in known):
            raise FormatError(f"the {kind} is truncated: it ends inside its header. Get a whole copy.")
        raise FormatError(f"this is not a tickwire {kind}: it does not start like one")
    found_kind, version = found[1].decode(), int(found[2])
    if found_kind != kind:
        cure = f". It opens with {_OPENERS[found_kind]}." if found_kind in _OPENERS else ""
        raise FormatError(f"this is not a tickwire {kind}, but a {found_kind}{cure}")
    if version > newest_version:
        raise FormatError(
            f"the {kind} has format version {version}, which is newer than this tickwire reads "
            f"({newest_version}). Upgrade tickwire."
        )
    return version, found.end()


def wrap(kind: str, version: int, body: bytes) -> bytes:
    # The fastest level, since a running match waits for it.
    return header(kind, version) + zlib.compress(body, 1)


def unwrap(data: bytes, kind: str, newest_version: int, max_body_bytes: int) -> tuple[int, bytes]:
    """The format version and the body."""
    version, start = read_header(data, kind, newest_version)
    inflater = zlib.decompressobj()
    try:
        body = inflate(inflater, memoryview(data)[start:], max_body_bytes)
    except zlib.error:
        raise FormatError(f"the {kind} is damaged: it fails its checksum. Get another copy.") from None
    if len(body) > max_body_bytes:
        raise FormatError(f"the {kind} unpacks to more than the limit of {max_body_bytes:,} bytes")
    if not inflater.eof:
        raise FormatError(f"the {kind} is truncated or damaged: it ends too early. Get a whole copy.")
    if inflater.unused_data:
        raise FormatError(f"the {kind} is damaged: other bytes follow its end. Get another copy.")
    return version, body


def inflate(inflater: "zlib._Decompress", packed: bytes | memoryview, max_bytes: int) -> bytes:
    """Stops soon after `max_bytes`, or after the stream's end. In one call, zlib would hold its output twice."""
    unpacked = io.BytesIO()
    for start in range(0, len(packed), _PIECE_BYTES):
        unpacked.write(inflater.decompress(packed[start : start + _PIECE_BYTES]))
        if unpacked.tell() > max_bytes or inflater.unused_data:
            break
    return unpacked.getvalue()
