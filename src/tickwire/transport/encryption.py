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
_HEADER_BYTES = ENCRYPTED_HEADER.size


class Encryptor:
    def __init__(self, key: bytes, remote_id: int) -> None:
        self._encrypt = ChaCha20Poly1305(key).encrypt
        self._mark = ENCRYPTED_MARK | remote_id & ID_MASK
        self.next_sequence = 0

    def encrypt(self, payload: bytes) -> bytes:
        sequence = self.next_sequence
        self.next_sequence = sequence + 1
        size = len(payload) + ENCRYPTED_OVERHEAD_BYTES
        header = ENCRYPTED_HEADER.pack(self._mark | size << ID_BITS, sequence & 0xFFFF)
        return header + self._encrypt(nonce(sequence), payload, header)


class Decryptor:
    def __init__(self, key: bytes) -> None:
        self._decrypt = ChaCha20Poly1305(key).decrypt
        self.newest = -1
        self._newest_at = 0.0
        self._seen = 0  # Bit n stands for packet `newest - n`.
        self._unreported = 0  # The oldest packet of which there is news since the last ack.
        self._reported: deque[int] = deque([0], maxlen=ACK_REPEATS)

    def decrypt(self, datagram: bytes, short_sequence: int, now: float) -> tuple[bytes, int]:
        """The payload, and how far the packet is ahead of all before it (negative if it was overtaken)."""
        ahead = (short_sequence - self.newest + LOOK_BACK_PACKETS & 0xFFFF) - LOOK_BACK_PACKETS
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
        if newest < 0:
            return b""
        if self._unreported <= newest:
            self._reported.append(self._unreported)
            self._unreported = newest + 1
        size = newest - min(self._reported) + 7 >> 3
        if size > MAX_BITMAP_BYTES:
            size = MAX_BITMAP_BYTES
        delay = int((now - self._newest_at) / ACK_DELAY_UNIT_SECONDS)
        if delay > MAX_ACK_DELAY_UNITS:
            delay = MAX_ACK_DELAY_UNITS
        bitmap = self._seen >> 1 & (1 << 8 * size) - 1
        return ACK_HEADER.pack(ACK_MARK | size, newest & 0xFFFF, delay) + bitmap.to_bytes(size, "little")
