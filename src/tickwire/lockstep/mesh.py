"""Links between peers, which exist only while they look for a new host."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tickwire.errors import EndReason, ProtocolError
from tickwire.lobby import Knock
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_PLAYERS, MAX_SPECTATORS
from tickwire.lockstep.log import Log
from tickwire.lockstep.seating import Arrival
from tickwire.transport import Connection

# The status is asked for once the handshake is through, which may be long after the dialling.
Dial = Callable[[tuple[str, int], Callable[[], m.Status]], Knock]

# A peer that refused or hung up is not tried again sooner.
REDIAL_SECONDS = 0.5
MAX_CALLERS = MAX_PLAYERS + MAX_SPECTATORS


@dataclass(eq=False)
class Contact:
    """One link: dialled, with a `knock`, or accepted, with an `arrival`.

    Every searching peer dials every player, and a vote goes out on the link that would lead to the new host.
    """

    link: Connection
    player: int | None
    knock: Knock | None = None
    arrival: Arrival | None = None
    status: m.Status | None = None
    told: m.Status | None = None
    tail: m.Tail | None = None
    served: m.WantTail | None = None
    # Set when the other side has become a host and taken this peer in: its welcome and what followed.
    welcome: m.Welcome | None = None
    unread: list[bytes] = field(default_factory=list)
    dialled_at: float = 0.0

    def read(self, log: Log | None, now: float) -> None:
        """Reads up to a welcome. `log` is what this peer can offer to a new host."""
        if self.knock and self.knock.poll(now):
            self.knock = None
        if self.knock is None and self.welcome is None:
            try:
                self._read(self.link.receive(), log)
            except ProtocolError as error:
                self.link.close(EndReason.protocol, str(error))

    def _read(self, messages: list[bytes], log: Log | None) -> None:
        for index, data in enumerate(messages):
            match message := m.read_from_router(data):
                case m.Status():
                    self.status = message
                case m.Tail():
                    self.tail = message
                case m.WantTail(epoch, end) if log and self.player is not None and message != self.served:
                    self.served = message
                    ticks = log.since(end) if log.continues(epoch, end) else []
                    self.link.send_bulk(m.encode(m.Tail(end, ticks)))
                case m.Welcome() if self.arrival is None:
                    self.welcome = message
                    self.unread += messages[index + 1 :]
                    return
                case m.Parcel() if self.arrival is None and len(self.unread) < MAX_CALLERS:
                    # The bulk lane can overtake the welcome.
                    self.unread.append(data)


class Mesh:
    def __init__(self, dial: Dial) -> None:
        self.dialled: dict[int, Contact] = {}
        self.accepted: list[Contact] = []
        self._dial = dial
        self._status: m.Status

    def __iter__(self) -> Iterator[Contact]:
        return (c for c in [*self.dialled.values(), *self.accepted] if c.link.closure is None)

    def accept(self, link: Connection, arrival: Arrival, player: int | None, timeout: float) -> None:
        link.timeout = timeout
        for older in self.accepted:
            if older.arrival and older.arrival.key == arrival.key:
                older.link.close(EndReason.closed)
        if player is None and len(self.accepted) >= MAX_CALLERS:
            link.close(EndReason.full, "too many peers are looking for a new host")
        self.accepted.append(Contact(link, player, arrival=arrival, status=arrival.request.orphan))

    def dial(
        self, addresses: dict[int, tuple[str, int]], status: m.Status, timeout: float, now: float
    ) -> None:
        self._status = status
        for player, address in addresses.items():
            old = self.dialled.get(player)
            if old is None or (old.link.closure and now - old.dialled_at >= REDIAL_SECONDS):
                knock = self._dial(address, lambda: self._status)
                knock.connection.timeout = timeout
                self.dialled[player] = Contact(knock.connection, player, knock=knock, dialled_at=now)

    def read(self, log: Log, now: float) -> None:
        self.accepted = [contact for contact in self.accepted if contact.link.closure is None]
        for contact in [*self.dialled.values(), *self.accepted]:
            contact.read(log, now)

    def tell(self, status: m.Status) -> None:
        self._status = status
        for contact in self:
            if contact.knock is None and contact.told != status:
                contact.told = status
                contact.link.send(m.encode(status))

    def hang_up(self, keep: Contact | None = None) -> None:
        """Closes the links that this peer dialled. The others are their callers' to close."""
        for contact in self.dialled.values():
            if contact is not keep:
                contact.link.close(EndReason.closed)
        self.dialled.clear()
