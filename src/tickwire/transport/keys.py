"""X25519 key pairs and their fingerprints."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from tickwire.base.errors import ArgumentError

Entropy = Callable[[int], bytes]

KEY_BYTES = 32
FINGERPRINT_BYTES = 16
KEY_HINT_BYTES = 4


@dataclass(frozen=True)
class KeyPair:
    secret: bytes = field(repr=False)
    public: bytes = field(init=False)
    _private: X25519PrivateKey = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if len(self.secret) != KEY_BYTES:
            raise ArgumentError(f"a secret key has {KEY_BYTES} bytes, not {len(self.secret)}")
        private = X25519PrivateKey.from_private_bytes(self.secret)
        object.__setattr__(self, "_private", private)
        object.__setattr__(self, "public", private.public_key().public_bytes_raw())

    @classmethod
    def generate(cls, entropy: Entropy) -> "KeyPair":
        return cls(entropy(KEY_BYTES))

    def exchange(self, public: bytes) -> bytes:
        """The shared secret. Raises ValueError for a key that is malformed or of low order."""
        return self._private.exchange(X25519PublicKey.from_public_bytes(public))


def fingerprint(public: bytes) -> bytes:
    return hashlib.sha256(public).digest()[:FINGERPRINT_BYTES]


def key_hint(expected: bytes, dialler_id: int) -> bytes:
    """Tells a listener which fingerprint is expected of it, in a form that differs for each dial."""
    return hashlib.sha256(expected + dialler_id.to_bytes(4)).digest()[:KEY_HINT_BYTES]
