"""A server and a client say what docs/internals/wire-snapshots.md says, and mean by it what the page does."""

import random
from collections import Counter, defaultdict
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import pytest

import tickwire as tw
from tests.snapshot import specified as wire
from tests.snapshot.games import (
    SPEED,
    Ball,
    Controls,
    Everything,
    Gear,
    Point,
    Puppet,
    Runners,
    Say,
    Stage,
    Team,
)
from tickwire.base.varints import varints
from tickwire.transport import Connection

LANES = {"send": "ordered", "send_bulk": "bulk", "send_unreliable": "unreliable"}


class Said(NamedTuple):
    connection: Connection
    lane: str
    data: bytes
    message: tuple


class Tapped(Stage):
    """One admitted client. `said` has every message between it and the server, in the order sent."""

    def __init__(self, monkeypatch, game_class=Runners, others=0, **settings):
        super().__init__(game_class, others, **settings)
        self.said, self.ends, self.forged = [], [], defaultdict(list)
        for method, lane in LANES.items():
            monkeypatch.setattr(Connection, method, self._tapping(getattr(Connection, method), lane))
        receive = Connection.receive
        monkeypatch.setattr(Connection, "receive", lambda end: self.forged.pop(end, []) + receive(end))
        self.me = self.connect(name="Ann")

    def _tapping(self, send, lane):
        def tap(connection, data):
            if connection in self.ends:
                self.said.append(Said(connection, lane, data, wire.parse(data, self.server.tick)))
            elif lane == "ordered" and data[0] < 3:  # the hello, and then the admission
                self.ends.append(connection)
            send(connection, data)

        return tap

    def messages(self, kind):
        return [said.message for said in self.said if isinstance(said.message, kind)]

    def controls(self, name):
        return [each.fields for each in self.messages(wire.ControlMessage) if each.name == name]

    def drops_from(self, message, at):
        """The counters that rise when `at`, the client or the server, is handed `message`."""
        before = Counter(at.stats.drops)
        self.forged[self.ends[at is self.server]].append(message)
        at.update()
        return list((Counter(at.stats.drops) - before).elements())


def stir(stage):
    chance = random.Random(1)
    stage.game.script = lambda tick: stage.game.world.update(
        {n: Everything(count=chance.randrange(99), text=chance.choice("abc")) for n in range(10, 20)}
    )


def test_a_frame_names_only_a_baseline_and_a_model_that_were_acknowledged(monkeypatch):
    """It runs past the tick at which the 16 bits of an acknowledgement wrap."""
    stage = Tapped(monkeypatch, serve={"tick_rate": 2000}, latency=0.03, loss=0.1)
    while stage.server.tick < 2**16 - 4000:
        stage.network.advance(1)
        stage.server.update()
    stir(stage)
    decoded = {stage.me.latest.tick for _ in stage.frames(3) if stage.me.latest}
    sent, acknowledged, models, held = set(), {None}, [0], [0]
    for said in stage.said:
        match said.message:
            case wire.Frame(tick, baseline, model):
                assert baseline in acknowledged
                assert model in [None, *held]
                sent.add(tick)
            case wire.UserFrame(tick):
                acknowledged.add(tick)
            case wire.Model(number):
                assert models == held
                assert number > models[-1]
                models.append(number)
            case wire.ControlMessage("ModelHeld", [number]):
                held.append(number)
    assert len(acknowledged) > 20
    assert acknowledged - {None} <= decoded <= sent
    first, *_, last = stage.messages(wire.Frame)
    assert (first.baseline, first.model) == (None, 0)
    assert first.tick < 2**16 < last.baseline
    assert last.model > 0


def test_a_model_counts_what_the_frames_carried(monkeypatch):
    stage = Tapped(monkeypatch, Puppet)
    stage.game.script = lambda tick: stage.game.world.update(
        {1: Everything(data=b"AAAAAAAz"[:: 1 if tick.number % 4 < 2 else -1])}
    )
    stage.run(1)
    tables = stage.messages(wire.Model)[0].counts
    assert [counts for context, counts in tables.items() if context % 4 == 3] == [
        # Four frames: 28 and 4, each rounded to a level.
        {ord("A"): 32, ord("z"): 4}
    ]


