"""Fills packets with frames, encrypts them, and notes what each carried."""

import struct

from tickwire.transport.datagrams import MAX_PAYLOAD_BYTES
from tickwire.transport.encryption import Encryptor
from tickwire.transport.flight import Flight, Span
from tickwire.transport.frames import HEADER_BYTES, OFFSET_BYTES
from tickwire.transport.streams import SendStream
from tickwire.transport.timing import Clock

MAX_SPAN_BYTES = MAX_PAYLOAD_BYTES - HEADER_BYTES - OFFSET_BYTES

# The frame's header, then the offset in two parts.
_pack_stream_header = struct.Struct(">HBH").pack


class Packer:
    """A sender starts `payload` with its ack and `datagrams` afresh, adds frames, and calls `flush`."""

    def __init__(
        self, clock: Clock, encryptor: Encryptor, flight: Flight, ordered: SendStream, bulk: SendStream
    ) -> None:
        self.datagrams: list[bytes] = []
        self.payload = b""
        self._clock, self._encryptor, self._flight = clock, encryptor, flight
        self._ordered, self._bulk = ordered, bulk
        self._spans: list[Span] = []

    def add_frame(self, frame: bytes) -> None:
        if len(self.payload) + len(frame) > MAX_PAYLOAD_BYTES:
            self.flush()
        self.payload += frame

    def add_stream(self, stream: SendStream, start: int, end: int, counted_from: int) -> None:
        """Bytes before `counted_from` are repeats, which the window does not count."""
        size = end - start
        while size > (room := MAX_SPAN_BYTES - len(self.payload)) and size > 0:
            if room > 0:
                self.add_stream(stream, start, start + room, counted_from)
                start, size = start + room, size - room
            self.flush()
        if size > 0:
            at = start - stream.acked
            header = _pack_stream_header(stream.empty_header + size, start >> 16 & 0xFF, start & 0xFFFF)
            self.payload += header + stream.buffer[at : at + size]
            counted = size if start > counted_from else end - counted_from if end > counted_from else 0
            self._spans.append((stream, start, end, counted))
            stream.flight_bytes += counted

    def flush(self) -> list[bytes]:
        """Ends the current packet, and returns `datagrams`."""
        if self.payload:
            flight_bytes = self._ordered.flight_bytes + self._bulk.flight_bytes
            self._flight.add((self._encryptor.next_sequence, self._clock.now, self._spans, flight_bytes))
            self.datagrams.append(self._encryptor.encrypt(self.payload))
            self.payload, self._spans = b"", []
        return self.datagrams
