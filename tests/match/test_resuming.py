"""A resumed match is no more open than the saved one, and a seat's secret outranks its name."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import pytest

import tickwire as tw
from tests.match.games import Say
from tests.match.internet import ABROAD, HOME, at
from tests.match.table import Table
from tests.match.test_access import PASSWORD, outcome
from tickwire.lobby.seats import MAX_SEAT_KEYS

SAMPLES = Path(__file__).parent / "samples"


def resumed(save, **settings):
    table = Table(seed=len(save))
    return table, table.host(resume=save, bind=HOME, name=None, **settings)


def saved_with(*names, **settings):
    table = Table()
    host = table.host(players=1 + len(names), bind=HOME, **settings)
    guests = [table.join(host.invite, name=name) for name in names]
    table.until(lambda: all(guest.confirmed_tick for guest in guests))
    return table, host, *guests


def test_a_save_is_the_same_whatever_the_password():
    def save(password):
        table, _, guest = saved_with("Ann", password=password)
        table.run(0.5)
        return zlib.decompress(guest.save().split(b"\n", 1)[1])

    assert save(PASSWORD) == save("another")


@pytest.mark.parametrize("saver", ["host", "guest", "spectator"])
def test_a_match_that_had_a_password_takes_only_its_invite_and_seats(saver):
    table, host, guest = saved_with("Ann", password=PASSWORD, max_players=4, spectators=1)
    watcher = table.join(host.invite, spectate=True)
    table.until(lambda: watcher.game)
    save = {"host": host, "guest": guest, "spectator": watcher}[saver].save()
    later, again = resumed(save)
    for password in (None, PASSWORD):
        assert outcome(later, later.join(password=password)).reason is tw.EndReason.password
    assert outcome(later, later.join(again.invite)) is None
    assert outcome(later, later.join(seat=(host if saver == "guest" else guest).seat)) is None
    still_later, _ = resumed(again.save())
    assert outcome(still_later, still_later.join()).reason is tw.EndReason.password
    with pytest.raises(tw.Error, match="had a password"):
        resumed(save, public=True)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_save_with_a_password_opens_to_its_invite_and_seat_and_to_nobody_else(version):
    invite, seat = (SAMPLES / f"version-{version}-password.txt").read_text().split()
    table, host = resumed((SAMPLES / f"version-{version}-password.save").read_bytes(), max_players=4)
    assert outcome(table, table.join(password="sesame")).reason is tw.EndReason.password
    ann, newcomer = table.join(invite, seat=seat), table.join(invite)
    assert [outcome(table, ann), outcome(table, newcomer), ann.player, host.game.hp] == [None, None, 1, 93]
    assert b"password" not in zlib.decompress(host.save().split(b"\n", 1)[1])


def test_a_spectators_save_of_the_first_format_is_taken_to_have_had_a_password():
    table, host = resumed((SAMPLES / "version-1-spectator.save").read_bytes(), max_players=4)
    assert outcome(table, table.join()).reason is tw.EndReason.password
    assert (outcome(table, table.join(host.invite)), host.game.hp) == (None, 93)


@pytest.mark.parametrize("saver", [0, 1])
def test_a_match_that_took_no_new_players_resumes_so(saver):
    table, *sessions = saved_with("Ann", max_players=4)
    sessions[0].accepting = False
    table.run(0.2)
    later, host = resumed(sessions[saver].save())
    assert (outcome(later, later.join(host.invite)).reason, host.accepting) == (tw.EndReason.full, False)
    assert outcome(later, later.join(seat=sessions[1 - saver].seat)) is None


def test_a_public_match_resumes_public_only_if_asked():
    _, host, _ = saved_with("Ann", max_players=4, public=True)
    for public in (False, True):
        later, _ = resumed(host.save(), public=public)
        assert (outcome(later, later.join(network=at(later.net, ABROAD))) is None) == public


@dataclass(frozen=True)
class Board:
    size: int = 8


@tw.game(options=Board)
class Chess:
    def __init__(self, setup):
        self.names = {}

    def step(self, tick):
        self.names = {player: each.name for player, each in tick.players.items()}


@pytest.mark.parametrize(
    "change", [{"options": Board(9)}, {"options": Board()}, {"seed": 2}, {"tick_rate": 30}], ids=str
)
def test_what_a_save_has_fixed_may_be_repeated_and_not_changed(change):
    table, settings = Table(Chess), {"options": Board(10), "seed": 1, "tick_rate": 20}
    (host,) = table.start(1, **settings)
    assert table.host(resume=host.save(), **settings).active
    with pytest.raises(tw.Error, match=f"{next(iter(change))}= cannot change a saved match"):
        table.host(resume=host.save(), **settings | change)


@pytest.mark.parametrize(("name", "shown"), [(None, "host"), ("Ann", "Ann")])
def test_the_host_resumes_under_the_name_that_it_gives(name, shown):
    table = Table(Chess)
    (host,) = table.start(1)
    again = table.host(resume=host.save(), name=name)
    table.run(0.2)
    assert (again.roster[0].name, again.game.names) == (shown, {0: shown})


@pytest.mark.parametrize("between", ["nothing", "a pause", "a new host", "another save"])
def test_a_claim_by_name_yields_to_the_seats_secret(between):
    _, host, ann, bob = saved_with("Ann", "Bob")
    table, again = resumed(host.save(), players=3)
    other = table.join(seat=bob.seat)
    table.until(lambda: other.player is not None)
    claimant = table.join(host.invite, name="Ann")
    assert (outcome(table, claimant), claimant.player) == (None, ann.player)
    table.run(0.5)
    if between == "a pause":
        table.settle(again, other, claimant)
    elif between == "a new host":
        table.crash(claimant)
        table.run(1.5)
        again.close()
        table.until(lambda: table.events(other, tw.HostChanged))
        again = other
    elif between == "another save":
        table, again = resumed(again.save())
    owner = table.join(again.invite, seat=ann.seat)
    assert (outcome(table, owner), owner.player) == (None, ann.player)
    if between in ("nothing", "a pause"):
        assert table.ending(claimant).reason is tw.EndReason.refused
    assert outcome(table, table.join(again.invite, seat=claimant.seat)).reason is tw.EndReason.password
    again.unpause()
    owner.send(Say("mine"))
    table.until(lambda: again.game.texts(ann.player) == ["mine"])


def test_one_who_claims_by_name_every_evening_keeps_the_latest_secret_against_a_namesake():
    _, host, ann = saved_with("Ann")
    secrets = [ann.seat]
    for _ in range(MAX_SEAT_KEYS + 2):
        table, host = resumed(host.save(), players=2)
        claimant = table.join(host.invite, name="Ann")
        table.until(lambda claimant=claimant: claimant.game)
        table.run(0.3)
        secrets.append(claimant.seat)
    for secret in (secrets[-2], secrets[0]):
        assert outcome(table, table.join(seat=secret)) is None


def test_a_name_that_two_seats_have_claims_neither():
    _, host, *sams = saved_with("Sam", "Sam")
    table, _ = resumed(host.save())
    refusal = outcome(table, table.join(host.invite, name="Sam"))
    assert (refusal.reason, "seat=" in refusal.message) == (tw.EndReason.refused, True)
    first = table.join(seat=sams[1].seat)
    assert outcome(table, first) is None
    second = table.join(host.invite, name="Sam")
    assert (outcome(table, second), first.player, second.player) == (None, sams[1].player, sams[0].player)


def test_a_name_claims_the_seat_that_was_playing_and_never_a_kicked_one():
    table, host, gone, pest = saved_with("Sam", "Max", max_players=4)
    gone.close()
    host.kick(pest.player)
    playing = table.join(host.invite, name="Sam")
    table.until(lambda: playing.game)
    later, _ = resumed(host.save())
    sam, namesake = later.join(host.invite, name="Sam"), later.join(host.invite, name="Max")
    assert [outcome(later, sam), outcome(later, namesake)] == [None, None]
    assert (sam.player, namesake.player) == (playing.player, playing.player + 1)
