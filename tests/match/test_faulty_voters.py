"""What one player says in an election cannot stop the new host."""

import pytest
from msgspec.structs import replace

import tickwire as tw
from tests.match.games import Say
from tickwire.lockstep import messages as m
from tickwire.lockstep.log import Joined, SealedTick

LARGEST_COUNT = 2**53


def lose_the_host(table, sync, monkeypatch, kind, change):
    """Only the last player hears the host's last ticks, and its messages of `kind` go through `change`."""
    host, winner, bystander, informed = table.start(4, sync=sync, timeout=2)
    table.run(0.5)
    table.net.partition([host, informed])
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
    table.run(5, update_informed)
    assert changed
    return winner, bystander


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (m.Tail, lambda tail: replace(tail, ticks=[*tail.ticks, SealedTick(((3, b"\x92\x01\x05"),))])),
        (m.Tail, lambda tail: replace(tail, ticks=[SealedTick((), (Joined(LARGEST_COUNT, "x", b""),))])),
        (m.Status, lambda status: replace(status, epoch=LARGEST_COUNT)),
    ],
    ids=["an ill-typed command", "the last id", "the last epoch"],
)
def test_the_others_play_on_under_the_new_host(table, sync, monkeypatch, kind, change):
    winner, bystander = lose_the_host(table, sync, monkeypatch, kind, change)
    assert table.events(bystander, tw.HostChanged | tw.Ended) == [tw.HostChanged(winner.player)]
    bystander.send(Say("still here"))
    table.run(3)
    assert table.settle(winner, bystander).texts(bystander.player) == ["still here"]
