"""The digest of digests that machines exchange and replays record."""

import struct
from collections.abc import Iterable

import xxhash


def combine(digests: Iterable[tuple[int, int]]) -> int:
    """One number for several (tick, checksum after that tick) pairs."""
    return xxhash.xxh3_64_intdigest(b"".join(struct.pack("<QQ", *pair) for pair in digests))
