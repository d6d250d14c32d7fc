"""Whole matches on the virtual network, with `update()` at 60 Hz and a round trip of 100 ± 20 ms.

Each machine's updates have their own random phase and wander by up to a millisecond, as real loops do.
Stall is the time by which gaps between tick advances exceed 50 ms, as a share of the time measured.
"""

import heapq
import random
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import tickwire as tw

FRAME_SECONDS = 1 / 60
STALL_GAP_SECONDS = 0.05


@dataclass(frozen=True)
class Order:
    """25 bytes when encoded."""

    serial: int
    padding: bytes = bytes(18)


@dataclass(frozen=True)
class Stick:
    direction: int = 0


@dataclass(frozen=True)
class Army:
    units: int = 0
    moving: int = 20
    ballast_bytes: int = 0


class Unit:
    def __init__(self, number, rng):
        self.id, self.owner, self.kind, self.hp, self.alive = number, number % 8, "tank", 100, True
        self.x, self.y, self.dx, self.dy = (rng.random() * 1000 for _ in range(4))
        self.cooldown = 0


class Fault:
    """Set while the faulty machine is being updated."""

    from_tick = None


@tw.game(commands=(Order,), input=Stick, options=Army)
class Battle:
    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.units = {number: Unit(number, self.rng) for number in range(setup.options.units)}
        self.ballast = random.Random(0).randbytes(setup.options.ballast_bytes)
        self.moving = min(setup.options.moving, setup.options.units)
        self.serials = {}
        self.steering = 0

    def step(self, tick):
        for player, order in tick.commands:
            self.serials[player] = order.serial
        self.steering += sum(stick.direction for stick in tick.inputs.values())
        for number in range(self.moving):
            unit = self.units[number]
            unit.x += unit.dx * tick.dt
        if tick.number == Fault.from_tick:
            self.units[7].hp -= 1


class TimedNetwork(tw.testing.Network):
    """Work is timed in CPU seconds, so that the sync check adapts as in play, however busy the machine is."""

    stopwatch = staticmethod(time.process_time)


class Rig:
    def __init__(self, game=Battle, *, seed=0, latency=0.05, jitter=0.01, network=TimedNetwork, **conditions):
        self.net = network(seed=seed, latency=latency, jitter=jitter, **conditions)
        self.rng = random.Random(seed)
        self.game = game
        self.sessions = []
        self.stopped = set()
        self.events = defaultdict(list)
        self.update = lambda session: session.update()
        self.on_gap = lambda session, began_at: None
        self._queue = []
        self._order = count()
        self._advanced = {}
        self.start_measuring()

    def host(self, **arguments):
        return self.add(tw.host(self.game, seed=1, network=self.net, **arguments))

    def join(self, **arguments):
        return self.add(tw.join(self.game, self.sessions[0].address, network=self.net, **arguments))

    def add(self, session):
        self.sessions.append(session)
        self._schedule(session, self.net.now + self.rng.random() * FRAME_SECONDS)
        return session

    def shown(self, session):
        """How far the picture of `session` has got, in ticks."""
        return session.tick

    def start(self, players, *, warm_up_seconds=10, **arguments):
        sessions = [self.host(players=players, **arguments), *(self.join() for _ in range(players - 1))]
        self.until(lambda: all(map(self.shown, sessions)))
        self.run(warm_up_seconds)
        self.start_measuring()
        return sessions

    def start_measuring(self):
        self.since = self.net.now
        self._stalled_seconds = defaultdict(float)

    def stall_percent(self, sessions):
        """The mean over `sessions`."""
        return (
            100
            * sum(map(self._stalled_seconds.__getitem__, sessions))
            / len(sessions)
            / (self.net.now - self.since)
        )

    def first(self, session, kind):
        """When the session first had such an event, or None."""
        return next((at for at, event in self.events[session] if isinstance(event, kind)), None)

    def run(self, seconds):
        end = self.net.now + seconds
        self.until(lambda: self.net.now >= end, within=seconds + 1)

    def until(self, condition, within=60):
        deadline = self.net.now + within
        while not condition():
            if self.net.now > deadline:
                raise TimeoutError("the match did not get there")
            self._update_next()

    def _update_next(self):
        at, _, frame_at, session = heapq.heappop(self._queue)
        self._schedule(session, frame_at + FRAME_SECONDS)
        self.net.advance(max(0.0, at - self.net.now))
        if session in self.stopped:
            return
        now = self.net.now
        self.events[session] += [(now, event) for event in self.update(session)]
        tick, advanced_at = self._advanced.get(session, (0, None))
        if (shown := self.shown(session)) > tick:
            if advanced_at is not None:
                self._stalled_seconds[session] += max(0.0, now - advanced_at - STALL_GAP_SECONDS)
                self.on_gap(session, advanced_at)
            self._advanced[session] = shown, now

    def _schedule(self, session, frame_at):
        heapq.heappush(
            self._queue, (frame_at + self.rng.random() / 1000, next(self._order), frame_at, session)
        )
