"""One modified guest can neither take a match over, nor break it up, nor invent what the old host sealed."""

import pytest
from msgspec.structs import replace

import tickwire as tw
from tests.match.games import Diary, Say
from tickwire.lobby import parse_seat
from tickwire.lockstep import election
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import Election
from tickwire.lockstep.limits import MAX_PLAYERS
from tickwire.lockstep.log import MAX_UNDIGESTED_TICKS, Left, SealedTick
from tickwire.lockstep.proofs import Signer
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


def modify(table, monkeypatch, session, *patches):
    """Returns a function that updates the session with these (owner, name, value) in place."""

    def update():
        with monkeypatch.context() as patch:
            for each in patches:
                patch.setattr(*each)
            table.update(session)

    table.frozen.add(session)
    return update


FORGERIES = {
    "its own command": [SealedTick(((3, FORGED),))],
    "the host's command": [SealedTick(((0, FORGED),))],
    "a leave": [SealedTick((), (Left(2, tw.EndReason.closed),))],
    "a stretch of empty ticks": [SealedTick()] * MAX_UNDIGESTED_TICKS,
}


def check_play_goes_on(table, winner, bystander):
    assert table.events(bystander, tw.HostChanged | tw.Ended) == [tw.HostChanged(winner.player)]
    bystander.send(Say("still here"))
    game = table.settle(winner, bystander)
    assert game.texts(bystander.player) == ["still here"]
    return game


def test_a_true_tail_is_adopted(table, monkeypatch):
    survivors = lose_the_host(table, monkeypatch, m.Tail, lambda tail: tail)
    assert check_play_goes_on(table, *survivors).texts(0) == ["last words"]


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_tail_that_is_not_what_its_proof_says_is_left_out(table, monkeypatch, forgery):
    survivors = lose_the_host(
        table, monkeypatch, m.Tail, lambda tail: replace(tail, ticks=tail.ticks + FORGERIES[forgery])
    )
    assert check_play_goes_on(table, *survivors).texts(0) == []


def with_forged_log(ticks):
    """The peer adds the ticks to its own log once the host is gone, and then signs for that log as usual."""
    is_needed, done = Election.is_needed, []

    def forge(follower):
        if follower.link.closure and not done:
            done.append(True)
            for sealed in ticks:
                follower.log.append(sealed)

    return (
        Election,
        "is_needed",
        staticmethod(lambda follower, mesh: forge(follower) or is_needed(follower, mesh)),
    )


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_voter_cannot_sign_for_ticks_that_the_host_did_not_tag(table, monkeypatch, forgery):
    host, winner, bystander, forger = table.start(4, timeout=1)
    table.run(1)
    last_tick = host.tick
    table.crash(host)
    update = modify(table, monkeypatch, forger, with_forged_log(FORGERIES[forgery]))
    table.until(lambda: update() or table.events(bystander, tw.HostChanged))
    assert winner.tick < last_tick + MAX_UNDIGESTED_TICKS
    table.run(2, update)
    game = check_play_goes_on(table, winner, bystander)
    assert "forged" not in [text for _, _, text, _ in game.said]


def test_a_successor_cannot_hand_on_ticks_that_the_host_did_not_seal(table, monkeypatch):
    host, forger, *others = table.start(4, timeout=1)
    table.run(1)
    table.crash(host)
    table.run(8, modify(table, monkeypatch, forger, with_forged_log(FORGERIES["the host's command"])))
    assert table.events(forger, tw.HostChanged)
    for other in others:
        assert tw.HostChanged(forger.player) not in table.events(other)
        assert not other.game.said


def test_ticks_that_differ_from_a_successors_proof_are_not_run(table, monkeypatch):
    host, forger, other = table.start(3, timeout=1)
    table.net.isolate(other)
    host.send(Say("true"))
    table.run(0.25)
    table.net.heal()
    table.crash(host)
    encode = m.encode

    def swap(message):
        return encode(replace(message, payload=FORGED) if isinstance(message, m.Command) else message)

    table.run(3, modify(table, monkeypatch, forger, (m, "encode", swap)))
    assert table.ending(other).reason is tw.EndReason.protocol
    assert not other.game.said


def test_a_voter_that_never_sends_its_tail_is_waited_for_only_once(table, monkeypatch):
    survivors = lose_the_host(table, monkeypatch, m.Tail, lambda _: m.TailRequest(0, 0))
    check_play_goes_on(table, *survivors)


@pytest.mark.parametrize("signed_by", ["itself", "nobody"])
def test_nobody_leaves_a_host_because_a_guest_says_that_it_has_closed(table, monkeypatch, signed_by):
    host, *others, liar = table.start(4, timeout=5)
    signer, encode, said = Signer(parse_seat(liar.seat)), m.encode, []

    def lie(message):
        if isinstance(message, m.ElectionStatus):
            handover = m.read_handover(signer.handover(message.term, None, 3, (1, 2, 3)))
            if signed_by == "nobody":
                handover = m.Handover((replace(handover.steps[0], signature=bytes(64)),))
            said.append(message := replace(message, handover=handover))
        return encode(message)

    searching = Election, "is_needed", staticmethod(lambda *_: True)
    table.run(3, modify(table, monkeypatch, liar, (m, "encode", lie), searching))
    assert said
    table.frozen.clear()
    table.settle(host, *others, liar)
    assert not any(table.events(other, tw.HostChanged | tw.Stalled) for other in others)


def test_nobody_follows_a_guest_that_elects_itself(table, monkeypatch):
    host, *others, usurper = table.start(4, timeout=2)
    table.crash(host)
    table.frozen.update(others)
    update = modify(table, monkeypatch, usurper, (election, "quorum", lambda _: 1))
    table.until(lambda: update() or table.events(usurper, tw.HostChanged))
    table.frozen.difference_update(others)
    table.run(5, update)
    assert [table.events(other, tw.HostChanged) for other in others] == [[tw.HostChanged(1)]] * 2
    table.settle(*others)


def test_a_player_who_slept_through_two_hosts_follows_the_proofs_to_the_third(table):
    host, first, second, third, sleeper = table.start(5, timeout=20)
    table.frozen.add(sleeper)
    table.run(1.5)
    host.close()
    table.until(lambda: table.events(third, tw.HostChanged))
    table.run(0.5)
    first.close()
    table.until(lambda: len(table.events(third, tw.HostChanged)) == 2)
    table.frozen.clear()
    table.until(lambda: table.events(sleeper, tw.HostChanged))
    assert table.settle(second, third, sleeper).host == second.player


@pytest.mark.parametrize(
    "claim",
    [
        {"epoch": LARGEST_COUNT},
        {"handover": m.Handover((m.HandoverStep(3, (3,) * (MAX_PLAYERS + 1), bytes(64)),))},
    ],
    ids=["the last epoch", "more awaited than can play"],
)
def test_an_impossible_status_does_not_stop_the_others(table, monkeypatch, claim):
    survivors = lose_the_host(table, monkeypatch, m.ElectionStatus, lambda status: replace(status, **claim))
    check_play_goes_on(table, *survivors)
