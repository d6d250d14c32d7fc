"""Runs the short examples of the manual's pages, and holds each to what the text around it says."""

import datetime
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pygame
import pytest

import tickwire as tw
from tests.docs.reader import Reader


@pytest.fixture
def read(tmp_path, monkeypatch):
    readers = []

    def open_page(name):
        readers.append(Reader(f"docs/{name}.md", tmp_path, monkeypatch))
        return readers[-1]

    yield open_page
    assert [reader.unread for reader in readers] == [[]], "every example on the page must be run"


@dataclass
class Unit:
    hp: int = 10
    shielded: bool = False


@dataclass(frozen=True)
class Attack:
    unit: int


@dataclass(frozen=True)
class Build:
    cost: int


@tw.game(commands=(Attack,))
class Skirmish:
    def __init__(self, setup):
        self.units = {7: Unit()}

    def step(self, tick):
        for _, attack in tick.commands:
            if attack.unit in self.units:
                self.units[attack.unit].hp -= 1


def game_with(*steps, **state):
    """A game whose `step` is the examples' own."""

    @tw.game(commands=(Build,))
    class Game:
        def __init__(self, setup):
            vars(self).update(tw.restore(tw.capture(state), Skirmish))

        def step(self, tick):
            for step in steps:
                step(self, tick)

    return Game


def test_a_match(read):
    page = read("matches")
    race = page.run()
    host = tw.host(race.Race, players=2)
    guest = tw.join(race.Race, f"Come along: {host.invite}!")
    events = page.play(1, host, guest)
    guest.send(race.Leap(500))
    guest.send(race.Leap(5))
    events += page.play(0.5, host, guest)
    assert guest.game.metres == {0: 0, 1: 5}
    assert [event.value for event in events if isinstance(event, tw.Effect)] == ["whoosh"] * 2
    page.run(session=guest, draw=lambda game: page.frame(host))
    assert page.shown == ["finished 1"]


def test_playing_on(read):
    page = read("playing-on")
    steps, report = [page.run().step], page.unread[0]
    rules = game_with(lambda *given: [step(*given) for step in steps], ships={1: Unit()}, gold={1: 5})
    host = tw.host(rules, players=2, name="Ann")
    guest = tw.join(rules, host.invite, name="Bob")
    page.play(1, host, guest)
    page.run(session=host)
    for _ in range(6 * 60):
        page.frame()
        page.run_again(report)
    assert host.game.ships[1].shielded
    page.run()
    for _ in range(2 * 60):
        page.frame(guest)
        page.run_again(report)
    assert not host.game.ships[1].shielded
    assert page.shown == ["Playing on without player 1", "Bob has a slow link", "Player 1 is back"]

    page.run()
    assert page.play(0.5, host, guest).count(tw.Chat(0, "Ann", "ready when you are")) == 2

    steps.append(page.run().step)
    guest.send(Build(5))
    guest.send(Build(6))
    assert page.play(0.5, host, guest) == [tw.Rejected(Build(6), "not enough gold")]

    # Waiting does not move a virtual clock. A match for one opens no socket.
    solo = tw.host(game_with(lambda game, tick: tick.number == 2 and tick.end()), network=None)
    page.run(session=solo)
    assert solo.tick == 3


def test_saves_and_worlds(read):
    page = read("worlds")
    host = tw.host(Skirmish, players=2)
    guest = tw.join(Skirmish, host.invite, name="Bob")
    page.play(1, host, guest)
    guest.send(Attack(7))
    page.play(0.5, host, guest)
    page.run(session=host)
    host = page.run(Skirmish=Skirmish).session
    guest = tw.join(Skirmish, host.invite, name="Bob")
    page.play(1, host, guest)
    assert (guest.player, guest.game.units[7].hp) == (1, 9)

    hosting = page.unread.pop(0)
    village = game_with(page.run().step, inventories={})
    page.give(Village=village)
    for friend, player in ("ann", 1), ("bob", 2), ("ann", 1):
        with page.run_again(hosting).session as host:
            guest = tw.join(village, host.invite, identity=f"{friend}.key")
            page.play(1.5, host, guest)
            assert (guest.player, list(host.roster)) == (player, [0, player])
    assert list(guest.game.inventories) == [0, 1, 2]


def test_state(read):
    page = read("state")
    page.run(game=Skirmish(None), Skirmish=Skirmish)
    assert page.shown == ["game.units[7].hp 10 9"]

    names = page.run(pygame=pygame)
    ship = names.Ship()
    ship.label = "Argo"
    copy = tw.restore(tw.capture(ship), tw.game(types=(names.Ship,))(type("Fleet", (Skirmish,), {})))
    assert copy.image is names.SHIP
    assert copy.label is None

    page.run(datetime=datetime)
    day = datetime.date(2001, 2, 3)
    assert tw.restore(tw.capture(day), Skirmish) == day
    page.skip("import esper")
    page.skip("import pymunk")


def test_portable_maths(read):
    names = read("portable").run(setup=SimpleNamespace(seed=1))
    assert -1 <= names.height <= 1
    assert names.velocity == (72, 96)
    assert list(names.towns) == ["Oak", "Larch"]


RULES = """
from enum import Enum

class {torch}: ...
class Scout: ...
class Mine:
    def {detonate}(self): ...
Weather = Enum("Weather", "SUN {mist}")

class Rules:
    def __init__(self, setup):
        self.scouts = [Scout()]
        vars(self.scouts[0]).update({scout})
        self.things = [{torch}(), Mine().{detonate}, Weather.{mist}]

    def step(self, tick): ...
"""


