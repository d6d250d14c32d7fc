"""Proof that a sender can receive at the address it claims, for which the issuer stores nothing.

A cookie is a keyed hash of the source address, the dialler's id, the key hint, Noise message 1 and the time. It is
good for 10 to 20 s.
"""

import hmac

from tickwire.transport.datagrams import Address
from tickwire.transport.keys import Entropy

COOKIE_BYTES = 16
# A cookie is good for the period in which it was issued and for the next.
PERIOD_SECONDS = 10.0


class Cookies:
    def __init__(self, entropy: Entropy) -> None:
        self._secret = entropy(32)

    def issue(self, address: Address, now: float, context: bytes = b"") -> bytes:
        """`context` ties the cookie to one request."""
        subject = ascii((int(now // PERIOD_SECONDS), address)).encode() + context
        return hmac.digest(self._secret, subject, "sha256")[:COOKIE_BYTES]

    def verify(self, cookie: bytes, address: Address, now: float, context: bytes = b"") -> bool:
        return any(
            hmac.compare_digest(cookie, self.issue(address, issued, context))
            for issued in (now, now - PERIOD_SECONDS)
        )
