"""The snapshot mode: bytes a frame, the cost of serving, and what a player sees on a bad link.

Quake 3. Every snapshot of four recorded matches goes through the product's codec and learner, against the
baseline that Quake 3 used, and is decoded and compared on all 52 fields. The class is declared with plain ints
and floats, and learning starts afresh for each match. Counted: each delta in whole bytes, and every model
published. Not counted, on either side: the frame's header. Quake 3's spawn baselines are not used. The
recordings are loaded as columns, not as Python objects. No constant of the codec was tuned on them.

The crowd. 1,000 entities with five floats at precision=0.01 and an int. 100 of them steer at random on every
tick, which changes all five floats. In the scattered variant another 100 take a random step of up to 5 units
for each frame, so nothing can be foreseen, and a baseline two frames old differs in nearly twice as
many. Bytes are all the UDP payload that a client receives after its first
frame, headers, encryption and models included, over a round trip of 100 ms.

Serving. The CPU time of `server.update()`, called 60 times a second, less the game's `step`, for each send. It
includes reading the clients' packets, encryption and the virtual network. On equal links all 64 clients share a
baseline. Mixed links have round trips from 20 to 150 ms and 2% loss, so that theirs differ. After each send the
same dict is pickled twice, and the second, warm, time counts. A server may skip frames for a client that lags, so
the two sizes of world are compared by the time for each frame that a client saw. In a game with `visible` no
encoding is shared: there each client sees 300 of the entities.

USERFRAME. The mean length of the message, without the transport's header, at 100 ms and 10% loss, for a player
who changes one of five keys three times a second, and for one who also moves a float
on every drawn picture.

Feel. On that link, at 60 pictures a second for a minute. A shot hits if `seen_by` puts a target that moves at
300 units a second within 1 unit of where it was drawn. Without the rewind it would be some 70 units off.
"""

import math
import pickle
import random
import time
from dataclasses import dataclass, replace
from unittest import mock

import tickwire as tw
from bench import quake3
from bench.figures import SHARED_DATA, Figure, Skipped
from tickwire.snapshot.messages import USERFRAME
from tickwire.transport import Connection

PICTURE_SECONDS = 1 / 60
PICTURES_PER_SEND = 4
ROUGH_LINK = {"latency": 0.05, "jitter": 0.01, "loss": 0.1}
EQUAL_LINKS = [{"latency": 0.025}] * 64
MIXED_LINKS = [{"latency": 0.01 + 0.065 * n / 63, "loss": 0.02} for n in range(64)]
KEYS = ("left", "right", "up", "down", "fire")
PRESS_PICTURES = 61  # From one key press to the next. Odd, so that presses fall on both halves of a tick.
SPEED = 300.0


@dataclass(frozen=True)
class Controls:
    left: bool = False
    right: bool = False
    up: bool = False
    down: bool = False
    fire: bool = False
    aim: float = 0.0


@dataclass
class Body:
    x: float = tw.field(default=0.0, precision=0.01)
    y: float = tw.field(default=0.0, precision=0.01)
    vx: float = tw.field(default=0.0, precision=0.01)
    vy: float = tw.field(default=0.0, precision=0.01)
    heading: float = tw.field(default=0.0, precision=0.01, blend="angle")
    hp: int = 100


@dataclass(frozen=True)
class Size:
    entities: int = 1000
    scattered: bool = False


@dataclass(frozen=True)
class Shot:
    x: float


