"""Fills packets with frames, encrypts them, and notes what each carried."""

from tickwire.transport.datagrams import MAX_PAYLOAD_BYTES
from tickwire.transport.encryption import Encryptor
from tickwire.transport.flight import Flight, Span
from tickwire.transport.frames import HEADER_BYTES, LENGTH_BITS, OFFSET_BYTES, OFFSET_MASK
from tickwire.transport.streams import SendStream

_STREAM_HEADER_BYTES = HEADER_BYTES + OFFSET_BYTES
MAX_SPAN_BYTES = MAX_PAYLOAD_BYTES - _STREAM_HEADER_BYTES


class Packer:
    def __init__(self, encryptor: Encryptor, flight: Flight) -> None:
        self._encryptor = encryptor
        self._flight = flight
        self._datagrams: list[bytes] = []
        self._payload = b""
        self._spans: list[Span] = []
        self._now = 0.0
        self._flight_bytes = 0

    def begin(self, ack: bytes, now: float, flight_bytes: int) -> None:
        self._datagrams = []
        self._payload = ack
        self._now = now
        self._flight_bytes = flight_bytes

    def add_frame(self, frame: bytes) -> None:
        if len(self._payload) + len(frame) > MAX_PAYLOAD_BYTES:
            self.flush()
        self._payload += frame

    def add_stream(self, stream: SendStream, start: int, end: int, counted_from: int) -> None:
        """Bytes before `counted_from` are repeats, which the window does not count."""
        while start < end:
            room = MAX_SPAN_BYTES - len(self._payload)
            if room <= 0:
                self.flush()
                continue
            stop = end if end - start <= room else start + room
            counted = stop - (start if start > counted_from else counted_from) if stop > counted_from else 0
            header = stream.kind << LENGTH_BITS | OFFSET_BYTES + stop - start
            self._payload += (header << 8 * OFFSET_BYTES | start & OFFSET_MASK).to_bytes(_STREAM_HEADER_BYTES)
            self._payload += stream.buffer[start - stream.acked : stop - stream.acked]
            self._spans.append((stream, start, stop, counted))
            stream.flight_bytes += counted
            self._flight_bytes += counted
            start = stop

    def flush(self) -> list[bytes]:
        """Ends the current packet, and returns all since `begin`."""
        if self._payload:
            self._flight.add((self._encryptor.next_sequence, self._now, self._spans, self._flight_bytes))
            self._datagrams.append(self._encryptor.encrypt(self._payload))
            self._payload, self._spans = b"", []
        return self._datagrams
