"""One session, and what it has sent and seen."""

import math
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from soak.game import Entry, Keys, Order, filling


@dataclass
class Person:
    """What outlasts a session: a name, and the key file or the seat's secret that goes with it."""

    name: str
    identity: Path | None
    seat: str | None = None
    is_kicked: bool = False


class Peer:
    """`role` is host, server, player, returner or spectator: what it came as. A crashed one is never updated."""

    def __init__(self, number, role, person, session, machine, line):
        self.number = number
        self.role = role
        self.person = person
        self.session = session
        self.machine = machine
        self.line = line
        self.is_host = role in ("host", "server")
        self.started = self.crashed = self.closed = self.replaced = self.is_slow = self.is_paused = False
        # Its id when it started, and the host named by its last HostChanged.
        self.started_as = self.follows = None
        self.ended = None
        self.frozen_until = 0.0
        self.orders_sent = 0
        self.keys = Keys()
        # Its last confirmed tick, when the last few came, and the gold that it had at each link.
        self.entry = None
        self.entry_times = deque([-math.inf], maxlen=30)
        self.golds = {}
        self.may_skip_ticks = True
        self.desyncs = []
        self.route = None
        self.resumed = None
        # A host knows no seat that was given after its save, or on the other side of a split.
        self.is_known_to_host = True

    def __str__(self):
        return f"#{self.number} ({self.role}{'' if self.player is None else f' {self.player}'})"

    @property
    def player(self):
        return None if self.role == "server" else self.session.player

    @property
    def is_alive(self):
        return not (self.crashed or self.closed or self.ended)

    @property
    def is_playing(self):
        return self.is_alive and self.started and self.player is not None

    def send(self, size_bytes=0, *, ends=False):
        number = self.orders_sent
        order = Order(self.number, number, self.player, filling(self.number, number, size_bytes), ends)
        self.orders_sent += self.session.send(order)

    def press(self, keys):
        self.keys = keys
        self.session.set_input(keys)


@dataclass(frozen=True)
class Saved:
    """A save, and what its resumption must show: the tick, the entry before it if known, and commands by session."""

    data: bytes | Path
    person: Person
    tick: int
    entry: Entry | None
    orders: dict[int, int]

    @classmethod
    def by(cls, peer):
        session, entry = peer.session, peer.entry
        tick = session.tick if peer.role == "server" else session.confirmed_tick
        # A repair or a reload replaces the game with no event for the ticks that it passes over.
        is_known = entry and entry.tick + 1 == tick and not peer.may_skip_ticks
        return cls(
            session.save(),
            peer.person,
            tick,
            entry if is_known else None,
            {peer.number: peer.orders_sent},
        )
