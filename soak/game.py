"""A game for all three modes whose every tick reports on itself."""

from dataclasses import dataclass
from hashlib import blake2b, shake_128
from typing import NamedTuple

import tickwire as tw

# Above every player's id, which is that of its own piece.
FIRST_LAMP = 100
LAMPS = 5


@dataclass(frozen=True)
class Order:
    """The `number`th command of the session numbered `sender`. All of it can be checked without a log."""

    sender: int
    number: int
    player: int
    filling: bytes
    ends: bool = False


@dataclass(frozen=True)
class Keys:
    fire: bool = False
    aim: int = 0


@dataclass(frozen=True)
class Options:
    ballast_bytes: int = 0


@dataclass
class Piece:
    x: int = 0
    lit: bool = False


class Entry(NamedTuple):
    """One tick. `link` hashes all that the players did up to it, so a planted desync changes only `gold`.

    A `term` is one host's time in office, named by the link at which it began.
    """

    tick: int
    parent: int
    link: int
    term: int
    host: int | None
    gold: int
    keys: dict[int, tuple[bool, int]]
    orders_run: dict[int, int]
    complaint: str


class Machine:
    """What lies outside the game: a planted fault, and a record of what every step on any machine gave."""

    current = None

    def __init__(self, golds):
        self.golds = golds
        self.bad_tick = None
        self.bonus = 0
        self.is_flaky = False

    def miscount(self, tick):
        if tick != self.bad_tick:
            return 0
        if self.is_flaky:
            self.bad_tick = None
        return self.bonus


def filling(sender, number, size_bytes):
    return shake_128(f"{sender} {number}".encode()).digest(size_bytes)


@tw.game(commands=(Order,), input=Keys, options=Options, replicated=(Piece,), version="1")
class Chronicle:
    def __init__(self, setup):
        self.ballast = filling(0, 0, setup.options.ballast_bytes)
        self.tick = self.link = self.term = self.gold = 0
        self.host = None
        self.orders_run = {}
        self.places = {}
        self.complaint = ""

    def step(self, tick):
        parent, self.tick = self.link, tick.number
        keys = {player: (held.fire, held.aim) for player, held in tick.inputs.items()}
        orders = [(player, order.sender, order.number) for player, order in tick.commands]
        actions = repr((parent, tick.number, tick.host, tick.joined, tick.left, tick.absent, keys, orders))
        self.link = int.from_bytes(blake2b(actions.encode(), digest_size=7).digest())
        if tick.host != self.host:
            self.host, self.term = tick.host, self.link
        self.gold += len(orders) + Machine.current.miscount(tick.number)
        Machine.current.golds.setdefault((tick.number, self.link), set()).add(self.gold)
        self.places = {player: self.places.get(player, 0) + aim for player, (_, aim) in keys.items()}
        for player, order in tick.commands:
            self.complaint = self.complaint or self._fault_in(order, player, tick)
            self.orders_run[order.sender] = order.number + 1
            if order.ends:
                tick.end(self.link)
        entry = self.tick, parent, self.link, self.term, self.host, self.gold, keys, dict(self.orders_run)
        tick.emit((*entry, self.complaint), confirmed=True)

    def _fault_in(self, order, player, tick):
        due = self.orders_run.get(order.sender, 0)
        if order.number != due:
            return f"command {order.number} of session {order.sender} ran where {due} was due"
        if player != order.player or player not in tick.players:
            return f"a command of player {order.player} ran as {player}'s, among {sorted(tick.players)}"
        if order.filling != filling(order.sender, order.number, len(order.filling)):
            return f"command {order.number} of session {order.sender} was damaged"
        return ""

    def entities(self):
        """The lamps change and change back, which a delta against the wrong frame misses."""
        lamps = {
            FIRST_LAMP + n: Piece(self.tick // (n + 1), self.tick // (n + 2) % 2 == 0) for n in range(LAMPS)
        }
        return lamps | {player: Piece(place) for player, place in self.places.items()}

    def visible(self, player):
        return [
            each for each in self.entities() if each == player or (each + player % 2 + self.tick // 9) % 4
        ]

    def avatar(self, player):
        return player

    @staticmethod
    def predict(piece, keys, dt):
        return Piece(piece.x + keys.aim)
