"""A modified player that collects the votes, or the handover, and never takes over."""

import pytest

import tickwire as tw
from tests.match.games import Say
from tests.match.test_faulty_voters import modify
from tickwire.lockstep import messages
from tickwire.lockstep.election import Election, Won, lease_seconds, round_seconds
from tickwire.match import migration

TIMEOUT = 2
CONFIG = messages.MatchConfig(30, 0, 0, TIMEOUT, 1.0, 4, 0, b"")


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


@pytest.mark.parametrize("frames", [124, 126])
def test_withdrawn_votes_do_not_draw_away_one_who_has_voted_again(table, monkeypatch, frames):
    """Its welcome comes once the next round has opened. Any sooner, it would still be the elected host."""
    host, staller, *others = table.start(5, timeout=TIMEOUT)
    table.crash(host)
    wakes_at = table.net.now + TIMEOUT + round_seconds(CONFIG, 0) + frames / 60
    admit = migration.admit_migrating

    def admit_only_one(host, mesh):
        mesh.accepted = [each for each in mesh.accepted if each.player == 2]
        admit(host, mesh)

    patches = holding_back(lambda: table.net.now > wakes_at), (migration, "admit_migrating", admit_only_one)
    table.run(wakes_at - table.net.now + 3, modify(table, monkeypatch, staller, *patches))
    check_one_successor(table, others, ignoring=staller)


def test_an_honest_candidate_that_is_kept_waiting_past_its_round_does_not_win_beside_the_next(
    table, monkeypatch
):
    host, candidate, informed, *others = table.start(5, timeout=10, absent_after=1)
    table.net.partition([host, informed])
    host.send(Say("last words"))
    table.run(0.25)
    table.net.heal()
    table.crash(host)
    encode = messages.encode

    def keep_the_tail(message):
        return encode(messages.TailRequest(0, 0) if isinstance(message, messages.Tail) else message)

    table.run(22, modify(table, monkeypatch, informed, (messages, "encode", keep_the_tail)))
    for session in (candidate, *others):
        assert table.events(session, tw.HostChanged | tw.Ended) == [tw.HostChanged(4)]
