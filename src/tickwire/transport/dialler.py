"""The dialling side of the handshake.

The dialler does all the resending. It sends encrypted packets right behind the FINISH, so its first message arrives
after two and a half round trips. Given several addresses, it starts on the next every 0.2 s, and the first WELCOME
with the expected key wins.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tickwire.base.errors import EndReason
from tickwire.transport.connection import Connection
from tickwire.transport.cookie import COOKIE_BYTES
from tickwire.transport.datagrams import (
    WIRE_VERSION,
    Address,
    DropError,
    Handshake,
    Kind,
    Outbox,
    is_relayed,
    prologue,
    stamp,
)
from tickwire.transport.keys import Entropy, KeyPair, fingerprint, key_hint
from tickwire.transport.noise import Initiator
from tickwire.transport.timing import Clock

# Seconds, after which a dial closes with `unreachable`.
HANDSHAKE_TIMEOUT = 5.0
# Each address gets this head start on the next.
STAGGER_SECONDS = 0.2
# Even the last of this many has two seconds.
MAX_ADDRESSES = 16
FIRST_RESEND_SECONDS = 0.25
RESEND_SECONDS = 0.1
# After one address has refused, the others get this long to do better.
REFUSAL_GRACE_SECONDS = 1.0
# Each costs a key exchange, and a true listener sends only one that differs.
MAX_BAD_WELCOMES = 16


@dataclass
class _Attempt:
    address: Address
    noise: Initiator
    send_at: float
    cookie: bytes = bytes(COOKIE_BYTES)
    sends: int = 0
    bad_welcomes: int = 0


class Dialler:
    """One dial: an attempt for each address, of which the first to be welcomed wins."""

    def __init__(
        self,
        clock: Clock,
        connection: Connection,
        entropy: Entropy,
        new_id: Callable[[], int],
        addresses: Sequence[Address],
        key: KeyPair,
        expect: bytes | None,
    ) -> None:
        self._clock = clock
        self._expect = expect
        self._addresses = list(dict.fromkeys(addresses))[:MAX_ADDRESSES]
        self.connection = connection
        self.attempts: dict[int, _Attempt] = {}
        for index, address in enumerate(self._addresses):
            own_id = new_id()
            noise = Initiator(prologue(own_id), key, KeyPair.generate(entropy))
            self.attempts[own_id] = _Attempt(address, noise, clock.awake + index * STAGGER_SECONDS)
        self.ids = list(self.attempts)
        self._deadline = clock.awake + HANDSHAKE_TIMEOUT
        self._refusal: tuple[EndReason, str] | None = None
        if addresses:
            connection.aim(addresses[0])
        else:
            self.connection.close(EndReason.unreachable, "There is no address to try. Check the host's name.")

    @property
    def done(self) -> bool:
        return self.connection.established or self.connection.closure is not None

    def transmit(self, outbox: Outbox) -> None:
        awake = self._clock.awake
        if not self.done and awake >= self._deadline:
            self.connection.close(*self._refusal or (EndReason.unreachable, self._advice()))
        if self.done:
            return
        for own_id, attempt in self.attempts.items():
            if awake >= attempt.send_at:
                body = attempt.cookie + key_hint(self._expect or b"", own_id) + attempt.noise.first_message
                hello = Handshake(Kind.HELLO, 0, own_id, body, stamp(self._clock.now))
                outbox.append((hello.encode(), attempt.address))
                attempt.send_at = awake + (RESEND_SECONDS if attempt.sends else FIRST_RESEND_SECONDS)
                attempt.sends += 1

    def read(self, packet: Handshake) -> None:
        """Replies are matched by id, not by source: a host with several addresses may answer from another."""
        attempt = self.attempts[packet.to_id]
        if packet.kind == Kind.VERSION:
            self._refuse(
                packet.to_id,
                EndReason.version,
                f"The host speaks version {packet.version} of tickwire's protocol, and this program speaks "
                f"version {WIRE_VERSION}. Install the same release of tickwire on both.",
            )
        elif packet.kind == Kind.WELCOME:
            self._finish(attempt, packet)
        elif packet.body == attempt.cookie:
            raise DropError("replay")
        else:
            attempt.cookie, attempt.sends, attempt.send_at = packet.body, 0, self._clock.awake

    def _finish(self, attempt: _Attempt, welcome: Handshake) -> None:
        if attempt.bad_welcomes >= MAX_BAD_WELCOMES:
            raise DropError("busy")
        attempt.bad_welcomes += 1
        payload, third_message, secrets = attempt.noise.finish(welcome.body)
        if self._expect is not None and fingerprint(secrets.remote_key) != self._expect:
            message = (
                "Another host answers at that address than the one that was expected. Ask for a new invite."
            )
            self._refuse(welcome.to_id, EndReason.unreachable, message)
            return
        clock, remote_id, welcomed_at = self._clock, int.from_bytes(payload), self._clock.now

        def finish() -> bytes:
            echo_ms = stamp(welcome.stamp_ms / 1000 + clock.now - welcomed_at)
            return Handshake(Kind.FINISH, remote_id, welcome.to_id, third_message, 0, echo_ms).encode()

        self.connection.establish(secrets, remote_id, attempt.address, welcome.round_trip(clock.now), finish)

    def _refuse(self, own_id: int, reason: EndReason, message: str) -> None:
        del self.attempts[own_id]
        self._refusal = (reason, message)
        last_start = max(
            (a.send_at for a in self.attempts.values() if not a.sends), default=self._clock.awake
        )
        self._deadline = min(self._deadline, last_start + REFUSAL_GRACE_SECONDS)
        if not self.attempts:
            self.connection.close(reason, message)

    def _advice(self) -> str:
        if is_relayed(self._addresses[0]):
            return (
                f"No answer from the host through the relay in {HANDSHAKE_TIMEOUT:g} s. Its connection or yours "
                "may be losing packets, or the match may have just ended. Try again."
            )
        tried = " or ".join(f"{host} port {port}" for host, port in self._addresses[:4])
        return (
            f"No answer from {tried} in {HANDSHAKE_TIMEOUT:g} s. Check that the host is running, that the "
            "address and port are right, and that its firewall and router let that UDP port in. "
            "A host with several addresses may need `bind` set to the one that players use."
        )
