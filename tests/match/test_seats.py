"""The holder of a seat's secret gets that seat, whatever became of one who claimed it by name."""

import pytest

import tickwire as tw
from tests.match.games import Say
from tests.match.table import Table
from tests.match.test_access import outcome
from tests.match.test_resuming import Chess, resumed, saved_with
from tests.relay.rig import virtual_relay
from tickwire.lobby import Invite
from tickwire.lockstep import membership


def enter(table, address=None, **arguments):
    session = table.join(address, **arguments)
    assert outcome(table, session) is None
    table.run(0.4)
    return session


def refusal(table, address=None, **arguments):
    ended = outcome(table, table.join(address, **arguments))
    return ended and ended.reason


def claimed(**settings):
    """A resumed match of three, in which somebody has taken Ann's seat by giving her name."""
    _, host, ann, bob = saved_with("Ann", "Bob")
    table, host = resumed(host.save(), **settings)
    return table, host, enter(table, seat=bob.seat), enter(table, host.invite, name="Ann"), ann


def check_owner_plays(table, address, ann):
    owner = enter(table, address, seat=ann.seat)
    assert owner.player == ann.player
    owner.unpause()
    owner.send(Say("mine"))
    table.until(lambda: owner.game.texts(ann.player) == ["mine"])
    return owner


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("then", ["nothing", "a new host", "another save"])
def test_kicking_one_who_came_by_name_leaves_the_seat_to_its_owner(then, paused):
    table, host, bob, claimant, ann = claimed()
    old_invite = host.invite
    if paused:
        table.settle(host, bob, claimant)
    host.kick(claimant.player)
    table.run(0.3)
    assert table.ending(claimant).reason is tw.EndReason.kicked
    assert host.invite != old_invite
    token = Invite.parse(host.invite).token
    if then == "a new host":
        host.close()
        table.until(lambda: table.events(bob, tw.HostChanged))
        host = bob
    elif then == "another save":
        table, host = resumed(host.save())
    assert Invite.parse(host.invite).token == token
    assert refusal(table, host.invite, seat=claimant.seat) is tw.EndReason.kicked
    check_owner_plays(table, host.invite, ann)
    assert refusal(table, host.invite, seat=claimant.seat) is tw.EndReason.kicked


@pytest.mark.parametrize("hold_seats", [True, False])
def test_a_claimant_who_is_kicked_before_its_first_tick_leaves_no_mark_on_the_seat(hold_seats):
    table, host, ann = saved_with("Ann")
    table.settle(host, ann)
    table, host = resumed(host.save(), hold_seats=hold_seats)
    host.kick(enter(table, host.invite, name="Ann").player)
    host.unpause()
    table.run(0.5)
    table, host = resumed(host.save())
    check_owner_plays(table, host.invite, ann)


def test_a_second_kick_ends_the_seat_and_frees_its_place():
    table, host, _, claimant, ann = claimed()
    host.kick(claimant.player)
    table.run(0.3)
    assert refusal(table, host.invite) is tw.EndReason.full
    host.kick(claimant.player)
    assert refusal(table, host.invite, seat=ann.seat) is tw.EndReason.kicked
    assert refusal(table, host.invite) is None


def test_one_kick_frees_a_seat_that_nobody_has_come_for():
    _, host, _, claimant, ann = claimed()
    table, host = resumed(host.save())
    host.kick(ann.player)
    assert {refusal(table, seat=each.seat) for each in (ann, claimant)} == {tw.EndReason.kicked}
    assert refusal(table, host.invite, name="Cy") is None


@pytest.mark.parametrize("fate", ["never comes", "quits", "crashes"])
def test_no_newcomer_takes_the_place_before_the_owner_has_come(monkeypatch, fate):
    monkeypatch.setattr(membership, "SEAT_HOLD_SECONDS", 1)
    _, host, ann = saved_with("Ann")
    table, host = resumed(host.save(), timeout=1)
    if fate != "never comes":
        claimant = enter(table, host.invite, name="Ann")
        claimant.close() if fate == "quits" else table.crash(claimant)
    table.run(4)
    assert refusal(table, host.invite, name="Cy") is tw.EndReason.full
    check_owner_plays(table, host.invite, ann).close()
    table.run(0.5)
    assert refusal(table, host.invite, name="Cy") is None


def test_one_who_came_by_name_and_quit_can_come_by_name_again():
    table, host, _, claimant, ann = claimed()
    claimant.close()
    table.run(0.5)
    rivals = [table.join(host.invite, name="Ann") for _ in range(2)]
    assert [outcome(table, each) is None for each in rivals].count(True) == 1
    assert {each.player for each in rivals} == {ann.player, None}


@pytest.mark.parametrize("relayed", [False, True])
@pytest.mark.parametrize("company", [False, True])
def test_a_claimant_who_has_become_the_host_gives_way_to_the_owner(company, relayed):
    _, host, *guests = saved_with("Ann", "Bob")
    ann, bob = sorted(guests, key=lambda guest: guest.player)
    table, save, name = Table(seed=3), host.save(), host.roster[ann.player].name
    relay = virtual_relay(table.net)
    frame = table.frame
    table.frame = lambda: (relay.update(), frame())
    host = table.host(resume=save, relay=relay.name if relayed else None)
    claimant = enter(table, host.invite, name=name)
    others = [enter(table, host.invite, seat=bob.seat)] if company else []
    claimant.send(Say("hit"))
    host.close()
    table.until(lambda: table.events(claimant, tw.HostChanged))
    table.run(0.5)
    owner = enter(table, claimant.invite, seat=ann.seat)
    assert (owner.player, table.ending(claimant).reason) == (ann.player, tw.EndReason.refused)
    assert refusal(table, owner.invite, seat=claimant.seat) is tw.EndReason.password
    others.append(enter(table, owner.invite, seat=host.seat))
    game = table.settle(owner, *others)
    assert (game.texts(ann.player), game.host) == (["hit"], (bob if company else ann).player)


def test_whoever_resumes_a_save_keeps_its_seat_while_hosting():
    _, _, _, claimant, ann = claimed()
    table, host = resumed(claimant.save())
    assert refusal(table, seat=ann.seat) is tw.EndReason.full
    assert host.active


def test_a_resumed_match_takes_no_more_than_max_players():
    _, host, ann, bob = saved_with("Ann", "Bob")
    table, _ = resumed(host.save(), max_players=2)
    assert [refusal(table, seat=each.seat) for each in (ann, bob, ann)] == [None, tw.EndReason.full, None]


@pytest.mark.parametrize("how", ["quits", "crashes"])
@pytest.mark.parametrize(("name", "shown"), [(None, "guest1"), ("Ann", "Ann")])
def test_a_player_returns_under_the_name_that_it_gives(tmp_path, sync, how, name, shown):
    table = Table(Chess)
    host, guest = table.start(2, sync=sync, record=tmp_path / "replay")
    guest.close() if how == "quits" else table.crash(guest)
    table.run(0.3)
    back = enter(table, seat=guest.seat, name=name)
    assert (host.roster[1].name, table.settle(host, back).names[1]) == (shown, shown)
    assert len(table.events(host, tw.PlayerJoined)) == (3 if how == "quits" else 2)
    host.close()
    replay = tw.Replay(tmp_path / "replay", Chess)
    replay.seek(replay.ticks)
    assert replay.game.names[1] == shown


def test_a_new_name_is_no_new_arrival_for_the_game(table):
    host, guest = table.start(2)
    table.crash(guest)
    assert len(table.settle(host, enter(table, seat=guest.seat, name="Ann")).seats) == 2
