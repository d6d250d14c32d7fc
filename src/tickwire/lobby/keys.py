"""The secrets of a match, and the proofs that a joiner knows one of them."""

import hmac
import unicodedata

import msgspec
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from tickwire.base.errors import ProtocolError
from tickwire.transport import Entropy, KeyPair, fingerprint
from tickwire.transport.keys import KEY_BYTES


class MatchKeys(msgspec.Struct, frozen=True):
    """They belong to the match, and pass to a host's successors and into saves."""

    host_secret: bytes
    token: bytes
    password_key: bytes | None

    @classmethod
    def generate(cls, entropy: Entropy, password: str | None) -> "MatchKeys":
        """Runs the only scrypt that a host ever does. An empty password is none."""
        key = KeyPair.generate(entropy)
        return cls(key.secret, entropy(16), stretch(password, key.public) if password else None)

    def __repr__(self) -> str:
        return "MatchKeys(...)"


class Keyring:
    """The one holder of a match's keys on this machine. A spectator gets no `keys`, only the other two."""

    def __init__(self, keys: MatchKeys | None = None) -> None:
        self.keys = keys
        self.token = keys.token if keys else b""
        self.host_fingerprint = fingerprint(KeyPair(keys.host_secret).public) if keys else b""

    def learn(self, host_key: bytes, token: bytes, keys: MatchKeys | None) -> None:
        """Takes what a host has sent."""
        if keys and len(keys.host_secret) != KEY_BYTES:
            raise ProtocolError("it sent a malformed key")
        self.host_fingerprint, self.token, self.keys = fingerprint(host_key), token, keys

    @property
    def has_password(self) -> bool:
        return bool(self.keys and self.keys.password_key)


def stretch(password: str, host_key: bytes) -> bytes:
    """The cost is that of an interactive login: 16 MB, and a frame or two of the joiner's time."""
    # Keyboards differ in whether an accented letter is one code point or two.
    typed = unicodedata.normalize("NFC", password).encode(errors="surrogatepass")
    return Scrypt(salt=host_key, length=32, n=2**14, r=8, p=1).derive(typed)


def prove(secret: bytes, handshake_hash: bytes) -> bytes:
    """Good for one connection only, so it cannot be replayed or passed on."""
    return hmac.digest(secret, handshake_hash, "sha256")


def proves(proof: bytes, secret: bytes | None, handshake_hash: bytes) -> bool:
    return secret is not None and hmac.compare_digest(proof, prove(secret, handshake_hash))
