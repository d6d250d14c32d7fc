"""Play stays even on slow computers and bad links."""

from dataclasses import dataclass
from itertools import count, pairwise

import pytest

import tickwire as tw
from tests.match.games import Keys, Say
from tests.match.table import FRAME_SECONDS, Table


def watch(table, session, seconds):
    """Its ticks a second, and the longest time for which it showed one tick."""
    times = {}
    table.run(seconds, lambda: times.setdefault(session.tick, table.net.now))
    gaps = [later - earlier for earlier, later in pairwise([*times.values(), table.net.now])]
    return (max(times) - min(times)) / seconds, max(gaps)


@tw.game()
class Heavy:
    """The test charges its steps to the network's clock."""

    on_step = None

    def __init__(self, setup):
        self.ticks = 0

    def step(self, tick):
        self.ticks += 1
        Heavy.on_step()


@pytest.mark.parametrize("step_seconds", [0.009, 0.017, 0.04])
def test_a_step_that_outlasts_its_tick_costs_few_frames(monkeypatch, sync, step_seconds):
    net, draw_seconds = tw.testing.Network(), 0.001
    monkeypatch.setattr(Heavy, "on_step", lambda: net.advance(step_seconds))
    session, frames = tw.host(Heavy, tick_rate=60, sync=sync, network=net), []
    while net.now < 6:
        began = net.now
        session.update()
        net.advance(max(draw_seconds, began + FRAME_SECONDS - net.now))
        frames += [session.tick] * (net.now > 3)
    plain_frames = 3 / max(FRAME_SECONDS, step_seconds + draw_seconds)
    assert len(frames) >= 0.7 * plain_frames
    assert max(later - earlier for earlier, later in pairwise(frames)) <= 2
    assert frames[-1] - frames[0] >= 0.6 * plain_frames


@pytest.mark.parametrize("slow", [0, 2])
def test_all_play_at_the_pace_of_a_machine_that_cannot_keep_up(table, sync, slow):
    sessions = table.start(3, sync=sync)
    table.net.slow(sessions[slow], step=1 / 24)
    table.run(4)
    rate, gap = watch(table, sessions[1], 6)
    assert (rate, gap) == (pytest.approx(23, abs=2), pytest.approx(0.05, abs=0.051))
    assert not table.events(sessions[1], tw.PlayerAbsent)
    table.net.slow(sessions[slow])
    table.run(2)
    assert watch(table, sessions[1], 2)[0] == pytest.approx(30, abs=1)


def test_a_player_who_draws_few_frames_slows_no_rollback_match(table):
    host, guest, slow = table.start(3, sync=tw.Rollback(), tick_rate=60)
    table.net.slow(slow, frame=1 / 8)
    table.run(3)
    assert min(watch(table, session, 4)[0] for session in (host, guest)) >= 0.99 * 60


@pytest.mark.parametrize("latency", [0.2, 0.3, 0.6])
def test_delay_is_back_to_normal_soon_after_a_spike(table, latency):
    _, guest = table.start(2)

    def delay(texts=count()):  # noqa: B008
        guest.send(Say(text := str(next(texts))))
        return table.until(lambda: text in guest.game.texts(1))

    table.run(3)
    normal = max(delay() for _ in range(5))
    table.net.spike(guest, 1, latency=latency)
    table.run(0.5)
    assert delay() > 2 * normal
    table.run(3)
    assert max(delay() for _ in range(5)) <= normal + 1.1 * FRAME_SECONDS


@pytest.mark.parametrize("held", [0, 1])
def test_wifi_holds_inside_the_window_freeze_nobody(held):
    table = Table(latency=0.01)
    sessions = table.start(2, sync=tw.Rollback())
    table.net.hold(sessions[held], 0.15, every=1)
    table.run(2)
    assert max(watch(table, session, 3)[1] for session in sessions) <= 0.051


def test_keys_pressed_in_an_uplink_stall_are_not_played_out_afterwards(table):
    host, guest = table.start(2)
    table.net.hold(guest, 0.9, direction="up")
    for turn in range(27):
        guest.set_input(Keys(fire=turn % 2 == 0))
        table.run(1 / 30)
    guest.set_input(Keys(aim=1.0))
    assert table.until(lambda: host.game.held.get(1) == (False, 1.0)) < 0.25
    table.run(1)
    assert [fire for _, player, fire, _ in host.game.keys if player == 1].count(True) in (1, 2, 3)


@dataclass(frozen=True)
class Pace:
    wait: bool = False


@tw.game(input=Pace)
class Clockwork:
    """It strikes every 20 steps, and a player who waits puts that off."""

    def __init__(self, setup):
        self.steps = self.strikes = 0

    def step(self, tick):
        if not any(pace.wait for pace in tick.inputs.values()):
            self.steps += 1
            if self.steps % 20 == 0:
                self.strikes += 1
                tick.emit("strike")


def test_an_effect_that_a_rollback_moves_is_delivered_once():
    table = Table(Clockwork, latency=0.1)
    host, guest = table.start(2, sync=tw.Rollback(delay=0))
    for _ in range(40):
        guest.set_input(Pace(wait=True))
        guest.set_input(Pace())
        table.run(0.3)
    game = table.settle(host, guest)
    assert host.stats.rollbacks >= 30
    assert [len(table.events(each, tw.Effect)) for each in (host, guest)] == [game.strikes] * 2
