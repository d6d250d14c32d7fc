"""The dialling side of admission."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from tickwire.base.errors import EndReason
from tickwire.base.identity import Identity
from tickwire.lobby.keys import prove
from tickwire.lobby.messages import ADMITTED, PASSWORD_REPLY, PROTOCOL, WRONG_PASSWORD, Hello, clean_name
from tickwire.lobby.password import SHARE_BYTES, PasswordExchange
from tickwire.transport import MAX_BULK_BYTES, Address, Endpoint, KeyPair

# Other lanes may overtake the admission, but only for as long as it takes to repeat one packet.
MAX_EARLY_MESSAGES = 4096
# Until the host has named its own timeout. It answers a hello in its next update.
ADMISSION_TIMEOUT_SECONDS = 10.0


@dataclass(frozen=True)
class Target:
    """Where a host is, and what its invite said. `problem` says why there are no addresses."""

    addresses: tuple[Address, ...]
    fingerprint: bytes | None = None
    token: bytes | None = None
    problem: str = ""


# Gives None until a relay has said where the host is.
PendingTarget = Callable[[], Target | None]


class JoinAttempt:
    """A refusal or a failure shows as `connection.closure`. Leave `connection` alone until admitted.

    With a password and no invite, it is admitted only by a host that proves that password, and shows
    its ticket to no other.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        target: Target | PendingTarget,
        key: KeyPair,
        identity: Identity,
        *,
        name: str,
        password: str | None,
        ticket: str | None = None,
        request: Callable[[], bytes] = bytes,
    ) -> None:
        self._unsent: Hello | None = Hello(identity, clean_name(name), b"", b"", b"")
        self._request = request
        self._endpoint, self._key = endpoint, key
        self._token: bytes | None = None
        self._password, self._ticket = password, ticket
        self._exchange: PasswordExchange | None = None
        self.proven_password: str | None = None
        self._early: list[bytes] = []
        self._admitted = False
        self.connection = endpoint.new_connection()
        self.connection.receive_limit_bytes = MAX_BULK_BYTES
        self.connection.timeout = ADMISSION_TIMEOUT_SECONDS
        self._pending: PendingTarget | None = None
        if isinstance(target, Target):
            self._dial(target)
        else:
            self._pending = target

    def poll(self) -> bool:
        """True once admitted."""
        connection = self.connection
        if self._pending and (target := self._pending()):
            self._dial(target)
        if self._admitted or not connection.established:
            return self._admitted
        if self._unsent:
            self._say_hello(self._unsent)
        for message in connection.receive():
            if self._exchange and message.startswith(PASSWORD_REPLY):
                self._answer(self._exchange, message.removeprefix(PASSWORD_REPLY))
            else:
                self._early.append(message)
        if ADMITTED not in self._early:
            if len(self._early) > MAX_EARLY_MESSAGES:
                connection.close(EndReason.protocol, "the host kept talking without admitting the joiner")
        elif self._password and not (self.proven_password or self._token):
            connection.close(EndReason.password, "the host did not prove the password. Check the address.")
        else:
            self._admitted = True
            self._early.remove(ADMITTED)
            connection.put_back(self._early)
            self._early = []
        return self._admitted

    def _dial(self, target: Target) -> None:
        self._pending, self._token = None, target.token
        if target.problem and not target.addresses:
            self.connection.close(EndReason.unreachable, target.problem)
        self._endpoint.dial(
            target.addresses, self._key, expect=target.fingerprint, connection=self.connection
        )

    def _say_hello(self, hello: Hello) -> None:
        connection, hello.request = self.connection, self._request()
        if self._token:
            hello.token_proof = prove(self._token, connection.handshake_hash)
        if self._token or not self._password:
            hello.ticket, self._ticket = self._ticket, None
        if self._password:
            self._exchange = PasswordExchange(self._password, connection.handshake_hash, dials=True)
            hello.password_share = self._exchange.share
        connection.send(PROTOCOL + msgspec.msgpack.encode(hello))
        self._unsent = None

    def _answer(self, exchange: PasswordExchange, reply: bytes) -> None:
        """Only once, so that an impostor gets one guess."""
        self._exchange, proof = None, exchange.proof(reply[:SHARE_BYTES])
        if proof and exchange.is_proven_by(reply[SHARE_BYTES:]):
            self.proven_password = self._password
            self.connection.send(
                proof + (b"" if self._ticket is None else msgspec.msgpack.encode(self._ticket))
            )
        else:
            self.connection.close(EndReason.password, WRONG_PASSWORD)
