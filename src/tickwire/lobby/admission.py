"""The listening side of admission: reads each hello, and checks its version and its password."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tickwire.base.decoding import Decoder
from tickwire.base.errors import EndReason
from tickwire.base.identity import Identity
from tickwire.lobby.keys import Keyring, proves
from tickwire.lobby.messages import ADMITTED, PROTOCOL, Hello, clean_name
from tickwire.transport import MAX_BULK_BYTES, Connection, Endpoint, KeyPair, TokenBucket

# A hello follows its handshake at once, so even a full server's worth of joiners barely waits here.
MAX_PENDING = 256
# Long enough for a bad link, or for a joiner whose loop froze just after it dialled.
MAX_PENDING_SECONDS = 15.0
# A room full of people may all mistype at once. After that, guessing is slower than typing.
MAX_WRONG_PASSWORDS_AT_ONCE = 8
MAX_WRONG_PASSWORDS_PER_SECOND = 1.0
# Machines whose wrong passwords are remembered, so that they wait behind the others.
MAX_GUESSERS = 1024

HasSeat = Callable[[bytes], bool]

_SAME_CODE = "Check the address, and that both have the same code."
_read_hello = Decoder[Hello](Hello)


@dataclass
class JoinRequest:
    """A joiner that passed, `authenticated` if by the password or the invite. `payload` is for the layer above."""

    connection: Connection
    name: str
    payload: bytes
    authenticated: bool

    def admit(self) -> None:
        self.connection.receive_limit_bytes = MAX_BULK_BYTES
        self.connection.send(ADMITTED)

    def refuse(self, reason: EndReason, message: str) -> None:
        self.connection.close(reason, message)


@dataclass
class _Pending:
    connection: Connection
    deadline: float
    hello: Hello | None = None


class Admission:
    """Listens under the match's host key, and yields the joiners whose version and secrets are right."""

    def __init__(self, endpoint: Endpoint, keyring: Keyring, identity: Identity) -> None:
        assert keyring.keys is not None
        self._endpoint = endpoint
        self._keyring = keyring
        self._identity = identity
        self._pending: list[_Pending] = []
        self._guesses = TokenBucket(MAX_WRONG_PASSWORDS_PER_SECOND, MAX_WRONG_PASSWORDS_AT_ONCE, -math.inf)
        self._wrong_guesses: Counter[str] = Counter()
        endpoint.listen(KeyPair(keyring.keys.host_secret))

    def poll(self, now: float, has_seat: HasSeat = lambda key: False) -> list[JoinRequest]:
        """The invite's token, or a key that `has_seat`, stands in for the password."""
        self._pending += [_Pending(each, now + MAX_PENDING_SECONDS) for each in self._endpoint.accept()]
        if not self._pending:
            return []
        passed, waiting = [], []
        for pending in sorted(
            self._pending, key=lambda each: self._wrong_guesses[each.connection.address[0]]
        ):
            if request := self._check(pending, now, has_seat):
                passed.append(request)
            elif not pending.connection.closure:
                waiting.append(pending)
        self._pending = waiting
        self._make_room()
        return passed

    def _check(self, pending: _Pending, now: float, has_seat: HasSeat) -> JoinRequest | None:
        connection = pending.connection
        for message in connection.receive():
            self._read(pending, message)
        if connection.closure:
            return None
        request = self._check_secrets(connection, pending.hello, now, has_seat) if pending.hello else None
        if request is None and now > pending.deadline:
            if pending.hello:
                connection.close(
                    EndReason.password,
                    "the host was sent too many wrong passwords to check yours. Try again, or use an invite.",
                )
            else:
                connection.close(EndReason.timeout, "the host heard nothing after the handshake. Try again.")
        return request

    def _read(self, pending: _Pending, message: bytes) -> None:
        connection = pending.connection
        if pending.hello:
            connection.close(EndReason.protocol, "the joiner spoke before it was admitted")
        elif not message.startswith(PROTOCOL):
            connection.close(
                EndReason.version, "the host has another release of tickwire. Both need the same."
            )
        elif (hello := _read_hello.or_none(message[len(PROTOCOL) :])) is None:
            connection.close(EndReason.protocol, "the host could not read the joiner's hello")
        elif problem := hello.identity.mismatch(self._identity, "the host's program", _SAME_CODE):
            connection.close(EndReason.version, problem)
        else:
            pending.hello = hello

    def _check_secrets(
        self, connection: Connection, hello: Hello, now: float, has_seat: HasSeat
    ) -> JoinRequest | None:
        """None if the joiner was refused, or must wait for its turn to guess."""
        authenticated = proves(hello.token_proof, self._keyring.token, connection.handshake_hash)
        if not authenticated and self._keyring.has_password and not has_seat(connection.remote_key):
            if not self._check_password(connection, hello.password_proof, now):
                return None
            authenticated = True
        return JoinRequest(connection, clean_name(hello.name), hello.request, authenticated)

    def _check_password(self, connection: Connection, proof: bytes, now: float) -> bool:
        if not proof:
            connection.close(
                EndReason.password, "this match needs a password. Ask the host for it or an invite."
            )
            return False
        # A right guess waits its turn too, or the wait itself would tell a guesser that it was wrong.
        if not self._guesses.take(now):
            return False
        if self._keyring.keys and proves(proof, self._keyring.keys.password_key, connection.handshake_hash):
            self._guesses.take(now, -1)  # Only wrong ones count.
            return True
        if len(self._wrong_guesses) >= MAX_GUESSERS:
            self._wrong_guesses.clear()
        self._wrong_guesses[connection.address[0]] += 1
        connection.close(EndReason.password, "wrong password. Check it with the host, or ask for an invite.")
        return False

    def _make_room(self) -> None:
        """The machine with the most joiners loses its oldest, so one that floods crowds out only itself."""
        while len(self._pending) > MAX_PENDING:
            crowd = Counter(each.connection.address[0] for each in self._pending).most_common(1)[0][0]
            oldest = next(each for each in self._pending if each.connection.address[0] == crowd)
            oldest.connection.close(EndReason.full, "too many are joining at once. Try again.")
            self._pending.remove(oldest)