def test_a_game_that_changes(read):
    page = read("changes")

    def save_of(host):
        page.play(0.2, host)
        return host.save()

    old = RULES.format(torch="Flare", detonate="explode", mist="FOG", scout="stamina=3, mana=4, gold=5")
    names = page.run_again(old + "@tw.game()\nclass Minefield(Rules): ...")
    save = save_of(tw.host(names.Minefield))
    del names.Flare
    page.run_again(RULES.format(torch="Torch", detonate="detonate", mist="MIST", scout=""))
    host = tw.host(page.run().Minefield, resume=save)
    save = save_of(host)
    torch, callback, weather = host.game.things
    assert (type(torch), callback.__name__, weather) == (names.Torch, "detonate", names.Weather.MIST)
    assert vars(host.game.scouts[0]) == {"energy": 3, "gold": 5}

    host = tw.host(page.run().Minefield, resume=save)
    page.play(0.2, host)
    assert vars(host.game.scouts[0]) == {"energy": 3, "cents": 500}


def test_the_check_with_a_bot(read):
    names = read("check").run(Battle=Skirmish, Attack=Attack)
    names.test_battle_is_deterministic()
    assert names.play(Skirmish(None), 0, tw.Random(0)) == [Attack(7)]


def test_printing_a_report(read):
    page = read("desyncs")
    loop = page.unread.pop(0)
    host = tw.host(Skirmish, players=2)
    guest = tw.join(Skirmish, host.invite)
    page.play(1, host, guest)
    guest.game.units[7].hp = 3
    page.give(session=host)
    for _ in range(3 * 60):
        page.frame(guest)
        page.run_again(loop)
    (report,) = page.shown
    assert "game.units[7].hp" in report
    assert "changed outside step" in report


def test_the_virtual_network(read):
    page = read("testing")
    page.run(Skirmish=Skirmish)
    assert page.run().guest.active


def test_a_replay(read):
    page = read("replays")
    with page.run(Skirmish=Skirmish).session as host:
        page.play(0.5, host)
        host.send(Attack(7))
        page.play(0.5, host)
    drawn = []
    page.run(draw=lambda game: drawn.append(game.units[7].hp))
    assert (len(drawn), drawn[0], drawn[-1]) == (host.tick + 1, 10, 9)


def test_a_code_and_the_list(read):
    page = read("relay")
    host = page.run(Skirmish=Skirmish).session
    assert host.code is None
    page.play(0.5, host)
    guest = page.run(code=host.code.lower().replace("-", " ")).session
    assert page.play(2, host, guest).count(tw.Started()) == 2

    host = tw.host(Skirmish, players=2, name="Attic", relay=f"TOKEN@{page.relay.name}", listed=True)
    guest = page.run(draw_menu=lambda: page.frame(host)).session
    assert page.shown == ["Attic 1 2"]
    assert page.play(2, host, guest).count(tw.Started()) == 2


def test_keeping_someone_out(read):
    page = read("security")
    host = tw.host(Skirmish, players=2)
    old_invite = host.invite
    guest = tw.join(Skirmish, old_invite)
    page.play(1, host, guest)
    page.run(session=host, player=guest.player)
    assert page.shown == [host.invite] != [old_invite]
    again = tw.join(Skirmish, host.address)
    endings = [event.reason for event in page.play(1, host, guest, again) if isinstance(event, tw.Ended)]
    assert endings == ["kicked", "full"]
    page.skip("# accounts.py")


@dataclass(frozen=True)
class Controls:
    left: bool = False
    right: bool = False


@dataclass(frozen=True)
class Fire:
    pass


@dataclass
class Ship:
    x: float = 0.0
    y: float = 0.0


class Wall(Ship):
    pass


@dataclass
class Shot:
    x: float
    y: float


def test_walls_and_shots(read):
    page = read("snapshots")
    page.skip("# arena.py")
    page.skip("# pond.py")
    names = page.run(replace=replace, Wall=Wall, touches=lambda ship, wall: ship.x > wall.x, Shot=Shot)
    sending, spawning = page.unread.pop(0), page.unread.pop(0)

    @tw.game(commands=(Fire,), input=Controls, replicated=(Ship, Wall, Shot))
    class Arena:
        predict = names.predict

        def __init__(self, setup):
            self.world, self.next_id = {0: Ship(), 99: Wall(x=50.0)}, 100

        def step(self, tick):
            for player, controls in tick.inputs.items():
                self.world[player] = self.predict(self.world[player], controls, tick.dt, self.world)
            page.give(self=self, tick=tick)
            page.run_again(spawning)

        def entities(self):
            return self.world

        def avatar(self, player):
            return player

    server = tw.serve(Arena)
    client = tw.connect(Arena, server.invite)
    client.set_input(Controls(right=True))
    page.play(2, server, client)
    ship = client.entities[0]
    assert 40 < ship.x <= 50

    def shots():
        return [entity for entity in client.entities.values() if isinstance(entity, Shot)]

    page.give(client=client, ship=ship, Fire=Fire)
    page.run_again(sending)
    page.frame(client)
    assert len(shots()) == 1
    page.play(2, server, client)
    assert shots() == [client.entities[100]]


def test_the_generals_gate(read):
    page = read("internals/classic")
    said = page.unread[0].rsplit("# ", 1)[1].strip()
    page.run()
    assert page.shown == [said]
