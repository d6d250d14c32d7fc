"""Two versions of a game, with every kind of edit between them. The newer one opens the older one's files."""

import enum
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import tickwire as tw


class OldSky(enum.Enum):
    FAIR = 1
    FOG = 2


class OldMood(enum.Flag):
    TIRED = 1
    HUNGRY = 2


class OldSpot(NamedTuple):
    row: int
    column: int


@dataclass(eq=False)
class OldScout:
    stamina: int = 10
    mana: int = 0

    def rest(self):
        pass


@dataclass(frozen=True)
class OldHire:
    strength: int = 3
    sky: OldSky = OldSky.FOG
    mood: OldMood = OldMood.HUNGRY
    route: tuple[OldSpot, ...] = (OldSpot(3, 4),)
    shares: dict[str, int] = field(default_factory=lambda: {"gold": 1})


@dataclass(frozen=True)
class OldKeys:
    walk: int = 0


@tw.game(commands=(OldHire,), input=OldKeys)
class OldCamp:
    def __init__(self, setup):
        self.scouts = [OldScout()]
        self.alarm = partial(self.scouts[0].rest)
        self.last = OldSky.FAIR, OldMood.TIRED, OldSpot(1, 2), self.alarm

    def step(self, tick):
        for _, hire in tick.commands:
            self.scouts.append(OldScout(hire.strength))
            self.last = hire.sky, hire.mood, hire.route, self.alarm


class Sky(enum.Enum):
    MIST = 1
    FAIR = 2


class Mood(enum.Flag):
    HUNGRY = 1
    TIRED = 2


class Spot(NamedTuple):
    column: int
    row: int
    floor: int = 0


@dataclass(eq=False, slots=True)
class Scout:
    energy: int = 10
    mana: int = 0
    bag: list = field(default_factory=list)

    def sleep(self):
        pass


@dataclass(frozen=True)
class Hire:
    route: tuple[Spot, ...] = ()
    strength: int = 3
    sky: Sky = Sky.MIST
    mood: Mood = Mood.HUNGRY
    shares: dict[str, float] | None = None
    is_urgent: bool = False


@dataclass(frozen=True)
class Keys:
    run: bool = False
    walk: float = 0.0


RENAMED = {f"Old{name}": name for name in ("Camp", "Sky", "Mood", "Spot", "Scout", "Hire", "Keys")} | {
    "OldSky.FOG": "MIST",
    "OldScout.stamina": "energy",
    "OldScout.rest": "sleep",
}


@tw.game(commands=(Hire,), input=Keys, renamed=RENAMED)
class Camp:
    def __init__(self, setup):
        self.scouts = [Scout()]
        self.alarm = partial(self.scouts[0].sleep)
        self.last = Sky.FAIR, Mood.TIRED, Spot(2, 1), self.alarm
        self.fuse = 9

    def step(self, tick):
        for _, hire in tick.commands:
            self.scouts.append(Scout(hire.strength))
            self.last = hire.sky, hire.mood, hire.route, self.alarm


def upgrade(game, version):
    pass


@tw.game(
    commands=(Hire,), input=Keys, renamed=RENAMED | {"OldCamp": "LaterCamp"}, version="2", upgrade=upgrade
)
class LaterCamp(Camp):
    pass
