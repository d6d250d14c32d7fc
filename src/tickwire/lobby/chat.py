"""Chat, in every mode: lines that go to the host and from there to everyone, outside the ticks."""

import math
from collections import deque
from typing import Annotated

import msgspec

from tickwire.base.errors import ArgumentError
from tickwire.base.text import printable
from tickwire.transport import Entropy, TokenBucket

# A longer line is not sent.
MAX_CHAT_CHARS = 500
# Faster than anyone types, with room for a pasted list.
MAX_LINES_PER_SECOND = 2.0
MAX_LINES_AT_ONCE = 10
# Enough to know every line that a full match can say again to a new host.
MAX_REMEMBERED_LINES = 4096

ID_BYTES = 6


class Line(msgspec.Struct, frozen=True, array_like=True):
    id: Annotated[bytes, msgspec.Meta(max_length=ID_BYTES)]
    text: Annotated[str, msgspec.Meta(max_length=MAX_CHAT_CHARS)]


class ChatLog:
    """One machine's side. `unconfirmed` has its own lines that have not come back, which a new host is sent again."""

    def __init__(self, entropy: Entropy) -> None:
        self.unconfirmed: list[Line] = []
        # Its latest lines, with when it said them.
        self._said: deque[tuple[float, Line]] = deque(maxlen=MAX_LINES_AT_ONCE)
        self._entropy = entropy
        self._rate = TokenBucket(MAX_LINES_PER_SECOND, MAX_LINES_AT_ONCE, -math.inf)
        self._heard: deque[tuple[int | None, Line]] = deque(maxlen=MAX_REMEMBERED_LINES)

    def say(self, text: str, now: float) -> Line | None:
        """The line to send, or None if it is blank, too long or too soon."""
        fits = text.strip() and len(text) <= MAX_CHAT_CHARS and len(self.unconfirmed) < MAX_LINES_AT_ONCE
        if not (fits and self._rate.take(now)):
            return None
        # A lone surrogate cannot be sent.
        self.unconfirmed.append(Line(self._entropy(ID_BYTES), text.encode(errors="replace").decode()))
        self._said.append((now, self.unconfirmed[-1]))
        return self.unconfirmed[-1]

    def doubt_since(self, since: float) -> None:
        """For a host that was replaced. It has had its own lines back, and may be the only one."""
        self.unconfirmed = [line for said_at, line in self._said if said_at >= since]

    def hear(self, player: int | None, line: Line) -> str | None:
        """The text to show, or None if this line has been shown before."""
        self.unconfirmed = [each for each in self.unconfirmed if each != line]
        if (player, line) in self._heard:
            return None
        self._heard.append((player, line))
        return printable(line.text)


def host_limit() -> TokenBucket:
    """For one sender. A link that stalls may deliver all its unconfirmed lines together with new ones."""
    return TokenBucket(MAX_LINES_PER_SECOND, 3 * MAX_LINES_AT_ONCE, -math.inf)


def require_text(text: object) -> None:
    if not isinstance(text, str):
        raise ArgumentError(f"chat() takes text, not {type(text).__name__}")
