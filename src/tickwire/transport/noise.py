"""The Noise_XX_25519_ChaChaPoly_SHA256 handshake.

    -> e
    <- e, ee, s, es
    -> s, se

Reading works on a copy of the state, so a forged message leaves the handshake able to take the real one.
"""

import copy
import hashlib
import struct
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tickwire.transport.datagrams import TAG_BYTES, DropError
from tickwire.transport.keys import KEY_BYTES, KeyPair

# Exactly as long as a hash, so Noise uses it unhashed.
_PROTOCOL_NAME = b"Noise_XX_25519_ChaChaPoly_SHA256"
_ENCRYPTED_KEY_BYTES = KEY_BYTES + TAG_BYTES

nonce = struct.Struct("<4xQ").pack


@dataclass(frozen=True, repr=False)
class Secrets:
    """What a finished handshake leaves."""

    send_key: bytes
    receive_key: bytes
    remote_key: bytes
    handshake_hash: bytes


class _SymmetricState:
    def __init__(self, prologue: bytes, first_message: bytes) -> None:
        self.hash = self._chaining_key = _PROTOCOL_NAME
        self._key = b""
        self._counter = 0
        for data in (prologue, first_message, b""):  # The last is the first message's empty payload.
            self.mix_hash(data)

    def mix_hash(self, data: bytes) -> None:
        self.hash = hashlib.sha256(self.hash + data).digest()

    def mix_exchange(self, own: KeyPair, public: bytes) -> None:
        try:
            shared = own.exchange(public)
        except ValueError:
            raise DropError("handshake") from None
        self._chaining_key, self._key = self.derive(shared)
        self._counter = 0

    def derive(self, material: bytes = b"") -> tuple[bytes, bytes]:
        keys = HKDF(SHA256(), 2 * KEY_BYTES, salt=self._chaining_key, info=b"").derive(material)
        return keys[:KEY_BYTES], keys[KEY_BYTES:]

    def encrypt(self, plain: bytes) -> bytes:
        ciphertext = ChaCha20Poly1305(self._key).encrypt(nonce(self._counter), plain, self.hash)
        self._counter += 1
        self.mix_hash(ciphertext)
        return ciphertext

    def decrypt(self, ciphertext: bytes) -> bytes:
        try:
            plain = ChaCha20Poly1305(self._key).decrypt(nonce(self._counter), ciphertext, self.hash)
        except InvalidTag:
            raise DropError("handshake") from None
        self._counter += 1
        self.mix_hash(ciphertext)
        return plain


class Initiator:
    def __init__(self, prologue: bytes, static: KeyPair, ephemeral: KeyPair) -> None:
        self._static = static
        self._ephemeral = ephemeral
        self.first_message = ephemeral.public
        self._state = _SymmetricState(prologue, self.first_message)

    def finish(self, second_message: bytes) -> tuple[bytes, bytes, Secrets]:
        """The second message's payload, the third message, and the keys."""
        state = copy.copy(self._state)
        remote_ephemeral, rest = second_message[:KEY_BYTES], second_message[KEY_BYTES:]
        state.mix_hash(remote_ephemeral)
        state.mix_exchange(self._ephemeral, remote_ephemeral)
        remote_key = state.decrypt(rest[:_ENCRYPTED_KEY_BYTES])
        state.mix_exchange(self._ephemeral, remote_key)
        payload = state.decrypt(rest[_ENCRYPTED_KEY_BYTES:])
        third_message = state.encrypt(self._static.public)
        state.mix_exchange(self._static, remote_ephemeral)
        third_message += state.encrypt(b"")
        send_key, receive_key = state.derive()
        return payload, third_message, Secrets(send_key, receive_key, remote_key, state.hash)


class Responder:
    def __init__(
        self, prologue: bytes, static: KeyPair, ephemeral: KeyPair, first_message: bytes, payload: bytes
    ) -> None:
        self._ephemeral = ephemeral
        self._state = state = _SymmetricState(prologue, first_message)
        state.mix_hash(ephemeral.public)
        state.mix_exchange(ephemeral, first_message)
        encrypted_key = state.encrypt(static.public)
        state.mix_exchange(static, first_message)
        self.second_message = ephemeral.public + encrypted_key + state.encrypt(payload)

    def finish(self, third_message: bytes) -> Secrets:
        state = copy.copy(self._state)
        remote_key = state.decrypt(third_message[:_ENCRYPTED_KEY_BYTES])
        state.mix_exchange(self._ephemeral, remote_key)
        state.decrypt(third_message[_ENCRYPTED_KEY_BYTES:])
        receive_key, send_key = state.derive()
        return Secrets(send_key, receive_key, remote_key, state.hash)
