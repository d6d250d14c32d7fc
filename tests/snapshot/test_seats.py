"""Seats, spectators, saves and restarts of a server."""

from dataclasses import dataclass, field

import pytest

import tickwire as tw
from tests.snapshot.games import Ball, Controls, Say, Stage
from tickwire.server import seats

HOME = "192.0.2.1"


@dataclass(frozen=True)
class Rules:
    goal: int = 3


@tw.game(commands=(Say,), input=Controls, options=Rules, replicated=(Ball,))
@dataclass
class Village:
    setup: tw.Setup
    said: list = field(default_factory=list)
    story: list = field(default_factory=list)
    absent: tuple = ()

    def step(self, tick):
        self.said += [(player, say.number) for player, say in tick.commands]
        self.story += [*(("joined", each) for each in tick.joined), *(("left", each) for each in tick.left)]
        self.absent = tick.absent
        for player, say in tick.commands:
            tick.end(player) if say.number < 0 else (tick.emit("all"), tick.emit("own", to=player))

    def entities(self):
        return {0: Ball(hp=len(self.said)), 1: Ball()}

    def visible(self, player):
        return [0] if player is None else [0, 1]


def village(clients=0, network_seed=0, **serve):
    return Stage(Village, clients, serve={"bind": HOME, **serve}, latency=0.02, seed=network_seed)


def refusal(stage, **arguments):
    client = stage.connect(**arguments)
    stage.until(lambda: not client.active)
    return stage.events[client][-1].reason


def test_a_seat_takes_over_from_its_own_ghost_and_returns_after_leaving():
    stage = village(max_players=1)
    first = stage.join(name="Ann")
    second = stage.join(seat=first.seat)
    assert (second.player, second.roster[0].name, stage.events[first][-1].reason) == (0, "Ann", "closed")
    second.close()
    stage.run(0.3)
    stage.server.accepting = False
    assert refusal(stage) == "full"
    assert stage.join(seat=first.seat, name="Anna").player == 0
    assert stage.game.story == [("joined", 0), ("left", 0), ("joined", 0)]
    assert refusal(stage, seat=village(1, network_seed=1).client.seat) == "password"


def test_an_identity_keeps_its_id_and_outlasts_anonymous_seats(tmp_path, monkeypatch):
    monkeypatch.setattr(seats, "MAX_KEPT_SEATS", 2)
    stage, clients = village(), []
    for arguments in {"identity": tmp_path / "key"}, {}, {}, {}:
        clients.append(stage.join(**arguments))
        clients[-1].close()
        stage.run(0.2)
    assert refusal(stage, seat=clients[1].seat) == "password"
    assert stage.join(seat=clients[3].seat).player == 3
    assert stage.join(identity=tmp_path / "key").player == 0
    assert stage.join().player == 4


def test_one_who_has_left_can_still_be_kicked():
    stage = village(2)
    stage.clients[1].close()
    stage.run(0.5)
    stage.server.kick(1)
    stage.run(0.5)
    later = village(resume=stage.server.save())
    assert [refusal(each, seat=stage.clients[1].seat) for each in (stage, later)] == ["kicked"] * 2


def test_a_kicked_seat_stays_out_even_after_a_resume():
    stage = village(2)
    stage.server.kick(1)
    later = village(resume=stage.server.save())
    later.run(0.2)
    assert [refusal(each, seat=stage.clients[1].seat) for each in (stage, later)] == ["kicked"] * 2
    assert later.game.story[-1] == ("left", 1)


def test_a_spectator_watches_and_chats_but_takes_no_part():
    stage = village(1, spectators=1, max_players=1, options=Rules(7))
    watcher = stage.join(spectate=True, name="Wes")
    assert refusal(stage, spectate=True) == "full"
    watcher.set_input(Controls(left=True))
    assert (watcher.send(Say(1)), stage.client.send(Say(2)), watcher.chat("hi")) == (False, True, True)
    stage.run(1.5)
    assert (watcher.player, watcher.seat, watcher.options, watcher.entities) == (
        None,
        None,
        Rules(7),
        {0: Ball(hp=1)},
    )
    assert [effect.value for effect in stage.told(watcher, tw.Effect)] == ["all"]
    assert stage.told(stage.client, tw.Chat) == [tw.Chat(None, "Wes", "hi")]
    assert list(watcher.roster) == list(stage.server.roster) == [0]
    assert stage.game.story == [("joined", 0)]
    watcher.close()
    stage.run(0.2)
    assert stage.join(spectate=True).latest


def test_a_client_sees_the_lag_of_the_others():
    stage = village(2)
    stage.network.link(stage.clients[1], latency=0.3)
    stage.run(8)
    near, far = stage.client.roster.values()
    assert (near.lag, far.lag) == (None, "link")
    assert far.rtt == pytest.approx(stage.server.roster[1].rtt, rel=0.3)


