"""Two fighters punch, kick, jump and block. There is no save, load or checksum to write for rollback.

Times are in ticks, at 60 a second, and speeds in pixels a tick.
"""

import random
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import tickwire as tw
from tickwire.demos import fault, rounds
from tickwire.demos.rounds import WIDTH, Options, Ping, Ready, Rounds, clamp

FULL_HEALTH = 100.0
WALK, JUMP, GRAVITY, FRICTION = 4.5, 19.0, 1.0, 0.85
BODY_WIDTH, BODY_HEIGHT = 60, 130
HURT_TICKS = 16
# Longer than any rollback, so that a winner is never announced on a guess.
DOWN_TICKS = 60


@dataclass(frozen=True)
class Controls:
    left: bool = False
    right: bool = False
    jump: bool = False
    block: bool = False
    punch: bool = False
    kick: bool = False


@dataclass(frozen=True)
class Hit:
    x: float
    y: float
    blocked: bool


@dataclass(frozen=True)
class Knockout:
    pass


class Stance(Enum):
    FREE = auto()
    BLOCK = auto()
    PUNCH = auto()
    KICK = auto()
    HURT = auto()
    DOWN = auto()


class Attack(NamedTuple):
    lands: int
    ends: int
    reach: int
    height: int
    damage: int
    push: int


ATTACKS = {
    Stance.PUNCH: Attack(lands=6, ends=18, reach=105, height=135, damage=7, push=7),
    Stance.KICK: Attack(lands=13, ends=34, reach=135, height=105, damage=14, push=14),
}


@dataclass
class Fighter:
    colour: int
    x: float
    facing: int
    y: float = 0.0  # above the floor
    vx: float = 0.0
    vy: float = 0.0
    health: float = FULL_HEALTH
    stance: Stance = Stance.FREE
    stance_ticks: int = 0

    def take(self, stance: Stance) -> None:
        if stance is not self.stance:
            self.stance, self.stance_ticks = stance, 0

    def obey(self, controls: Controls) -> None:
        self.stance_ticks += 1
        busy_ticks = ATTACKS[self.stance].ends if self.stance in ATTACKS else HURT_TICKS
        if self.stance_ticks >= busy_ticks and self.stance is not Stance.DOWN:
            self.take(Stance.FREE)
        if self.stance in (Stance.FREE, Stance.BLOCK):
            wishes = (
                (controls.punch, Stance.PUNCH),
                (controls.kick, Stance.KICK),
                (controls.block, Stance.BLOCK),
            )
            self.take(next((stance for held, stance in wishes if held), Stance.FREE))
        if self.y == 0 and self.stance is Stance.FREE:
            self.vx = WALK * (controls.right - controls.left)
            self.vy = JUMP * controls.jump
        elif self.y == 0:
            self.vx *= FRICTION

    def move(self, rival: "Fighter") -> None:
        x, y = self.x + self.vx, max(self.y + self.vy, 0.0)
        self.vy = self.vy - GRAVITY if y else 0.0
        if self.stance is Stance.FREE:
            self.facing = 1 if rival.x > self.x else -1
        overlap = BODY_WIDTH - abs(rival.x - x)
        if overlap > 0 and abs(rival.y - y) < BODY_HEIGHT:
            x += overlap / 2 if x > rival.x else -overlap / 2
        self.x, self.y = clamp(x, BODY_WIDTH, WIDTH - BODY_WIDTH), y

    def landing_attack(self, rival: "Fighter") -> Attack | None:
        attack = ATTACKS.get(self.stance)
        if attack is None or self.stance_ticks != attack.lands or rival.stance is Stance.DOWN:
            return None
        in_reach = 0 < (rival.x - self.x) * self.facing <= attack.reach
        return attack if in_reach and abs(rival.y - self.y) < BODY_HEIGHT else None


@tw.game(commands=(Ready, Ping), input=Controls, options=Options, types=(rounds,))
class Duel:
    def __init__(self, setup: tw.Setup) -> None:
        self.rounds = Rounds(setup, fight_seconds=60)
        self.fighters: dict[int, Fighter] = {}

    def step(self, tick: tw.Tick[Ready | Ping, Controls]) -> None:
        if self.rounds.step(tick):
            corners = zip(self.rounds.seats.values(), (1, -1), strict=False)
            self.fighters = {
                seat.player: Fighter(seat.colour, WIDTH / 2 - facing * 180, facing)
                for seat, facing in corners
            }
        if not self.fighters:
            return
        for player, fighter in self.fighters.items():
            fighter.obey(tick.inputs.get(player, Controls()) if self.rounds.fighting else Controls())
        first, second = self.fighters.values()
        first.move(second)
        second.move(first)
        if self.rounds.fighting:
            # Both attacks are found before either lands, so that neither player wins a tie by seat.
            blows = [(a, b, a.landing_attack(b)) for a, b in ((first, second), (second, first))]
            for attacker, victim, attack in blows:
                if attack:
                    self.strike(attacker, victim, attack, tick)
            self.judge()
        if fault.is_due(tick.number):
            first.health -= random.uniform(1, 5)  # a bruise

    def strike(
        self, attacker: Fighter, victim: Fighter, attack: Attack, tick: tw.Tick[Ready | Ping, Controls]
    ) -> None:
        blocked = victim.stance is Stance.BLOCK
        victim.health = max(victim.health - (1 if blocked else attack.damage), 0.0)
        victim.vx = attacker.facing * attack.push * (0.6 if blocked else 1.0)
        tick.emit(Hit(victim.x - attacker.facing * 18, attacker.y + attack.height, blocked))
        if victim.health == 0:
            victim.take(Stance.DOWN)
            tick.emit(Knockout(), confirmed=True)  # a false spark does no harm; a false knockout would
        elif not blocked:
            victim.take(Stance.HURT)

    def judge(self) -> None:
        for player, seat in self.rounds.seats.items():
            seat.score = round(self.fighters[player].health) if player in self.fighters else 0
        if any(f.stance is Stance.DOWN and f.stance_ticks >= DOWN_TICKS for f in self.fighters.values()):
            standing = (player for player, f in self.fighters.items() if f.stance is not Stance.DOWN)
            self.rounds.finish(next(standing, None))