def test_after_a_quiet_time_a_frame_says_how_long_the_world_stood_still(monkeypatch):
    stage = Tapped(monkeypatch, Puppet, latency=0.03)
    stage.run(2)
    stage.until(lambda: stage.server.tick == stage.messages(wire.Frame)[-1].tick + 4)
    heartbeat, stage.game.world[1] = stage.messages(wire.Frame)[-1], Ball()
    stage.until(lambda: 1 in stage.me.latest.entities)
    news = next(frame for frame in stage.messages(wire.Frame) if frame.tick > heartbeat.tick)
    assert (heartbeat.model, heartbeat.delta) == (None, b"")
    assert news.still == (heartbeat.tick, heartbeat.tick + 4)


@pytest.mark.parametrize("avatar", [None, 0, -1, 300, -(2**63)])
def test_a_frame_names_the_avatar(monkeypatch, avatar):
    stage = Tapped(monkeypatch, type("Steered", (Runners,), {"avatar": lambda self, player: avatar}))
    stage.until(lambda: stage.me.latest)
    assert {frame.avatar for frame in stage.messages(wire.Frame)} == {avatar}


def test_changes_rebuild_the_input_and_repeat_until_a_frame_says_they_are_held(monkeypatch):
    stage, chance, inputs = Tapped(monkeypatch, latency=0.06, loss=0.2), random.Random(1), [Controls()]
    stage.until(lambda: stage.me.latest)
    for _ in stage.frames(2):
        name = chance.choice(["left", "right", "fire", "aim", "aim", "note"])
        values = {"aim": chance.random(), "note": chance.randbytes(200)}
        inputs.append(replace(inputs[-1], **{name: values.get(name, not getattr(inputs[-1], name))}))
        stage.me.set_input(inputs[-1])
    stage.run(1)
    held, fields, userframes = 0, astuple(Controls()), stage.messages(wire.UserFrame)
    for change in (change for userframe in userframes for change in userframe.changes):
        if change.number > held:
            held, fields = change.number, [change.fields.get(n, old) for n, old in enumerate(fields)]
            assert Controls(*fields) == inputs[held]
    assert held == stage.messages(wire.Frame)[-1].input_held == len(inputs) - 1
    assert max(len(userframe.changes) for userframe in userframes) > 3
    assert userframes[-1].changes == []


def test_input_and_commands_name_the_tick_they_run_on_and_the_moment_that_was_drawn(monkeypatch):
    stage = Tapped(monkeypatch, latency=0.05)
    stage.game.script = lambda tick: stage.game.world.update({9: Ball(x=(tick.number + 1) * SPEED * tick.dt)})
    stage.run(3)
    drawn = stage.me.entities[9].x / SPEED * 30
    stage.me.set_input(Controls(fire=True))
    stage.me.send(Say(7, b"hi"))
    stage.run(0.5)
    ((tick, view, command, _),) = stage.controls("Command")
    assert (stage.game.ticks[tick].commands, command) == (((0, Say(7, b"hi")),), [1, 7, b"hi"])
    assert view == pytest.approx(drawn, abs=0.01)
    first, *repeats = (change for each in stage.messages(wire.UserFrame) for change in each.changes)
    assert set(map(repr, repeats)) == {repr(first)}
    assert (first.number, first.fields) == (1, {2: True})
    assert [stage.game.ticks[first.tick + n].inputs[0].fire for n in (-1, 0)] == [False, True]
    assert first.view == pytest.approx(drawn, abs=1 / 16)


@dataclass(frozen=True)
class Rich:
    team: Team = Team.red
    gear: Gear = Gear.hat
    point: Point | None = None
    said: Say = Say(0)  # noqa: RUF009
    scores: dict[str, int] | None = None
    huge: int = 0


def test_values_of_every_kind_in_input_and_in_a_command(monkeypatch):
    stage = Tapped(monkeypatch, tw.game(commands=(Say, Rich), input=Rich)(type("Riches", (Puppet,), {})))
    stage.until(lambda: stage.me.latest)
    value = Rich(Team.green, Gear.hat | Gear.boots, Point(1.0, 2.0), Say(5), {"a": 1}, -(2**70))
    stage.me.set_input(value)
    stage.me.send(value)
    stage.frame()
    plain = [2, 3, [1.0, 2.0], [5, b""], [["a", 1]], b"\xc0" + bytes(8)]
    assert stage.messages(wire.UserFrame)[-1].changes[0].fields == dict(enumerate(plain))
    assert stage.controls("Command")[0][2] == [2, *plain]


