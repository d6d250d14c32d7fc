"""The listening side of admission: reads each hello, and checks the joiner's right to come in, then its game."""

import hmac
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tickwire.base.decoding import Decoder
from tickwire.base.errors import EndReason
from tickwire.base.identity import Identity
from tickwire.lobby.keys import Keyring, MatchKeys, prove
from tickwire.lobby.messages import ADMITTED, PASSWORD_REPLY, PROTOCOL, WRONG_PASSWORD, Hello, clean_name
from tickwire.lobby.password import PROOF_BYTES, PasswordExchange
from tickwire.lobby.seats import RefusalError
from tickwire.lobby.tickets import MAX_TICKET_BYTES, TicketCheck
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

# Joiners let in, and passwords and tickets checked. Each takes up to a millisecond, so a crowd is spread over updates.
MAX_ADMISSIONS_PER_UPDATE = 4

# Whether a key is one that the match knows. It may raise RefusalError, for one that was kicked.
IsKnown = Callable[[bytes], bool]

# A joiner that ends so does not dial again, and needs no seat kept.
_TURNED_AWAY = EndReason.password, EndReason.refused, EndReason.version
_SAME_CODE = "Check the address, and that both have the same code."
_read_hello = Decoder[Hello](Hello)
_read_ticket = Decoder[str](str)


@dataclass
class JoinRequest:
    """A joiner that passed, `authenticated` if by the password or the invite. `payload` is for the layer above."""

    connection: Connection
    name: str
    payload: bytes
    authenticated: bool
    is_invited: bool

    def admit(self) -> None:
        self.connection.receive_limit_bytes = MAX_BULK_BYTES
        self.connection.send(ADMITTED)

    def refuse(self, reason: EndReason, message: str) -> None:
        self.connection.close(reason, message)


@dataclass
class _Pending:
    """It fills in this order. `exchange` and `proof` come only with a password."""

    connection: Connection
    deadline: float
    hello: Hello | None = None
    exchange: PasswordExchange | None = None
    proof: bytes | None = None
    is_screened: bool = False


