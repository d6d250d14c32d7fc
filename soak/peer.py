"""One session, and what it has sent and seen."""

import math

from soak.game import Keys, Order, filling


class Peer:
    """`role` is host, server, player, returner or spectator: what it came as. A crashed one is never updated."""

    def __init__(self, number, role, session, machine):
        self.number = number
        self.role = role
        self.session = session
        self.machine = machine
        self.is_host = role in ("host", "server")
        self.started = self.crashed = self.closed = self.replaced = self.is_slow = False
        # Its id when it started, and the host named by its last HostChanged.
        self.started_as = self.follows = None
        self.ended = None
        self.frozen_until = 0.0
        self.orders_sent = 0
        self.keys = Keys()
        # Its last confirmed tick, when that came, and the gold that it had at each link.
        self.entry = None
        self.entry_at = -math.inf
        self.golds = {}
        self.may_skip_ticks = True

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