@tw.game(options=Size, replicated=(Body,))
class Crowd:
    def __init__(self, setup):
        self.size, self.chance, self.step_seconds = setup.options, random.Random(setup.seed), 0.0
        uniform = self.chance.uniform
        self.bodies = {n: Body(uniform(0, 1000), uniform(0, 1000)) for n in range(self.size.entities)}
        self.movers = self.pick()
        for body in self.movers:
            body.vx, body.vy = uniform(-50, 50), uniform(-50, 50)

    def pick(self):
        return self.chance.sample(list(self.bodies.values()), len(self.bodies) // 10)

    def step(self, tick):
        started, uniform = time.process_time(), self.chance.uniform
        if not self.size.scattered:
            for body in self.movers:
                body.vx, body.vy = body.vx + uniform(-1, 1), body.vy + uniform(-1, 1)
                body.x, body.y = body.x + body.vx * tick.dt, body.y + body.vy * tick.dt
                body.heading = math.atan2(body.vy, body.vx)
        elif tick.number % 2:
            for body in self.pick():
                body.x, body.y = body.x + uniform(-5, 5), body.y + uniform(-5, 5)
        self.step_seconds += time.process_time() - started

    def entities(self):
        return self.bodies


class FoggyCrowd(Crowd):
    def visible(self, player):
        return range(player * 10, player * 10 + 300)


@tw.game(commands=(Shot,), input=Controls, replicated=(Body,))
class Range:
    """Entity 0 is the player's, and entity 1 a target in uniform motion."""

    def __init__(self, setup):
        self.bodies, self.misses = {0: Body(), 1: Body()}, []

    def step(self, tick):
        self.misses += [abs(tick.seen_by(player)[1].x - shot.x) for player, shot in tick.commands]
        self.bodies[0] = self.predict(self.bodies[0], tick.inputs.get(0, Controls()), tick.dt)
        self.bodies[1].x += SPEED * tick.dt

    def entities(self):
        return self.bodies

    def avatar(self, player):
        return 0

    @staticmethod
    def predict(body, controls, dt):
        return replace(body, x=body.x + (controls.right - controls.left) * SPEED * dt)


class Match:
    """A server and its clients, each with its first frame."""

    def __init__(self, game, links, options=None, **settings):
        self.network = tw.testing.Network(seed=1)
        self.server = tw.serve(
            game, max_players=len(links), seed=1, options=options, network=self.network, **settings
        )
        self.clients = [tw.connect(game, self.server.address, network=self.network) for _ in links]
        self.server_seconds = self.client_seconds = 0.0
        for client, link in zip(self.clients, links, strict=True):
            self.network.link(client, **link)
        while not all(client.latest for client in self.clients):
            self.run(1)

    def run(self, pictures):
        for _ in range(pictures):
            self.network.advance(PICTURE_SECONDS)
            started = time.process_time()
            self.server.update()
            served = time.process_time()
            for client in self.clients:
                client.update()
                assert client.active
            self.server_seconds += served - started
            self.client_seconds += time.process_time() - served


def quake_figures():
    matches = sorted((SHARED_DATA / "quake3").glob("*.bin.xz"))
    if not matches:
        yield Skipped("Bytes beside Quake 3", "the recordings in ../shared/data/quake3 are absent")
    for path in matches:
        frames, frame_bytes, model_bytes, quake_bytes = quake3.play(path)
        yield Figure(
            f"Bytes beside Quake 3, {path.name.removesuffix('.bin.xz')}",
            (frame_bytes + model_bytes) / quake_bytes,
            "x",
            at_most=0.42,
            note=f"{frame_bytes / frames:.2f} + {model_bytes / frames:.2f} of models a frame, "
            f"against {quake_bytes / frames:.2f}",
        )


def crowd_bytes(scattered, sends=300):
    match = Match(Crowd, [{"latency": 0.05}], Size(scattered=scattered))
    before = match.clients[0].stats.bytes_received
    match.run(sends * PICTURES_PER_SEND)
    return (match.clients[0].stats.bytes_received - before) / sends


def serving_seconds(game_class, entities, links, sends):
    """For each send: the server's time, one pickle's, and the share of the clients that saw its frame."""
    match = Match(game_class, links, Size(entities))
    match.run(120)
    game = match.server.game
    match.server_seconds = game.step_seconds = pickle_seconds = 0.0
    frames = set()
    for _ in range(sends):
        for _ in range(PICTURES_PER_SEND):
            match.run(1)
            frames.update((client, client.latest.tick) for client in match.clients)
        pickle.dumps(game.bodies)
        started = time.process_time()
        pickle.dumps(game.bodies)
        pickle_seconds += time.process_time() - started
    served = (match.server_seconds - game.step_seconds) / sends
    return served, pickle_seconds / sends, (len(frames) / len(links) - 1) / sends


def serving_note(served, seen):
    return f"{served * 1000:.1f} ms a send; clients saw {seen:.0%} of the frames"


def serving_figures():
    title, unit = "Serving 1,000 entities to 64 clients", "x pickle.dumps"
    for name, links in (("equal", EQUAL_LINKS), ("mixed", MIXED_LINKS)):
        served, pickled, seen = serving_seconds(Crowd, 1000, links, 90)
        yield Figure(
            f"{title}, {name} links", served / pickled, unit, at_most=10, note=serving_note(served, seen)
        )
    large, _, large_seen = serving_seconds(Crowd, 10_000, MIXED_LINKS, 30)
    growth, note = (large / large_seen) / (served / seen), serving_note(large, large_seen)
    yield Figure("Serving 10,000 entities, beside 1,000", growth, "x", at_most=10, note=note)
    served, pickled, seen = serving_seconds(FoggyCrowd, 1000, MIXED_LINKS, 30)
    yield Figure(f"{title}, each with its own view", served / pickled, unit, note=serving_note(served, seen))


def userframe_bytes(mouse):
    match, chance, controls = Match(Range, [ROUGH_LINK]), random.Random(1), Controls()
    with mock.patch.object(
        Connection, "send_unreliable", autospec=True, side_effect=Connection.send_unreliable
    ) as sends:
        for _ in range(3600):
            if chance.random() < 3 * PICTURE_SECONDS:
                key = chance.choice(KEYS)
                controls = replace(controls, **{key: not getattr(controls, key)})
            match.clients[0].set_input(replace(controls, aim=chance.random() * mouse))
            match.run(1)
    sizes = [len(call.args[1]) for call in sends.call_args_list if call.args[1][0] == USERFRAME]
    return sum(sizes) / len(sizes), f"{len(sizes) / 60:.0f} a second"


def feel_figures():
    match = Match(Range, [ROUGH_LINK])
    (client,) = match.clients
    match.run(60)
    backwards, shots, answers = 0, 0, []
    pictures = 60 * PRESS_PICTURES
    for picture in range(pictures):
        before, phase = client.entities, picture % PRESS_PICTURES
        if phase == 0:
            resting_x = before[0].x
            answers.append(math.inf)
        client.set_input(Controls(right=phase < 15))
        if picture % 13 == 0:
            shots += client.send(Shot(before[1].x))
        match.run(1)
        backwards += client.entities[1].x < before[1].x
        if client.entities[0].x > resting_x + 0.01:
            answers[-1] = min(answers[-1], (phase + 1) * PICTURE_SECONDS * 30)
    match.run(60)
    hits = sum(miss < 1 for miss in match.server.game.misses)
    yield Figure("Pictures with uniform motion drawn backwards", backwards, f"of {pictures:,}", at_most=0)
    yield Figure("Slowest answer of the avatar to a key", max(answers), "ticks", at_most=1)
    yield Figure(
        "Shots at what was drawn that hit", 100 * hits / shots, "%", at_least=100, note=f"of {shots}"
    )


def measure():
    yield from quake_figures()
    yield Figure("1,000 entities, 100 steering", crowd_bytes(False), "bytes a frame", at_most=600)
    yield Figure(
        "1,000 entities, a new 100 each frame",
        crowd_bytes(True),
        "bytes a frame",
        note="about 190 differ from the baseline",
    )
    size, rate = userframe_bytes(mouse=False)
    yield Figure("USERFRAME, keys", size, "bytes", at_most=10, note=rate)
    size, rate = userframe_bytes(mouse=True)
    yield Figure("USERFRAME, keys and a mouse", size, "bytes", note=f"{rate}; an exact float is 8 bytes")
    yield from serving_figures()
    yield from feel_figures()
