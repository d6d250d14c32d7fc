"""A game for all three modes whose every tick reports on itself."""

from dataclasses import dataclass, field
from hashlib import blake2b, shake_128
from typing import NamedTuple

import msgspec

import tickwire as tw

# Above every player's id, which is that of its own piece.
FIRST_LAMP = 100
LAMPS = 5
LEDGER = -1
# More gold than the commands of any run bring, so a state that holds a planted fault shows it.
MIN_BONUS = 2**20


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
    y: int = 0
    lit: bool = False


@dataclass
class Ledger:
    """Its nested fields change in place: they grow, shrink, and lose keys."""

    recent: dict[int, list[int]] = field(default_factory=dict)
    last_joined: Piece | None = None
    tiles: bytes = field(default_factory=lambda: bytearray(40))


class Entry(NamedTuple):
    """One tick. `link` hashes all that the players did up to it, so a planted desync changes only `gold`.

    A `term` is one host's time in office, named by the link at which it began. A server's is its seed.
    """

    tick: int
    parent: int
    link: int
    term: int
    host: int | None
    gold: int
    keys: dict[int, tuple[bool, int]]
    absent: tuple[int, ...]
    orders_run: dict[int, int]
    complaint: str
    is_last: bool


read_entry = msgspec.msgpack.Decoder(Entry).decode


class Machine:
    """What lies outside the game: a planted fault, and a record of what every step on any machine gave."""

    current = None

    def __init__(self, golds):
        self.golds = golds
        self.bad_tick = None
        self.bonus = 0
        self.is_flaky = False
        # Whether it has ever run a game with a planted fault in it, its own or one that it was sent.
        self.is_tainted = False

    def plant(self, tick, rng, *, is_flaky):
        """A flaky machine errs once. Any other errs whenever it runs that tick, and so reproduces itself."""
        self.bad_tick, self.bonus, self.is_flaky = tick, rng.randint(MIN_BONUS, 2**30), is_flaky

    def miscount(self, tick):
        if tick != self.bad_tick:
            return 0
        if self.is_flaky:
            self.bad_tick = None
        return self.bonus

    def record(self, tick, link, gold):
        self.golds.setdefault((tick, link), set()).add(gold)
        self.is_tainted |= gold >= MIN_BONUS


def filling(sender, number, size_bytes):
    return shake_128(f"{sender} {number}".encode()).digest(size_bytes)


@tw.game(commands=(Order,), input=Keys, options=Options, replicated=(Piece, Ledger), version="1")
class Chronicle:
    def __init__(self, setup):
        self.ballast = filling(0, 0, setup.options.ballast_bytes)
        self.link = self.term = setup.seed
        self.tick = self.gold = 0
        self.host = None
        self.orders_run = {}
        self.places = {}
        self.names = {}
        # Only a server has clients to show it to, and a match would pay for capturing it.
        self.ledger = None if setup.players else Ledger()
        self.complaint = ""

    def step(self, tick):
        parent, self.tick = self.link, tick.number
        keys = {player: (held.fire, held.aim) for player, held in tick.inputs.items()}
        orders = [(player, order.sender, order.number) for player, order in tick.commands]
        joined = [(player, tick.players[player].name) for player in tick.joined]
        actions = parent, tick.number, tick.host, joined, tick.left, tick.absent, keys, orders
        self.link = int.from_bytes(blake2b(msgspec.msgpack.encode(actions), digest_size=7).digest())
        if tick.host != self.host:
            self.host, self.term = tick.host, self.link
        self.gold += len(orders) + Machine.current.miscount(tick.number)
        Machine.current.record(tick.number, self.link, self.gold)
        self.places = {player: self.places.get(player, 0) + aim for player, (_, aim) in keys.items()}
        for player, name in joined:
            self.complaint = self.complaint or self._fault_in_seat(player, name)
            self.names[player] = name
        if any(keys[player] != (False, 0) for player in tick.absent):
            self.complaint = self.complaint or f"absence: {tick.absent} are absent, and hold {keys}"
        for player, order in tick.commands:
            self.complaint = self.complaint or self._fault_in(order, player, tick)
            self.orders_run[order.sender] = order.number + 1
            if order.ends:
                tick.end(self.link)
        if self.ledger:
            self._write_ledger(tick)
        entry = self.tick, parent, self.link, self.term, self.host, self.gold, keys, tick.absent
        # As bytes, since capturing and copying so many values took a tenth of a run.
        is_last = any(order.ends for _, order in tick.commands)
        tick.emit(msgspec.msgpack.encode((*entry, self.orders_run, self.complaint, is_last)), confirmed=True)

    def _fault_in_seat(self, player, name):
        """Each seat's secret has a name of its own, so names show who is given which id."""
        if any((each == player) != (known == name) for each, known in self.names.items()):
            return f"seat: {name} came as player {player}, after {self.names}"
        return ""

    def _fault_in(self, order, player, tick):
        due = self.orders_run.get(order.sender, 0)
        if order.number != due:
            return f"commands: command {order.number} of session {order.sender} ran where {due} was due"
        if player != order.player or player not in tick.players:
            return f"commands: one of player {order.player} ran as {player}'s, among {sorted(tick.players)}"
        if order.filling != filling(order.sender, order.number, len(order.filling)):
            return f"commands: command {order.number} of session {order.sender} was damaged"
        return ""

    def _write_ledger(self, tick):
        ledger = self.ledger
        for player, order in tick.commands:
            recent = ledger.recent.setdefault(player, [])
            recent.append(order.number)
            del recent[: -1 - order.number % 6]
            ledger.tiles[order.number % len(ledger.tiles)] ^= 1
        for player in tick.joined:
            ledger.last_joined = Piece(player, tick.number)
        for player in tick.left:
            ledger.recent.pop(player, None)
            ledger.last_joined = None

    def entities(self):
        """The lamps change and change back, which a delta against the wrong frame misses."""
        lamps = {
            FIRST_LAMP + n: Piece(self.tick // (n + 1) % 60, 5 * n, self.tick // (n + 2) % 2 == 0)
            for n in range(LAMPS)
        }
        return lamps | {player: Piece(place) for player, place in self.places.items()} | {LEDGER: self.ledger}

    def visible(self, player):
        """Odd players see a rectangle that moves. The others and the spectators get ids that come and go."""
        if player is not None and player % 2:
            return tw.Area(self.tick // 5 % 20 - 10, -1, 40, 20, also=(player, LEDGER))
        ids = LEDGER, *range(FIRST_LAMP, FIRST_LAMP + LAMPS), *self.places
        return [each for each in ids if each == player or (each + (player or 0) // 2 + self.tick // 9) % 4]

    def avatar(self, player):
        return player

    @staticmethod
    def predict(piece, keys, dt):
        return Piece(piece.x + keys.aim)
