"""The envelope of a datagram, and the game's two checksums. Neither is a true CRC.

u32 packet checksum of what follows | u16 magic | payload        and then all of it is scrambled
"""

import struct
from collections.abc import Iterable

from tickwire.base.errors import ArgumentError, FormatError

# The most that the retail game sends or parses.
MAX_PAYLOAD_BYTES = 476

_MAGIC = b"\x0d\xf0"
_HEADER_BYTES = 6
_FIRST_KEY, _KEY_STEP = 0xFADE, 0x321


class PacketChecksumError(FormatError):
    """A datagram was damaged on its way. That says nothing about the state of the game."""


def packet_checksum(data: bytes) -> int:
    """The "packet CRC" of `data`, which guards one datagram."""
    return _rotate_and_add(data)


def state_checksum(writes: Iterable[bytes]) -> int:
    """The "logic CRC" of a game state that is written in the pieces `writes`. Their boundaries matter."""
    words: list[int] = []
    for data in writes:
        count, tail_bytes = divmod(len(data), 4)
        words += struct.unpack_from(f">{count}I", data)
        if tail_bytes:
            words.append(int.from_bytes(data[-tail_bytes:], "little"))
    return int.from_bytes(_rotate_and_add(words).to_bytes(4, "big"), "little")


def scramble(data: bytes) -> bytes:
    """`data` as the game puts it on the wire. It keeps nothing secret."""
    return _xor_words(data, "<", ">")


def unscramble(data: bytes) -> bytes:
    """`data` as it was before `scramble`."""
    return _xor_words(data, ">", "<")


def has_magic(datagram: bytes) -> bool:
    """Whether `datagram` looks like the game's traffic, intact or not."""
    return unscramble(datagram[:8])[4:_HEADER_BYTES] == _MAGIC


def encode_datagram(payload: bytes) -> bytes:
    """The datagram that carries `payload`, of 1 to 476 bytes."""
    if not 0 < len(payload) <= MAX_PAYLOAD_BYTES:
        raise ArgumentError(f"a payload takes 1 to {MAX_PAYLOAD_BYTES} bytes, not {len(payload)}")
    covered = _MAGIC + payload
    return scramble(packet_checksum(covered).to_bytes(4, "little") + covered)


def decode_datagram(datagram: bytes) -> bytes:
    """The payload of `datagram`. Raises FormatError if it is damaged or foreign.

    It may be longer than the retail limit, as newer builds of the game send more.
    """
    if len(datagram) <= _HEADER_BYTES:
        raise FormatError(
            f"datagram, offset {len(datagram)}: cut short, the least is {_HEADER_BYTES + 1} bytes"
        )
    if not has_magic(datagram):
        raise FormatError("datagram, offset 4: no magic number, so it is damaged or not from Generals")
    plain = unscramble(datagram)
    stated, actual = int.from_bytes(plain[:4], "little"), packet_checksum(plain[4:])
    if stated != actual:
        raise PacketChecksumError(
            f"datagram, offset 0: bad packet CRC, {stated:08X} stated, {actual:08X} computed"
        )
    return plain[_HEADER_BYTES:]


def _rotate_and_add(values: Iterable[int]) -> int:
    total = 0
    for value in values:
        total = ((total << 1) + (total >> 31) + value) & 0xFFFFFFFF
    return total


def _xor_words(data: bytes, read_order: str, write_order: str) -> bytes:
    count = len(data) // 4
    words = struct.unpack_from(f"{read_order}{count}I", data)
    mixed = [(word ^ (_FIRST_KEY + _KEY_STEP * index)) & 0xFFFFFFFF for index, word in enumerate(words)]
    return struct.pack(f"{write_order}{count}I", *mixed) + data[4 * count :]
