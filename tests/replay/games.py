"""Games to record, and a match without a network to record them in."""

from dataclasses import dataclass

import tickwire as tw
from tickwire.model.declaration import spec_of
from tickwire.replay.recorder import Recorder
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.digests import combine
from tickwire.sim.world import World, first_checkpoint

PLAYERS = {0: "red", 1: "blue"}


@dataclass(frozen=True)
class Add:
    amount: int


@dataclass(frozen=True)
class Pedal:
    down: bool = False


@tw.game(commands=(Add,), input=Pedal, version="1")
class Tally:
    """The stored sample was recorded with this game, so it must stay as it is."""

    def __init__(self, setup):
        self.total = setup.seed % 1000
        self.ticks = 0
        self.pressed = 0

    def step(self, tick):
        self.ticks += 1
        self.pressed += sum(pedal.down for pedal in tick.inputs.values())
        for player, add in tick.commands:
            self.total = (self.total * 31 + player + 1000 // add.amount) % 1_000_003


class Table:
    """Records as a match does: checksums come late, ten at a time, and nobody confirms the last ones."""

    def __init__(self, game=Tally, *, every=1, players=PLAYERS, first=None):
        self.spec = spec_of(game)
        first = first or first_checkpoint(self.spec, seed=7, tick_rate=30, options=b"", players=players)
        self.world = World(self.spec, first)
        self.recorder = Recorder(self.spec)
        self.recorder.begin(first)
        self.checksums = {first.tick: tw.checksum(self.world.game)}
        self.data = self.recorder.take()
        self._every = every
        self._unconfirmed = []

    def play(self, ticks):
        for _ in range(ticks):
            number = self.world.tick
            sent = [(1, self.spec.commands.encode(Add(number + 1)))] if number % 3 == 0 else []
            if number % 25 == 0:
                sent.insert(0, (0, self.spec.input.encode(Pedal(number % 50 == 0))))
            self.step(TickInput(tuple(sent), tuple(self.world.players.items()) if number == 0 else ()))
        return self

    def step(self, tick_input):
        self.recorder.tick(tick_input)
        self.world.step(tick_input)
        self.checksums[self.world.tick] = checksum = tw.checksum(self.world.game)
        if self.world.tick % self._every == 0:
            self._unconfirmed.append((self.world.tick - 1, checksum))
        if len(self._unconfirmed) == 15:
            agreed, self._unconfirmed = self._unconfirmed[:10], self._unconfirmed[10:]
            self.recorder.checked(agreed, combine(agreed))
        self.data += self.recorder.take()

    def save(self, path, reason=tw.EndReason.finished):
        self.recorder.checked(self._unconfirmed, None)
        self.recorder.finish(reason)
        self.data += self.recorder.take()
        path.write_bytes(self.data)
        return path