def test_the_control_messages_tell_the_story_of_a_match(monkeypatch):
    stage = Tapped(monkeypatch, others=1, serve={"tick_rate": 20, "send_rate": 10, "timeout": 7.5})
    stage.until(lambda: stage.me.latest)
    stage.server.kick(0)
    stage.game.script = lambda tick: (tick.emit("boom"), tick.end(42))
    stage.until(lambda: not stage.me.active)
    ordered = [said.message for said in stage.said if said.lane == "ordered"]
    assert isinstance(last_frame := ordered.pop(-2), wire.Frame)
    assert last_frame.tick == stage.server.tick
    assert [each for each in ordered if each.name != "Lags"] == [
        ("Welcome", [1, 20, 10, 7.5, 0.45, b"", {0: "Player 0"}]),
        ("Joined", [1, "Ann"]),
        ("Left", [0, "kicked"]),
        ("Emitted", [stage.server.tick - 1, tw.capture("boom"), False]),
        ("Finished", [tw.capture(42)]),
    ]


def test_each_message_takes_the_lane_for_its_kind_and_size(monkeypatch):
    stage = Tapped(monkeypatch)
    stir(stage)
    stage.run(1)
    stage.game.world[5] = Everything(data=random.Random(1).randbytes(5000))
    stage.me.set_input(Controls(note=bytes(5000)))
    stage.me.send(Say(1, bytes(300_000)))
    stage.run(2)
    client_end, server_end = stage.ends
    seen = {(type(said.message), said.lane, len(said.data) > 4400) for said in stage.said}
    assert seen - {(wire.Model, "bulk", True)} == {
        *((kind, "unreliable", False) for kind in (wire.Frame, wire.UserFrame)),
        *((kind, "bulk", True) for kind in (wire.Frame, wire.UserFrame, wire.ControlMessage)),
        (wire.Model, "bulk", False),
        (wire.ControlMessage, "ordered", False),
    }
    senders = {(said.data[0], said.connection) for said in stage.said if said.data[0] < 5}
    assert senders == {(1, server_end), (2, server_end), (3, client_end), (4, client_end)}


def test_each_check_has_its_own_counter(monkeypatch):
    stage = Tapped(monkeypatch)
    stage.until(lambda: stage.me.latest and stage.me.latest.tick > 10)
    tick = stage.me.latest.tick
    for counter, message, first_byte_next in [
        ("bad_frame", [1, tick, 1, 99, 0, 0, 0, 0], 3),
        ("stale_frame", [1, tick, 1, 99, 0, 0, 0, 0, 0], 3),
        ("unknown_model", [1, 999, 1, 99, 0, 0, 0, 0, 0], 3),
        ("early_frame", [1, 999, 1, 1, 0, 0, 0, 0, 0], 3),
        ("unknown_baseline", [1, 999, 998, 1, 0, 0, 0, 0, 0], 4),
        ("bad_frame", [1, 999, 0, 1, 0, 0, 0, 1, 1, 0], 4),
        ("bad_model", [2, 99, 0, 2, 4, 0], 3),
        ("bad_model", [2, 99, 0, 2, 0, 33], 3),
        ("bad_model", [2, *[255] * 9, 127], 3),
        ("bad_message", [3, 0, 0, 0], 3),
        ("bad_message", [0x92, 6, 1], 3),
    ]:
        stage.said.clear()
        data = varints(*message) if message[0] == 1 else bytes(message)
        assert stage.drops_from(data, stage.me) == [counter]
        stage.frozen = {stage.server}
        stage.me.set_input(Controls(aim=stage.network.now))
        stage.until(lambda: stage.messages(wire.UserFrame))
        assert stage.said[-1].data[0] == first_byte_next
        stage.frozen = set()
        stage.run(0.3)
    for counter, message in [("bad_userframe", [3, 0, 0]), ("bad_message", [1, 1, 0, 0, 0, 0, 0, 0])]:
        assert stage.drops_from(bytes(message), stage.server) == [counter]
    assert stage.me.latest.tick > tick + 30
