"""A new host does not take over from a voter what no correct peer could have said."""

import pytest
from msgspec.structs import replace

import tickwire as tw
from tests.match.games import Diary, Say
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_COMMANDS_PER_TICK, MAX_PLAYERS
from tickwire.lockstep.log import Agreed, Joined, Left, Pause, SealedTick, Unpause
from tickwire.model.declaration import spec_of

LARGEST_COUNT = 2**53
FORGED = spec_of(Diary).commands.encode(Say("forged"))


def lose_the_host(table, monkeypatch, kind, change):
    """Only the last player hears the host's last ticks, and its messages of `kind` go through `change`."""
    host, winner, bystander, informed = table.start(4, timeout=1)
    table.net.partition([host, informed])
    host.send(Say("last words"))
    table.run(0.25)
    table.net.heal()
    table.crash(host)
    true_encode, changed = m.encode, []

    def encode(message):
        if isinstance(message, kind):
            changed.append(message)
            message = change(message)
        return true_encode(message)

    def update_informed():
        with monkeypatch.context() as patch:
            patch.setattr(m, "encode", encode)
            table.update(informed)

    table.frozen.add(informed)
    table.run(3, update_informed)
    assert changed
    return winner, bystander


def ending_in(*ticks):
    return lambda tail: replace(tail, ticks=[*tail.ticks, *ticks])


def with_notices(*notices):
    return ending_in(SealedTick((), notices))


IMPOSSIBLE_TAILS = {
    "an ill-typed command": ending_in(SealedTick(((3, b"\x92\x01\x05"),))),
    "a stranger's command": ending_in(SealedTick(((9, FORGED),))),
    "a command beside its sender's leave": ending_in(
        SealedTick(((3, FORGED),), (Left(3, tw.EndReason.closed),))
    ),
    "more commands than a tick takes": ending_in(SealedTick(((3, FORGED),) * (MAX_COMMANDS_PER_TICK + 1))),
    "more ticks than a router keeps": ending_in(*[SealedTick()] * 4000),
    "more notices than a seal holds": with_notices(*[Unpause(0)] * 100_000),
    "an id beyond the seats": with_notices(Pause(LARGEST_COUNT)),
    "a long name": with_notices(Joined(5, "x" * 1000, bytes(32))),
    "a short key": with_notices(Joined(5, "x", b"")),
    "a round to come": with_notices(Agreed(1000, 0)),
}


def check_play_goes_on(table, winner, bystander):
    assert table.events(bystander, tw.HostChanged | tw.Ended) == [tw.HostChanged(winner.player)]
    bystander.send(Say("still here"))
    game = table.settle(winner, bystander)
    assert game.texts(bystander.player) == ["still here"]
    return game


def test_a_possible_tail_is_adopted(table, monkeypatch):
    survivors = lose_the_host(table, monkeypatch, m.Tail, ending_in(SealedTick(((3, FORGED),))))
    game = check_play_goes_on(table, *survivors)
    assert (game.texts(0), game.texts(3)) == (["last words"], ["forged"])


@pytest.mark.parametrize("flaw", IMPOSSIBLE_TAILS)
def test_an_impossible_tail_is_left_out(table, monkeypatch, flaw):
    survivors = lose_the_host(table, monkeypatch, m.Tail, IMPOSSIBLE_TAILS[flaw])
    assert check_play_goes_on(table, *survivors).texts(0) == []


@pytest.mark.parametrize(
    "claim",
    [{"epoch": LARGEST_COUNT}, {"handover": m.Handover(3, (3,) * (MAX_PLAYERS + 1))}],
    ids=["the last epoch", "more awaited than can play"],
)
def test_an_impossible_status_does_not_stop_the_others(table, monkeypatch, claim):
    survivors = lose_the_host(table, monkeypatch, m.ElectionStatus, lambda status: replace(status, **claim))
    check_play_goes_on(table, *survivors)
