"""Messages that are sent once, in up to four fragments."""

import struct

from tickwire.base.errors import ProtocolError
from tickwire.transport import frames

FRAGMENT_BYTES = 1100
# Losing any fragment loses the message, so more would seldom arrive on a poor link.
MAX_FRAGMENTS = 4
MAX_UNRELIABLE_BYTES = MAX_FRAGMENTS * FRAGMENT_BYTES
# Fragments leave together, so only reordering keeps several messages unfinished. The oldest gives way.
MAX_UNFINISHED_MESSAGES = 16

# The message's number, the fragment's index, and the count of fragments.
_HEADER = struct.Struct(">HBB")


def fragment(message: bytes, number: int) -> list[bytes]:
    pieces = [message[at : at + FRAGMENT_BYTES] for at in range(0, len(message), FRAGMENT_BYTES)]
    return [
        frames.frame(frames.FRAGMENT, _HEADER.pack(number & 0xFFFF, index, len(pieces)) + piece)
        for index, piece in enumerate(pieces)
    ]


class Reassembler:
    def __init__(self) -> None:
        self._unfinished: dict[tuple[int, int], dict[int, bytes]] = {}

    def add(self, body: bytes) -> bytes | None:
        """The message, if this fragment completes one."""
        if len(body) < _HEADER.size:
            raise ProtocolError("a fragment is cut short")
        number, index, count = _HEADER.unpack_from(body)
        if not index < count <= MAX_FRAGMENTS:
            raise ProtocolError(f"it sent fragment {index} of {count}")
        # Forgetting by number, not by count, keeps a leftover from meeting its namesake after a wrap.
        self._unfinished = {
            key: pieces
            for key, pieces in list(self._unfinished.items())[-MAX_UNFINISHED_MESSAGES:]
            if (number - key[0] + MAX_UNFINISHED_MESSAGES) & 0xFFFF <= 2 * MAX_UNFINISHED_MESSAGES
        }
        pieces = self._unfinished.setdefault((number, count), {})
        pieces[index] = body[_HEADER.size :]
        if len(pieces) < count:
            return None
        del self._unfinished[number, count]
        return b"".join(pieces[index] for index in range(count))
