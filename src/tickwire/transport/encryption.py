"""Encryption of packets, and the record of which have arrived: the replay window and the acks made from it."""

from collections import deque

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tickwire.transport.datagrams import (
    ENCRYPTED_HEADER,
    ENCRYPTED_MARK,
    ENCRYPTED_OVERHEAD_BYTES,
    ID_BITS,
    ID_MASK,
    DropError,
)
from tickwire.transport.frames import (
    ACK_DELAY_UNIT_SECONDS,
    ACK_HEADER,
    ACK_MARK,
    MAX_ACK_DELAY_UNITS,
    MAX_BITMAP_BYTES,
)
from tickwire.transport.noise import nonce

# As far back as an ack can reach: over 100 ms of reordering at the top rate.
REPLAY_WINDOW_PACKETS = 8 * MAX_BITMAP_BYTES
# Sixteen bits of sequence number are read as at most this far back, and otherwise as ahead,
# since a long outage skips many numbers.
LOOK_BACK_PACKETS = 4096
# Each arrival is reported in at least this many acks, so that losing some does no harm.
ACK_REPEATS = 8

_WINDOW_MASK = (1 << REPLAY_WINDOW_PACKETS + 1) - 1
_FURTHEST_AHEAD = 0x10000 - LOOK_BACK_PACKETS
_HEADER_BYTES = ENCRYPTED_HEADER.size
_WORD_PER_BYTE = 1 << ID_BITS
_BITMAP_MASKS = [(1 << 8 * size) - 1 for size in range(MAX_BITMAP_BYTES + 1)]
_pack_header, _pack_ack = ENCRYPTED_HEADER.pack, ACK_HEADER.pack


class Encryptor:
    def __init__(self, key: bytes, remote_id: int) -> None:
        self._encrypt = ChaCha20Poly1305(key).encrypt
        self._empty_word = ENCRYPTED_MARK | ENCRYPTED_OVERHEAD_BYTES << ID_BITS | remote_id & ID_MASK
        self.next_sequence = 0

    def encrypt(self, payload: bytes) -> bytes:
        sequence = self.next_sequence
        self.next_sequence = sequence + 1
        header = _pack_header(self._empty_word + len(payload) * _WORD_PER_BYTE, sequence & 0xFFFF)
        return header + self._encrypt(nonce(sequence), payload, header)


class Decryptor:
    def __init__(self, key: bytes) -> None:
        self._decrypt = ChaCha20Poly1305(key).decrypt
        self.newest = -1
        self._newest_at = 0.0
        self._seen = 0  # Bit n stands for packet `newest - n`.
        self._unreported = 0  # The oldest packet of which there is news since the last ack.
        self._reported: deque[int] = deque([0], maxlen=ACK_REPEATS)
        self._bitmap = b""  # Of the last ack, which stands until there is news.

    def decrypt(self, datagram: bytes, short_sequence: int, now: float) -> tuple[bytes, int]:
        """The payload, and how far the packet is ahead of all before it (negative if it was overtaken)."""
        ahead = short_sequence - self.newest & 0xFFFF
        if ahead >= _FURTHEST_AHEAD:
            ahead -= 0x10000
        sequence = self.newest + ahead
        if sequence < 0:
            raise DropError("integrity")
        try:
            payload = self._decrypt(nonce(sequence), datagram[_HEADER_BYTES:], datagram[:_HEADER_BYTES])
        except InvalidTag:
            raise DropError("integrity") from None
        if ahead > 0:
            self._seen = (self._seen << ahead | 1) & _WINDOW_MASK
            self.newest = sequence
            self._newest_at = now
        elif -ahead > REPLAY_WINDOW_PACKETS or self._seen >> -ahead & 1:
            raise DropError("replay")
        else:
            self._seen |= 1 << -ahead
            self._unreported = min(self._unreported, sequence)
        return payload, ahead

    def ack(self, now: float) -> bytes:
        newest = self.newest
        if self._unreported <= newest:
            self._reported.append(self._unreported)
            self._unreported = newest + 1
            size = newest - min(self._reported) + 7 >> 3
            if size > MAX_BITMAP_BYTES:
                size = MAX_BITMAP_BYTES
            self._bitmap = (self._seen >> 1 & _BITMAP_MASKS[size]).to_bytes(size, "little")
        elif newest < 0:
            return b""
        delay = int((now - self._newest_at) / ACK_DELAY_UNIT_SECONDS)
        if delay > MAX_ACK_DELAY_UNITS:
            delay = MAX_ACK_DELAY_UNITS
        return _pack_ack(ACK_MARK + len(self._bitmap), newest & 0xFFFF, delay) + self._bitmap
