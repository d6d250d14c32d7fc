"""Small games, and a stage that runs a server and its clients on the virtual network."""

import dataclasses
import enum
import math
import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import tickwire as tw

SPEED = 100.0


class Team(enum.Enum):
    red = "red"
    blue = "blue"
    green = "green"


class Gear(enum.Flag):
    hat = 1
    boots = 2


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class Everything:
    flag: bool = False
    count: int = 0
    exact: float = 0.0
    rounded: float = tw.field(default=0.0, precision=0.25)
    text: str = ""
    data: bytes = b""
    team: Team = Team.red
    gear: Gear = Gear.hat
    point: Point = Point(0.0, 0.0)  # noqa: RUF009
    target: int | None = None
    label: tuple[str, float | None] | None = None
    path: tuple[tuple[float, Team, str | None], ...] = ()


@dataclass
class Ball:
    x: float = tw.field(default=0.0, precision=0.01, jump=50.0)
    y: float = tw.field(default=0.0, precision=0.01, jump=50.0)
    heading: float = tw.field(default=0.0, blend="angle")
    fuel: float = tw.field(default=0.0, blend="none")
    hp: int = 100


@dataclass(frozen=True)
class Controls:
    left: bool = False
    right: bool = False
    fire: bool = False
    aim: float = 0.0
    note: bytes = b""


@dataclass(frozen=True)
class Say:
    number: int
    data: bytes = b""


@dataclass(frozen=True)
class Shoot:
    x: float


@tw.game(commands=(Say, Shoot), input=Controls, replicated=(Everything, Ball))
class Puppet:
    """Does what its `script` says on each tick, and keeps the ticks for the test to read."""

    def __init__(self, setup):
        self.setup = setup
        self.world = {}
        self.ticks = []
        self.script = lambda tick: None

    def step(self, tick):
        self.ticks.append(tick)
        self.script(tick)

    def entities(self):
        return self.world


class Fog(Puppet):
    def __init__(self, setup):
        super().__init__(setup)
        self.sees = lambda player, entity: True

    def visible(self, player):
        return [entity for entity in self.world if self.sees(player, entity)]


class Runners(Puppet):
    """Each player steers the ball with its id."""

    def step(self, tick):
        for player, controls in tick.inputs.items():
            self.world[player] = self.predict(self.world.get(player, Ball()), controls, tick.dt)
        super().step(tick)

    def avatar(self, player):
        return player

    @staticmethod
    def predict(ball, controls, dt):
        ball.x += (controls.right - controls.left) * SPEED * dt
        return ball


def bits(value):
    """Equal only for the same types and bits, so NaN equals itself and -0.0 is not 0.0."""
    if isinstance(value, dict):
        return {key: bits(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return type(value), [bits(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, tuple | list):
        return type(value), [bits(item) for item in value]
    return struct.pack("d", value) if isinstance(value, float) else (type(value), value)


class Stage:
    def __init__(self, game_class=Puppet, clients=1, serve=None, **conditions):
        self.game_class = game_class
        self.network = tw.testing.Network(**conditions)
        self.server = tw.serve(game_class, network=self.network, **serve or {})
        self.events = defaultdict(list, {self.server: self.server.update()})
        self.game = self.server.game
        self.frozen = set()
        self.clients = []
        for _ in range(clients):
            self.join()

    @property
    def client(self):
        return self.clients[0]

    def connect(self, **arguments):
        self.clients.append(
            tw.connect(self.game_class, self.server.address, network=self.network, **arguments)
        )
        return self.clients[-1]

    def sizes_to(self, end):
        """A list that gets the size of each datagram that `end` receives from now on."""
        sizes, is_server = [], end is self.server
        self.network.tap(
            lambda data, _, to: sizes.append(len(data)) if (to == self.server.address) == is_server else None
        )
        return sizes

    def join(self, **arguments):
        client = self.connect(**arguments)
        self.until(lambda: client.latest)
        return client

    def frame(self, seconds=1 / 60):
        self.network.advance(seconds)
        for end in (self.server, *self.clients):
            if end not in self.frozen:
                self.events[end] += end.update()

    def frames(self, seconds):
        for _ in range(math.ceil(seconds * 60)):
            self.frame()
            yield

    def run(self, seconds):
        for _ in self.frames(seconds):
            pass

    def until(self, condition, seconds=10):
        assert any(condition() for _ in self.frames(seconds))

    def told(self, end, kind):
        return [event for event in self.events[end] if isinstance(event, kind)]
