"""Seats that are kept for players on their way. A claim names its player's key, and shows it to nobody."""

import hashlib

from tickwire.transport import Entropy

CLAIM_BYTES = 24
_SALT_BYTES = 8


def new_claim(key: bytes, entropy: Entropy) -> bytes:
    return _claim(entropy(_SALT_BYTES), key)


class Reservations(dict[bytes, float]):
    """When each claim lapses."""

    def claim_of(self, key: bytes) -> bytes | None:
        return next((claim for claim in self if claim == _claim(claim[:_SALT_BYTES], key)), None)

    def redeem(self, key: bytes) -> None:
        self.pop(self.claim_of(key) or b"", None)

    def expire(self, now: float) -> None:
        for claim in [claim for claim, until in self.items() if until < now]:
            del self[claim]


def _claim(salt: bytes, key: bytes) -> bytes:
    return (salt + hashlib.sha256(b"tickwire claim" + salt + key).digest())[:CLAIM_BYTES]
