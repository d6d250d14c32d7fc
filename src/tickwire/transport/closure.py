"""Why a connection ended, and the CLOSE frame that says so.

A CLOSE waits up to 0.3 s for the ordered stream to reach the end that it names. An unknown reason reads as `error`.
"""

import struct
from dataclasses import dataclass

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.base.text import printable
from tickwire.transport import frames

# A CLOSE frame must fit one packet. The message is cut to the room that the payload leaves.
MAX_CLOSE_PAYLOAD_BYTES = 800
MAX_CLOSE_BODY_BYTES = 1100

# The end of the ordered stream, then the lengths of the reason and of the payload.
_HEADER = struct.Struct(">QBH")


@dataclass(frozen=True)
class Closure:
    reason: EndReason
    message: str = ""
    payload: bytes = b""
    by_peer: bool = False


def encode_close(closure: Closure, stream_end: int) -> bytes:
    reason = closure.reason.encode()
    body = _HEADER.pack(stream_end, len(reason), len(closure.payload)) + reason + closure.payload
    return frames.frame(frames.CLOSE, (body + closure.message.encode())[:MAX_CLOSE_BODY_BYTES])


def decode_close(body: bytes) -> tuple[Closure, int]:
    if len(body) < _HEADER.size:
        raise ProtocolError("a CLOSE frame is cut short")
    stream_end, reason_bytes, payload_bytes = _HEADER.unpack_from(body)
    payload_at = _HEADER.size + reason_bytes
    message_at = payload_at + payload_bytes
    if message_at > len(body):
        raise ProtocolError("a CLOSE frame is cut short")
    # A later release may know more reasons.
    reason = EndReason.__members__.get(body[_HEADER.size : payload_at].decode("latin-1"), EndReason.error)
    message = printable(body[message_at:].decode(errors="ignore"), MAX_CLOSE_BODY_BYTES)
    return Closure(reason, message, body[payload_at:message_at], by_peer=True), stream_end