class Admission:
    """Listens under `own_key`, and on a host under the match's keys. No refusal tells a stranger which game this is."""

    def __init__(
        self,
        endpoint: Endpoint,
        keyring: Keyring,
        identity: Identity,
        is_own_network: Callable[[str], bool],
        own_key: KeyPair | None = None,
    ) -> None:
        self._endpoint = endpoint
        self._keyring = keyring
        self._identity = identity
        self._is_own_network = is_own_network
        self._own_keys = [own_key] if own_key else []
        self._pending: list[_Pending] = []
        self._guesses = TokenBucket(MAX_WRONG_PASSWORDS_PER_SECOND, MAX_WRONG_PASSWORDS_AT_ONCE, -math.inf)
        self._wrong_guesses: Counter[str] = Counter()
        self._tickets = TicketCheck(keyring.admit)
        self._is_hosting = True
        self._listen(keyring.keys)

    def set_hosting(self, is_hosting: bool) -> None:
        """A joiner takes whoever first proves the invite's key for the host, so a guest must not prove it."""
        self._is_hosting = is_hosting
        self._listen(self._keyring.keys)

    def poll(self, is_known: IsKnown = lambda key: False) -> list[JoinRequest]:
        if self._keyring.keys != self._keys:
            self._listen(self._keyring.keys)
        deadline = self._endpoint.clock.now + MAX_PENDING_SECONDS
        self._pending += [_Pending(each, deadline) for each in self._endpoint.accept()]
        if not self._pending:
            return []
        passed, waiting, turns = [], [], MAX_ADMISSIONS_PER_UPDATE
        for pending in sorted(self._pending, key=lambda each: self._wrong_guesses[each.connection.origin[0]]):
            exchange, request = pending.exchange, None
            try:
                if turns and (request := self._check(pending, is_known)):
                    passed.append(request)
                elif not pending.connection.closure:
                    waiting.append(pending)
            except RefusalError as refusal:
                pending.connection.close(refusal.reason, str(refusal))
            if (closure := pending.connection.closure) and closure.reason in _TURNED_AWAY:
                self._keyring.reservations.redeem(pending.connection.remote_key)
            turns -= request is not None or pending.exchange is not exchange or pending.is_screened
        self._pending = waiting
        self._make_room()
        return passed

    def _listen(self, keys: MatchKeys | None) -> None:
        self._keys, self._retired = keys, [KeyPair(secret) for secret in (keys.retired if keys else ())]
        invited = [keys.host_key, *self._retired] if keys and self._is_hosting else []
        self._endpoint.listen(*invited, *self._own_keys)

    def _check(self, pending: _Pending, is_known: IsKnown) -> JoinRequest | None:
        """None while the joiner has more to say, or waits for its turn to guess. Raises RefusalError."""
        connection = pending.connection
        for message in connection.receive():
            self._read(pending, message)
        if connection.closure:
            return None
        if (hello := pending.hello) and (
            authenticated := self._authenticate(pending, hello, is_known)
        ) is not None:
            if problem := hello.identity.mismatch(self._identity, "the host's program", _SAME_CODE):
                raise RefusalError(EndReason.version, problem)
            if problem := hello.identity.library_mismatch(self._identity):
                raise RefusalError(EndReason.version, problem)
            return JoinRequest(
                connection,
                self._name_of(pending, hello, is_known),
                hello.request,
                authenticated,
                self._is_invited(connection, hello),
            )
        if self._endpoint.clock.now <= pending.deadline:
            return None
        if hello and not pending.exchange:
            raise RefusalError(
                EndReason.password,
                "the host was sent too many wrong passwords to check yours. Try again, or use an invite.",
            )
        raise RefusalError(EndReason.timeout, "the host heard too little after the handshake. Try again.")

    def _name_of(self, pending: _Pending, hello: Hello, is_known: IsKnown) -> str:
        name, connection, now = clean_name(hello.name), pending.connection, self._endpoint.clock.now
        if not self._keyring.screened:
            return name
        if len((hello.ticket or "").encode()) > MAX_TICKET_BYTES:
            raise RefusalError(EndReason.protocol, f"a ticket may have {MAX_TICKET_BYTES:,} bytes")
        pending.is_screened = True
        return self._tickets.name_of(
            connection, name, hello.ticket, is_known=is_known(connection.remote_key), now=now
        )

    def _read(self, pending: _Pending, message: bytes) -> None:
        if pending.hello and pending.exchange and pending.proof is None:
            pending.proof, held_back = message[:PROOF_BYTES], message[PROOF_BYTES:]
            if held_back:
                pending.hello.ticket = _read_ticket.or_none(held_back)
        elif pending.hello:
            raise RefusalError(EndReason.protocol, "the joiner spoke before it was admitted")
        elif not message.startswith(PROTOCOL):
            raise RefusalError(
                EndReason.version, "the host has another release of tickwire. Both need the same."
            )
        elif hello := _read_hello.or_none(message[len(PROTOCOL) :]):
            pending.hello = hello
        else:
            raise RefusalError(EndReason.protocol, "the host could not read the joiner's hello")

    def _authenticate(self, pending: _Pending, hello: Hello, is_known: IsKnown) -> bool | None:
        """Whether one who may come in proved the invite or the password, or None if that is not yet known."""
        connection, keyring = pending.connection, self._keyring
        known = is_known(connection.remote_key)
        if self._is_invited(connection, hello):
            return True
        if hello.password_share and keyring.password:
            return self._check_password(pending, keyring.password, hello.password_share) or None
        if hello.password_share and not hello.token_proof:
            cure = (
                "Ask the host for an invite" if keyring.locked else "Check the address, or ask for an invite"
            )
            raise RefusalError(
                EndReason.password, f"the host has no password to prove. {cure}, or leave out password=."
            )
        if known:
            return False
        if hello.token_proof and any(key.public == connection.local_key for key in self._retired):
            raise RefusalError(
                EndReason.refused, "this invite has been replaced. Ask the host for the new one."
            )
        if keyring.password:
            raise RefusalError(
                EndReason.password, "this match needs a password. Ask the host for it or an invite."
            )
        if keyring.reservations.claim_of(connection.remote_key):
            return False
        if keyring.locked:
            raise RefusalError(
                EndReason.password, "this match takes only invites and seats. Ask the host for an invite."
            )
        if not (keyring.public or self._is_own_network(connection.origin[0])):
            message = (
                "this match is not open to the internet. Ask the host for an invite, or to pass public=True."
            )
            raise RefusalError(EndReason.refused, message)
        return False

    def _is_invited(self, connection: Connection, hello: Hello) -> bool:
        return self._keys is not None and hmac.compare_digest(
            hello.token_proof, prove(self._keys.token, connection.handshake_hash)
        )

    def _check_password(self, pending: _Pending, password: str, share: bytes) -> bool:
        """The reply tells the joiner whether it guessed right, so it counts as wrong until it proves otherwise."""
        connection, now = pending.connection, self._endpoint.clock.now
        if pending.exchange is None and self._guesses.take(now):
            if len(self._wrong_guesses) >= MAX_GUESSERS:
                self._wrong_guesses.clear()
            self._wrong_guesses[connection.origin[0]] += 1
            pending.exchange = exchange = PasswordExchange(password, connection.handshake_hash, dials=False)
            if (proof := exchange.proof(share)) is None:
                raise RefusalError(EndReason.password, WRONG_PASSWORD)
            connection.send(PASSWORD_REPLY + exchange.share + proof)
        if pending.exchange is None or pending.proof is None:
            return False
        if not pending.exchange.is_proven_by(pending.proof):
            raise RefusalError(EndReason.password, WRONG_PASSWORD)
        self._guesses.take(now, -1)
        self._wrong_guesses -= Counter([connection.origin[0]])
        return True

    def _make_room(self) -> None:
        """The machine with the most joiners loses its oldest, so one that floods crowds out only itself."""
        while len(self._pending) > MAX_PENDING:
            crowd = Counter(each.connection.origin[0] for each in self._pending).most_common(1)[0][0]
            oldest = next(each for each in self._pending if each.connection.origin[0] == crowd)
            oldest.connection.close(EndReason.full, "too many are joining at once. Try again.")
            self._pending.remove(oldest)
