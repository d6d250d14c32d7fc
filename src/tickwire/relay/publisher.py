"""A match's code, and the post with which its host puts that and its listing on the relays. Sans-IO.

A host posts to every relay on which it is in the room, every 0.2 s until it is answered, and again every ten seconds,
or every second with a listing.

Lockstep and rollback players hold the match's keys and work the code out. A snapshot server sends it to each player as
a note: `c` and the code.
"""

import hmac
import math
from collections.abc import Callable

from msgspec.structs import replace

from tickwire.lobby import Listing, MatchKeys
from tickwire.lobby.public_listing import TOPIC_BYTES, PublicListing, topic_of
from tickwire.lobby.short_codes import CodeKey, code_of
from tickwire.relay.packets import NONCE_BYTES, OWNER_BYTES, Post
from tickwire.transport import fingerprint

# How often the host looks at whether its listing has changed.
_DESCRIBE_SECONDS = 0.25


class Publisher:
    """For one set of a match's keys. A kick needs a new one."""

    def __init__(self, room: bytes, keys: MatchKeys) -> None:
        self.keys = keys
        self._room = room
        self._fingerprint = fingerprint(keys.host_key.public)
        self.code = code_of(room, self._fingerprint, keys.token)
        self._post: Post | None = None
        self._described_at = -math.inf

    def post(self, describe: Callable[[], Listing] | None, now: float) -> Post:
        """With a listing only while the match has room for a newcomer."""
        if self._post is None:
            key = CodeKey(self.code)
            # Those who hold only the code or the invite cannot make this, so they cannot move the code.
            owner = hmac.digest(self.keys.host_secret, b"tickwire code owner", "sha256")[:OWNER_BYTES]
            sealed = key.seal(self._room, self._fingerprint, self.keys.token)
            self._post = Post(bytes(NONCE_BYTES), key.handle, owner, sealed, bytes(TOPIC_BYTES), b"")
        if describe and now - self._described_at >= _DESCRIBE_SECONDS:
            self._described_at, listing = now, describe()
            is_open = listing.accepting and listing.players < listing.max_players
            shown = PublicListing.of(listing, self._fingerprint).encode() if is_open else b""
            self._post = replace(self._post, topic=topic_of(listing.identity), listing=shown)
        return self._post
