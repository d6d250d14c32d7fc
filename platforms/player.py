"""One player of the match between platforms. Without a port it hosts, and prints its port first."""

import json
import platform
import sys
import time
from dataclasses import dataclass

import numpy as np
import pygame

import tickwire as tw
from tickwire.pygame import Vector2

PLAYERS, TICKS, TICK_RATE, BALLS, SIZE = 3, 600, 10, 8, 200
# An emulated player on a busy machine is slow to start, and may stand still for long.
PATIENCE_SECONDS = 300
PASSWORD = "three platforms"


@dataclass(frozen=True)
class Kick:
    ball: int
    degrees: float


class Ball(pygame.sprite.Sprite):
    def __init__(self, rng, group):
        super().__init__(group)
        self.position = Vector2(rng.uniform(0, SIZE), rng.uniform(0, SIZE))
        self.velocity = Vector2(rng.gauss(0, 40), rng.gauss(0, 40))
        self.rect = pygame.Rect(0, 0, 20, 20)

    def update(self, dt):
        inwards = Vector2(SIZE / 2) - self.position
        if inwards.length() > SIZE / 2 and self.velocity.dot(inwards) < 0:
            self.velocity = self.velocity.reflect(inwards)
        self.velocity = self.velocity.lerp(inwards.normalize() * 50, 0.01) * tw.math.exp(-0.05 * dt)
        self.position += self.velocity * dt
        self.rect.center = self.position


@tw.game(commands=(Kick,))
class Billiards:
    """Any difference in a last bit stays in the state, and grows."""

    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.balls = pygame.sprite.Group()
        self.kicks = {}
        self.touches = np.zeros(BALLS, np.int64)
        for _ in range(BALLS):
            Ball(self.rng, self.balls)

    def step(self, tick):
        for player, kick in tick.commands:
            self.kicks[player] = self.kicks.get(player, 0) + 1
            self.balls.sprites()[kick.ball].velocity += Vector2(self.rng.expovariate(0.05), 0).rotate(
                kick.degrees
            )
        self.balls.update(tick.dt)
        self.touches += [len(pygame.sprite.spritecollide(ball, self.balls, False)) for ball in self.balls]
        if tick.number == TICKS:
            tick.end(sorted(self.kicks))


def main(port=None):
    if port:
        session = tw.join(Billiards, ("127.0.0.1", int(port)), password=PASSWORD)
    else:
        session = tw.host(
            Billiards,
            players=PLAYERS,
            bind="127.0.0.1",
            port=0,
            password=PASSWORD,
            tick_rate=TICK_RATE,
            timeout=PATIENCE_SECONDS,
            # Each must compute every tick itself. A repair or a return from absence would hand it the host's state.
            absent_after=None,
            check=tw.SyncCheck(repair=False),
        )
        print(session.address[1], flush=True)
    rng, events, kicked_on = tw.Random(platform.platform()), [], 0
    while session.active:
        events += session.update()
        if session.tick > kicked_on + TICK_RATE // 2:
            kicked_on = session.tick
            session.send(Kick(rng.randrange(BALLS), rng.uniform(0, 360)))
        time.sleep(0.02)
    outcome = {
        "machine": f"{platform.system()}, {platform.machine()}, Python {platform.python_version()}",
        "ended": f"{events[-1].reason}: {events[-1].message}",
        "kickers": events[-1].result,
        "ticks": session.tick,
        "desyncs": [str(event.report) for event in events if isinstance(event, tw.Desync)],
        "checksum": f"{tw.checksum(session.game):016x}",
    }
    print(json.dumps(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:])
