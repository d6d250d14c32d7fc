"""`latest` is what the server had for that viewer, whatever the network does."""

import gc
import math
import random
import tracemalloc
from collections import defaultdict
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from tests.snapshot.games import Ball, Controls, Everything, Fog, Puppet, Runners, Stage, Team, bits
from tickwire.snapshot.messages import MODEL
from tickwire.transport import Connection

CHOICES = {
    "flag": [False, True],
    "count": [0, 1, -(2**63), 2**63 - 1],
    "exact": [0.0, -0.0, math.nan, -math.inf, 0.1],
    "rounded": [0.0, -7.25, 1e9],
    "text": ["", "é", "e!"],
    "data": [b"", b"\0", b"\1"],
    "team": list(Team),
    "target": [None, 0, 5],
    "label": [None, ("", None), ("a", -0.0)],
    "path": [(), ((math.nan, Team.blue, None),)],
}


@settings(max_examples=8)
@given(
    game=st.sampled_from([Puppet, Fog]),
    seed=st.integers(0, 2**32),
    latency=st.floats(0.0, 0.25),
    loss=st.floats(0.0, 0.3),
    duplicate=st.floats(0.0, 0.3),
)
def test_latest_is_what_the_server_had(game, seed, latency, loss, duplicate):
    stage = Stage(game, 2, seed=seed, latency=latency, jitter=latency, loss=loss, duplicate=duplicate)
    chance, world, truth = random.Random(seed), stage.game.world, {}
    stage.game.sees = lambda player, entity: game is Puppet or (entity + player + stage.server.tick // 7) % 3

    def churn(tick):
        for _ in range(3):
            entity, field = chance.randrange(8), chance.choice(list(CHOICES))
            world[entity] = replace(world.get(entity, Everything()), **{field: chance.choice(CHOICES[field])})
        if chance.random() < 0.2:
            world.pop(chance.randrange(8), None)

    stage.game.script = churn
    checked = set()
    for _ in stage.frames(3):
        for client in stage.clients:
            if (client, stage.server.tick) not in truth:
                seen = {n: entity for n, entity in world.items() if stage.game.sees(client.player, n)}
                truth[client, stage.server.tick] = seen
            key = client, client.latest.tick
            if key in truth and key not in checked and key[1] > min(tick for _, tick in truth):
                checked.add(key)
                assert bits(client.latest.entities) == bits(truth[key])
    assert len(checked) > 20
    assert not any("bad_frame" in client.stats.drops for client in stage.clients)


def test_ten_thousand_entities_arrive_in_small_datagrams_and_then_none():
    stage, chance, sizes = Stage(latency=0.03, loss=0.05), random.Random(2), []
    stage.network.tap(lambda data, *route: sizes.append(len(data)))
    stage.game.world = {n * 3: Ball(chance.randrange(10**5) / 100, hp=n) for n in range(10_000)}
    tick = stage.server.tick
    stage.until(lambda: stage.client.latest.tick > tick)
    assert stage.client.latest.entities == stage.game.world
    stage.game.world = {}
    stage.until(lambda: stage.client.latest.entities == {})
    assert max(sizes) <= 1200


def test_two_frames_in_one_update_with_the_acknowledgement_lost():
    stage = Stage(serve={"send_rate": 30}, latency=0.04, jitter=0.04, seed=3)
    stage.game.script = lambda tick: stage.game.world.update({1: Ball(hp=(tick.number + 1) % 2)})
    stage.run(0.5)
    for turn in range(40):
        stage.frozen = {stage.client}
        stage.run(0.06)
        stage.frozen = set()
        stage.network.link(stage.client, loss=float(turn % 2))
        stage.frame()
        stage.network.link(stage.client, loss=0.0)
        assert stage.client.latest.entities == {1: Ball(hp=stage.client.latest.tick % 2)}
    assert stage.client.stats.drops["stale_frame"] > 0
    assert not {"bad_frame", "unknown_baseline"} & set(stage.client.stats.drops)


def test_acknowledgements_outlive_their_sixteen_bits():
    stage = Stage(serve={"tick_rate": 2000, "send_rate": 2})
    stage.game.script = lambda tick: stage.game.ticks.clear()
    while stage.server.tick < 2**16:
        stage.frame(0.5)
    # Frames carry all this again and again, until one from after the wrap is acknowledged.
    stage.game.world = {n: Ball(x=n * n % 997) for n in range(200)}
    for _ in range(5):
        before = stage.client.stats.bytes_received
        stage.frame(0.5)
    assert stage.client.latest.tick == stage.server.tick
    assert stage.client.stats.bytes_received - before < 200


def test_nothing_that_a_client_is_sent_depends_on_hidden_entities(monkeypatch):
    """The models count too: statistics of an opponent's hand would give the hand away."""

    def heard_by_each(secrets):
        heard, receive = defaultdict(list), Connection.receive

        def overhear(connection):
            heard[connection] += (messages := receive(connection))
            return messages

        stage = Stage(Fog, 2)
        stage.game.sees = lambda player, entity: player == 1 or entity == 0

        def deal(tick):
            stage.game.world = {0: Ball(hp=tick.number)}
            stage.game.world[1] = Everything(text=secrets[tick.number // 2 % 2] * 50)

        stage.game.script = deal
        with monkeypatch.context() as patch:
            patch.setattr(Connection, "receive", overhear)
            stage.run(2)
        assert [set(client.entities) for client in stage.clients] == [{0}, {0, 1}]
        return [messages for messages in heard.values() if any(each[0] == MODEL for each in messages)]

    (blind, sighted), (blind_again, sighted_again) = heard_by_each("AK"), heard_by_each("27")
    assert blind == blind_again
    assert sighted != sighted_again


@pytest.mark.parametrize("clock_runs", [True, False])
@pytest.mark.parametrize("seconds", [10, 3600])
def test_a_frozen_client_regains_control_or_is_told_why_not(seconds, clock_runs):
    stage = Stage(Runners, 0, latency=0.02)

    class Stoppable:
        lost = 0.0
        now = property(lambda self: stage.network.now - self.lost)

        def __getattr__(self, name):
            return getattr(stage.network, name)

    clock = Stoppable()
    client = tw.connect(Runners, stage.server.address, network=clock)
    stage.clients.append(client)
    stage.run(1)
    stage.frozen = {client}
    for _ in range(100):
        stage.frame(seconds / 100)
    clock.lost, stage.frozen = 0 if clock_runs else seconds, set()
    client.set_input(Controls(right=True))
    stage.run(2)
    if seconds > 30:
        assert stage.told(client, tw.Ended)[0].reason == tw.EndReason.timeout
    else:
        assert stage.game.world[0].x > 150
        assert stage.server.tick - client.latest.tick < 5
        assert client.entities[0].x == pytest.approx(stage.game.world[0].x, abs=25)


def test_a_slow_client_gets_fewer_frames_and_costs_the_server_no_memory():
    stage, chance = Stage(clients=2, serve={"timeout": 1000.0}), random.Random(5)
    slow, quick = stage.clients
    stage.game.world = {n: Ball() for n in range(300)}

    def shake(tick):
        stage.game.ticks.clear()
        for n in range(0, 300, 3):
            stage.game.world[n].heading = chance.random()

    stage.game.script = shake
    stage.network.link(slow, bandwidth=4000)
    ticks = {slow: set(), quick: set()}
    for _ in stage.frames(6):
        for client, seen in ticks.items():
            seen.add(client.latest.tick)
    assert len(ticks[quick]) >= 88
    assert 10 < len(ticks[slow]) < 45
    assert stage.server.tick - slow.latest.tick < 60

    quick.close()
    stage.network.isolate(slow)
    tracemalloc.start()
    held = []
    # Old versions are swept out now and then, so it is the peaks that must stay level.
    for _ in range(3):
        gc.collect()
        tracemalloc.reset_peak()
        for _ in range(80):
            stage.frame(1)
        held.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert held[2] < 1.15 * held[1]


def test_frames_too_large_for_datagrams_keep_their_rate_and_let_effects_through():
    stage, chance = Stage(latency=0.08), random.Random(6)

    def shake(tick):
        stage.game.world = {n: Ball(heading=chance.random()) for n in range(700)}
        if tick.number == 100:
            tick.emit(bytes(300_000))
            tick.emit("after")

    stage.game.script = shake
    stage.run(1.5)
    assert len({stage.client.latest.tick for _ in stage.frames(1)}) >= 14
    stage.until(lambda: len(stage.told(stage.client, tw.Effect)) == 2)
