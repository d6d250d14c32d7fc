"""A modified player that collects the votes, or the handover, and never takes over."""

import pytest

import tickwire as tw
from tests.match.games import Say
from tests.match.test_faulty_voters import modify
from tickwire.lockstep.election import Election, Won, lease_seconds, round_seconds
from tickwire.lockstep.messages import MatchConfig

TIMEOUT = 2
CONFIG = MatchConfig(30, 0, 0, TIMEOUT, 1.0, 4, 0, b"")


def holding_back(until=lambda: False):
    """It stands for good, and keeps its first victory to itself `until` that is true."""
    poll, victories = Election.poll, []

    def stall(self, now, has_game):
        if not victories and isinstance(result := poll(self, now, has_game), Won):
            victories.append(result)
        elif not victories:
            return result
        return victories[0] if until() else None

    return Election, "poll", stall


def check_one_successor(table, others, *, ignoring):
    changes = [table.events(other, tw.HostChanged | tw.Ended) for other in others]
    assert changes == [[tw.HostChanged(others[-1].player)]] * len(others)
    table.crash(ignoring)
    others[0].send(Say("still here"))
    table.until(lambda: others[-1].game.texts(others[0].player) == ["still here"])
    table.settle(*others)


@pytest.mark.parametrize("how", ["crash", "close"])
@pytest.mark.parametrize(
    ("players", "settings"), [(4, {"timeout": TIMEOUT}), (5, {"timeout": 30, "absent_after": 1})]
)
def test_the_others_pass_over_a_player_who_never_takes_over(table, monkeypatch, how, players, settings):
    host, staller, *others = table.start(players, **settings)
    table.crash(host) if how == "crash" else host.close()
    update = modify(table, monkeypatch, staller, holding_back())
    table.until(lambda: update() or all(table.events(each, tw.HostChanged | tw.Ended) for each in others))
    check_one_successor(table, others, ignoring=staller)


@pytest.mark.parametrize("frames", [-3, 0, 3, 118, 121, 123, 125, 130])
def test_votes_that_are_used_late_do_not_split_the_others(table, monkeypatch, frames):
    """The first three are about the end of the round, and the rest about the opening of the next."""
    host, staller, *others = table.start(5, timeout=TIMEOUT)
    table.crash(host)
    wakes_at = table.net.now + TIMEOUT + round_seconds(CONFIG, 0) + frames / 60
    update = modify(table, monkeypatch, staller, holding_back(lambda: table.net.now > wakes_at))
    table.run(wakes_at - table.net.now + lease_seconds(CONFIG) + 1, update)
    (change,) = {tuple(table.events(other, tw.HostChanged | tw.Ended)) for other in others}
    assert change in [(tw.HostChanged(1),), (tw.HostChanged(4),)]
    assert change == (tw.HostChanged(1),) or frames > 3