@pytest.mark.parametrize("hold_seats", [True, False])
def test_a_resumed_server_has_its_world_and_its_seats(hold_seats):
    stage = village(max_players=2, tick_rate=20, options=Rules(7))
    ann, _ = stage.join(name="Ann"), stage.join(name="Bea")
    ann.send(Say(5))
    stage.run(0.3)
    later = village(resume=stage.server.save(), hold_seats=hold_seats)
    assert (later.server.tick, later.game.said) == (stage.server.tick + 1, [(0, 5)])
    assert later.game.absent == ((0, 1) if hold_seats else ())
    if hold_seats:
        assert refusal(later) == "full"
    back = later.join(seat=ann.seat)
    later.run(1.2)
    assert (back.player, back.options, list(back.roster)) == (0, Rules(7), [0])
    later.clients.append(
        by_name := tw.connect(Village, stage.server.invite, name="Bea", network=later.network)
    )
    later.until(lambda: by_name.latest)
    assert (by_name.player, later.game.absent) == (1, ())
    assert later.game.story[2:] == [("left", 0), ("left", 1), ("joined", 0), ("joined", 1)] * (not hold_seats)


def test_a_held_seat_can_be_freed():
    later = village(resume=village(1, max_players=1).server.save())
    later.server.kick(0)
    assert later.join().player == 1


def test_a_command_that_has_arrived_and_not_run_is_saved():
    stage = village(1, tick_rate=1)
    stage.client.send(Say(5))
    stage.run(0.2)
    assert stage.game.said == []
    later = village(resume=stage.server.save(), hold_seats=False)
    later.run(1.1)
    assert (later.game.said, later.game.story[-1]) == ([(0, 5)], ("left", 0))


def test_a_finished_game_resumes_finished():
    stage = village(1)
    stage.client.send(Say(-1))
    stage.run(1)
    later = village(resume=stage.server.save())
    assert later.events[later.server][-1] == tw.Ended(tw.EndReason.finished, "the game has ended", 0)


def test_autosave_writes_each_minute_and_on_close_and_spares_other_files(tmp_path):
    path = tmp_path / "world.save"
    stage = village(1, autosave=path)
    for _ in range(61):
        stage.frame(1)
    assert 0 < village(resume=path).server.tick <= stage.server.tick
    stage.client.send(Say(1))
    stage.run(0.3)
    stage.server.close()
    assert village(resume=path, autosave=path).game.said == [(0, 1)]
    with pytest.raises(tw.Error, match="not a save of this match"):
        village(network_seed=1, autosave=path)


def test_a_game_that_cannot_be_saved_says_so_at_once(tmp_path):
    class Unsaveable(Village):
        def step(self, tick):
            self.said = (each for each in ())

    with pytest.raises(tw.StateError, match=r"game\.said"):
        Stage(Unsaveable, serve={"autosave": tmp_path / "world.save"})


def test_a_save_names_what_opens_it_and_what_cannot_change():
    network, save = tw.testing.Network(), village(password="sesame").server.save()
    with pytest.raises(tw.FormatError, match=r"tw\.serve\(Game, resume"):
        tw.host(Village, resume=save, network=network)
    with pytest.raises(tw.Error, match="tick_rate= cannot change"):
        tw.serve(Village, resume=save, tick_rate=30 + 1, network=network)
    with pytest.raises(tw.Error, match="Call update"):
        tw.serve(Village, network=network).save()
    assert refusal(village(resume=save)) == "password"


@pytest.mark.parametrize("absent_after", [5, None])
def test_a_client_learns_of_a_restart_within_two_seconds_but_rides_out_silence(absent_after):
    stage = village(1, absent_after=absent_after)
    stage.run(2)
    stage.network.isolate(stage.server)
    stage.run(8)
    stage.network.heal()
    stage.run(1)
    stage.network.isolate(stage.server)
    stage.server.close()
    assert stage.client.active
    stage.server = tw.serve(Village, bind=HOME, network=stage.network)
    stage.until(lambda: not stage.client.active, seconds=2)
    assert "restarted" in stage.events[stage.client][-1].message


def test_word_of_a_restart_is_ignored_once_the_true_server_is_heard():
    stage, resets = village(1), []
    other = Stage(Village, 0, serve={"bind": HOME})
    other.network.tap(lambda data, *_: resets.append(data))
    sent = []
    stage.network.tap(lambda data, source, _: sent.append((data, source)))
    stage.frozen = {stage.server}
    stage.run(1.5)
    other.network.inject(*sent[-1], other.server.address)
    other.run(0.1)
    (reset,), (data, address) = resets[-1:], sent[-1]
    assert len(reset) <= len(data)
    stage.frozen = set()
    stage.run(0.5)
    stage.frozen = {stage.server}
    stage.network.inject(reset, stage.server.address, address)
    stage.run(2)
    assert (stage.client.active, stage.client.stats.drops["destination"]) == (True, 1)


def test_the_game_never_has_more_than_max_players():
    stage = Stage(serve={"tick_rate": 1, "max_players": 1})
    stage.client.send(Say(1))
    stage.client.close()
    stage.run(0.1)
    stage.join()
    assert [(list(tick.players), len(tick.commands)) for tick in stage.game.ticks[-2:]] == [
        ([0], 1),
        ([1], 0),
    ]


@pytest.mark.parametrize("start", [tw.serve, tw.host])
def test_a_recording_cannot_take_the_place_of_the_autosave(start, tmp_path):
    with pytest.raises(tw.Error, match="same file"):
        start(Village, record=tmp_path / "w", autosave=f"{tmp_path}/./w", network=tw.testing.Network())
    assert not list(tmp_path.iterdir())
