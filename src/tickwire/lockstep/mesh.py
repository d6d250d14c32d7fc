"""Links between peers, which exist only while they look for a new host."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lobby import JoinAttempt
from tickwire.lobby.seats import TAKEN_OVER_MESSAGE
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_PLAYERS, MAX_SPECTATORS
from tickwire.lockstep.membership import Joiner
from tickwire.transport import Address, Connection

# Makes the answer to a request for the last ticks.
Serve = Callable[[m.TailRequest], m.Tail]

# The status is asked for once the handshake is through, which may be long after the dialling.
Dial = Callable[[Address, bytes, Callable[[], m.ElectionStatus]], JoinAttempt]

# A peer that refused or closed is not tried again sooner.
REDIAL_SECONDS = 0.5
# Past this many links only a player is taken. Past as many big commands ahead of a welcome, the rest are dropped.
MAX_ACCEPTED_LINKS = MAX_PLAYERS + MAX_SPECTATORS


@dataclass(eq=False)
class MeshLink:
    """One link: dialled, with an `attempt`, or accepted, with a `joiner`.

    Every searching peer dials every player, and a vote goes out on the link that would lead to the new host.
    """

    link: Connection
    player: int | None
    attempt: JoinAttempt | None = None
    joiner: Joiner | None = None
    status: m.ElectionStatus | None = None
    told: m.ElectionStatus | None = None
    tail: m.Tail | None = None
    served: m.TailRequest | None = None
    # Set when the other side has become a host and taken this peer in: its welcome and what followed.
    welcome: m.Welcome | None = None
    unread: list[bytes] = field(default_factory=list)
    dialled_at: float = 0.0
    vacated: m.Vacated | None = None

    def read(self, serve: Serve | None) -> None:
        """Reads up to a welcome."""
        if self.attempt and self.attempt.poll():
            self.attempt = None
        if self.attempt is None and self.welcome is None:
            try:
                self._read(self.link.receive(), serve)
            except ProtocolError as error:
                self.link.close(EndReason.protocol, str(error))

    def _read(self, messages: list[bytes], serve: Serve | None) -> None:
        for index, data in enumerate(messages):
            match message := m.read_from_router(data):
                case m.ElectionStatus():
                    self.status = message
                case m.Tail():
                    self.tail = message
                case m.TailRequest() if serve and self.player is not None and message != self.served:
                    self.served = message
                    self.link.send_bulk(m.encode(serve(message)))
                case m.Welcome() if self.joiner is None:
                    self.welcome = message
                    self.unread += messages[index + 1 :]
                    return
                case m.Vacated() if self.player is None and self.joiner is None:
                    self.vacated = message
                case m.BulkCommand() if self.joiner is None and len(self.unread) < MAX_ACCEPTED_LINKS:
                    # The bulk lane can overtake the welcome.
                    self.unread.append(data)


class Mesh:
    def __init__(self, dial: Dial) -> None:
        self.dialled: dict[int, MeshLink] = {}
        self.accepted: list[MeshLink] = []
        # The dialled players who have said that a later session has this peer's seat.
        self.taken_over_at: set[int] = set()
        self._dial = dial
        self._status: m.ElectionStatus

    def __iter__(self) -> Iterator[MeshLink]:
        return (c for c in [*self.dialled.values(), *self.accepted] if c.link.closure is None)

    def accept(self, link: Connection, joiner: Joiner, player: int | None, timeout: float) -> None:
        link.timeout = timeout
        for older in self.accepted:
            if older.joiner and older.joiner.key == joiner.key:
                older.link.close(EndReason.closed)
        if player is None and len(self.accepted) >= MAX_ACCEPTED_LINKS:
            link.close(EndReason.full, "too many peers are looking for a new host")
        self.accepted.append(MeshLink(link, player, joiner=joiner, status=joiner.request.migrating))

    def dial(
        self, players: dict[int, tuple[Address, bytes]], status: m.ElectionStatus, timeout: float, now: float
    ) -> None:
        """Each player must prove the key that is given with its address."""
        self._status = status
        for player, (address, key) in players.items():
            old = self.dialled.get(player)
            if old and old.link.closure and old.link.closure.message == TAKEN_OVER_MESSAGE:
                self.taken_over_at.add(player)
            if old is None or (
                old.link.closure and not old.welcome and now - old.dialled_at >= REDIAL_SECONDS
            ):
                attempt = self._dial(address, key, lambda: self._status)
                attempt.connection.timeout = timeout
                self.dialled[player] = MeshLink(attempt.connection, player, attempt=attempt, dialled_at=now)

    def read(self, serve: Serve | None) -> None:
        self.accepted = [other for other in self.accepted if other.link.closure is None]
        for other in [*self.dialled.values(), *self.accepted]:
            other.read(serve)

    def tell(self, status: m.ElectionStatus) -> None:
        self._status = status
        for other in self:
            if other.attempt is None and other.told != status:
                other.told = status
                other.link.send(m.encode(status))

    def close_dialled(self, keep: MeshLink | None = None) -> None:
        """Closes the links that this peer dialled. The others are their diallers' to close."""
        self.taken_over_at.clear()
        for player in list(self.dialled):
            self.hang_up(player, keep)

    def hang_up(self, player: int, keep: MeshLink | None = None) -> None:
        """With `timeout`, so that a host which has just taken this peer in does not think that it has left."""
        if (other := self.dialled.pop(player, None)) and other is not keep:
            other.link.close(EndReason.timeout)

    def new_host(
        self, may_follow: Callable[[int | None, m.Welcome], bool], passed_over: Container[int] = ()
    ) -> MeshLink | None:
        """A link on which a host has taken this peer in, and has proved that it is one."""
        for other in (each for player, each in self.dialled.items() if player not in passed_over):
            if other.welcome and may_follow(other.player, other.welcome):
                return other
            if other.welcome:
                other.welcome = None
                other.link.close(EndReason.protocol, "the new host did not prove its succession")
        return None
