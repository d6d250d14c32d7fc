import asyncio
import enum
import logging
from collections import Counter
from dataclasses import dataclass

import pytest
from msgspec.structs import replace

import tickwire as tw
from tests.relay.rig import Tally, virtual_relay
from tests.service.games import Do, Guest, Lean, Parlour, Rules, admit
from tests.service.rig import Service
from tickwire.relay import packets
from tickwire.relay.settings import Limits
from tickwire.service.worker import State


@pytest.fixture
def service():
    return Service()


def sizes(players):
    assert [player.ending for player in players if player.ended] == []
    return sorted(Counter(player.client.code for player in players).values())


def test_players_fill_a_room_before_another_opens(service):
    workers = [service.worker(), service.worker()]
    ann, bob, cy = (service.join(name=name) for name in ("Ann", "Bob", "Cy"))
    service.run(0.5)
    assert (ann.company, bob.company, cy.company) == (["Ann", "Bob"], ["Ann", "Bob"], ["Cy"])
    assert [len(worker.rooms) for worker in workers] == [1, 1]
    assert ann.client.stats.route == "relay"


def test_only_players_with_equal_options_meet(service):
    service.worker(max_players=4), service.worker(max_players=4)
    asked = [None, Rules(2, {"a": 0.0, "b": 1}), Rules(), Rules(2, {"b": 1.0, "a": -0.0}), Rules(3)]
    players = service.settle([service.connect(tw.Room(options)) for options in asked])
    codes = [player.client.code for player in players]
    assert [codes.index(code) for code in codes] == [0, 1, 0, 1, 4]
    assert [player.client.options for player in players] == [options or Rules() for options in asked]


class Mods(enum.IntFlag):
    FOG = 1


@dataclass(frozen=True)
class Table:
    level: int = 1
    mods: Mods = Mods(0)  # noqa: RUF009

    def __repr__(self):
        return ("easy", "hard")[self.level]


@tw.game(commands=(Do,), input=Lean, options=Table, replicated=(Guest,))
class Den(Parlour):
    def step(self, tick):
        if tick.commands:
            raise asyncio.CancelledError
        super().step(tick)


def test_flags_that_differ_only_in_bits_without_a_name_are_other_options(service):
    service.worker(game=Den, max_players=4)
    asked = [Table(1, Mods(bits)) for bits in (8, 0, 16)]
    assert [service.join(tw.Room(options), game=Den).client.options for options in asked] == asked


def test_neither_the_repr_of_options_nor_an_error_of_any_class_stops_a_worker(service, caplog):
    caplog.set_level(logging.INFO, "tickwire.serve")
    worker = service.worker(game=Den)
    safe, odd = (service.join(tw.Room(Table(level)), game=Den) for level in (1, 7))
    assert "'level': 7" in caplog.text
    odd.client.send(Do("wave"))
    service.run(1)
    assert (safe.ended, bool(odd.ended), len(worker.rooms)) == (None, True, 1)


@pytest.mark.parametrize(
    "wrong",
    [{"password": None}, {"password": "ward"}, {"ticket": "stolen"}],
    ids=["none", "password", "ticket"],
)
def test_a_player_who_is_refused_gives_up_the_seat_that_was_kept(service, wrong):
    service.worker(password="word", admit=admit)
    right = {"password": "word", "ticket": "paid"}
    first = service.join(**right)
    assert service.join(**right | wrong).ended
    service.run(0.2)
    assert sizes([first, service.join(**right)]) == [2]


def test_a_private_room_takes_only_those_who_have_its_code(service):
    worker = service.worker(max_players=4, public=True)
    owner, other = (service.join(tw.Room(private=True)) for _ in "12")
    assert service.listed() == []
    neighbour = service.join(worker.rooms[0].server.address, relay=None)
    assert "takes only invites" in neighbour.ending
    friend, stranger = service.join(owner.client.code), service.join()
    assert friend.client.code == owner.client.code
    assert sizes([owner, other, friend, stranger]) == [1, 1, 2]
    assert [(match.players, match.max_players) for match in service.listed()] == [(1, 4)]


@pytest.mark.parametrize("loss", [0, 0.1])
def test_a_crowd_is_packed_into_rooms_and_shared_among_workers(loss):
    service = Service(tw.testing.Network(latency=0.02, jitter=0.01, loss=loss, duplicate=loss))
    workers = [service.worker(max_players=4) for _ in "123"]
    players = service.settle([service.connect() for _ in range(36)])
    assert sizes(players) == [4] * 9
    assert [len(worker.rooms) for worker in workers] == [3, 3, 3]


def test_a_new_room_goes_to_the_worker_that_is_least_full(service):
    large, small = service.worker(limits={"rooms": 30}), service.worker(limits={"rooms": 10})
    for _ in range(8):
        service.join(tw.Room(private=True))
    assert (len(large.rooms), len(small.rooms)) == (6, 2)


def test_a_worker_that_is_short_of_time_gets_no_new_room_while_another_has_some(service):
    class Slow(Parlour):
        def step(self, tick):
            service.net.advance(0.1)

    Slow.__name__ = "Parlour"
    slow = service.worker(game=tw.game(commands=(Do,), input=Lean, options=Rules, replicated=(Guest,))(Slow))
    service.join(tw.Room(private=True))
    service.run(3)
    quick = service.worker()
    for _ in range(3):
        service.join(tw.Room(private=True))
    assert (len(slow.rooms), len(quick.rooms)) == (1, 3)


def test_a_seat_is_kept_for_its_player_against_a_friend_with_the_code(service):
    worker = service.worker()
    first, late = service.join(), service.connect()
    service.run(1, lambda: worker.rooms[0].reservations)
    service.kill(late)
    assert "on their way" in service.join(first.client.code).ending
    assert sizes(service.settle([first, service.add(late)])) == [2]


@pytest.mark.parametrize("fate", ["finished", "killed"])
def test_a_player_whose_room_goes_while_it_is_on_its_way_gets_another(service, fate):
    worker = service.worker()
    first, late = service.join(), service.connect(name="Bob")
    late.client.set_input(Lean(True))
    service.run(1, lambda: worker.rooms[0].reservations)
    service.kill(late)
    first.client.send(Do("end")) if fate == "finished" else service.kill(worker)
    service.worker()
    service.run(0.5)
    service.settle([service.add(late)])
    service.run(0.5)
    assert (late.ended, late.client.latest.entities) == (None, {0: Guest("Bob", 0, True)})


def test_a_seat_that_nobody_takes_is_freed_and_its_room_closed(service):
    worker = service.worker()
    gone = service.connect()
    service.run(1, lambda: worker.rooms)
    service.kill(gone)
    service.run(16, lambda: not worker.rooms)


def test_an_empty_room_waits_a_moment_for_its_players_and_for_no_stranger(service):
    worker = service.worker()
    first = service.join(name="Ann").client
    code, seat = first.code, first.seat
    first.close()
    service.run(1)
    assert service.listed() == []
    stranger, back = service.join(), service.join(code, seat=seat)
    assert (back.company, sizes([stranger, back])) == (["Ann"], [1, 1])
    stranger.client.close(), back.client.close()
    assert service.run(6, lambda: not worker.rooms) > 4.9
    service.run(0.1)
    assert len(service.relay.forwarder.rooms) == 0


@pytest.mark.parametrize(
    ("what", "reason"), [("raise secret", "error"), ("exit", "closed"), ("end", "finished")]
)
def test_what_ends_one_room_leaves_the_others_running(service, caplog, what, reason):
    worker = service.worker()
    doomed, safe = (service.join(tw.Room(private=True)) for _ in "12")
    doomed.client.send(Do(what))
    safe.client.send(Do("wave"))
    service.run(1)
    assert doomed.ended.reason == reason
    assert "secret" not in doomed.ending
    assert ("ValueError: raise secret" in caplog.text) == (reason == "error")
    assert (safe.client.latest.entities[0].commands, len(worker.rooms)) == (1, 1)
    assert not service.join().ended


def test_options_on_which_the_game_fails_cost_only_their_player(service):
    worker = service.worker()
    assert service.join(tw.Room(Rules(0))).ending.startswith("error: the game raised")

    def spoil_options(data, source, destination):
        if isinstance(seek := packets.decode(data), packets.Seek):
            service.net.inject(packets.encode(replace(seek, options=b"\xc1")), source, destination)
        return not isinstance(seek, packets.Seek)

    service.net.tap(spoil_options)
    assert "could not read the room's options" in service.join().ending
    service.net.tap(None)
    assert (service.join().ended, len(worker.rooms)) == (None, 1)


def test_a_draining_worker_takes_no_stranger_and_closes_with_its_last_room(service):
    old = service.worker(max_players=3)
    player = service.join()
    new = service.worker()
    old.drain()
    stranger, friend = service.join(), service.join(player.client.code)
    assert (sizes([player, stranger, friend]), len(new.rooms), old.active) == ([1, 2], 1, True)
    player.client.close(), friend.client.close()
    service.run(0.5, lambda: not old.active)
    assert stranger.client.active


def test_a_drain_has_a_deadline_at_which_players_are_told(service):
    worker = service.worker(limits={"drain_seconds": 7})
    player = service.join()
    worker.drain()
    assert "full or stopping" in service.join().ending
    service.run(3, lambda: player.ended)
    assert (player.ending, worker.active) == ("closed: the server was closed", False)


@pytest.mark.parametrize("punch", [False, True])
@pytest.mark.parametrize("moment", [2.0, 2.3, 2.6, 2.9])
def test_a_killed_workers_players_are_told_and_its_rooms_leave_the_list(moment, punch):
    service = Service(tw.testing.Network(latency=0.05))
    worker = service.worker(max_players=3, punch=punch)
    first = service.join(punch=punch)
    players = [first, service.join(first.client.code)]
    service.run(moment)
    assert len(service.listed()) == 1
    spare = service.worker()
    service.kill(worker)
    newcomer = service.connect()
    service.run(4.5, lambda: all(player.ended for player in players))
    assert first.ending.startswith("timeout: the server has stopped")
    service.settle([newcomer])
    assert (newcomer.ended, len(spare.rooms)) == (None, 1)
    assert [match.max_players for match in service.listed()] == [2]


def test_neither_a_players_own_outage_nor_a_short_freeze_passes_for_a_dead_worker(service):
    worker = service.worker()
    player = service.join()
    service.net.isolate(player.client)
    service.run(8)
    service.net.heal()
    service.run(1)
    service.kill(worker)
    service.run(2)
    service.add(worker)
    player.client.send(Do("wave"))
    service.run(5)
    assert (player.ended, player.client.latest.entities[0].commands) == (None, 1)


def test_rooms_and_workers_outlive_a_restart_of_their_relay(service, caplog):
    worker = service.worker()
    player = service.join()
    service.relay.close()
    service.kill(service.relay)
    service.run(7)
    assert (worker.state, caplog.text.count("no new rooms can open")) == (State.CUT_OFF, 1)
    service.add(virtual_relay(service.net, service.relay.address[0], token="key"))
    service.run(2)
    assert sizes([player, service.join()]) == [2]


def test_a_player_with_several_relays_takes_one_seat_and_passes_over_a_dead_one():
    net = tw.testing.Network(latency=0.01)
    dead, bare, *others = relays = [virtual_relay(net, token="key") for _ in range(4)]
    service = Service(net, relays)
    workers = [service.worker(relay) for relay in others]
    service.kill(dead)
    assert not service.join(relay=[dead.name, *(each.name for each in others)]).ended
    assert sum(len(worker.rooms) for worker in workers) == 1
    assert not service.join(relay=[bare.name, others[1].name]).ended


def test_the_first_frame_comes_within_a_second_at_a_round_trip_of_100_ms(service):
    service.worker()
    player = service.connect()
    service.net.link(player.client, latency=0.05)
    service.run(1, lambda: player.client.latest)


def test_a_player_learns_why_there_is_no_seat(service):
    assert service.join().ending.startswith("unreachable: no worker on the relay")
    service.worker(limits={"rooms": 1}, max_players=1)
    assert "no worker" in service.join(game=Tally).ending
    newer = tw.game(commands=(Do,), input=Lean, options=Rules, replicated=(Guest,), version="2")(
        type("Parlour", (Parlour,), {})
    )
    assert service.join(game=newer).ending.startswith("version: ")
    assert not service.join().ended
    assert service.join().ending.startswith("full: every worker")
    assert "no answer from the relay" in service.join(relay="192.0.2.9:1").ending


def test_a_seat_from_the_relay_stands_in_for_neither_the_password_nor_the_ticket(service):
    service.worker(password="word", admit=admit, max_players=8)
    assert service.join(ticket="paid").ended.reason == "password"
    assert service.join(password="word").ending == "refused: Buy the game first."
    assert service.join(tw.Room(private=True), password="word", ticket="paid", name="Ann").company == ["ANN"]


class OneHome:
    """The network as seen from behind one global address."""

    def __init__(self, net):
        self.net = net

    def __getattr__(self, name):
        return getattr(self.net, name)

    def open(self, bind, port):
        return self.net.open("11.0.0.1", port)


def test_one_address_on_the_internet_cannot_take_all_the_rooms(service):
    service.worker(limits={"address_rooms": 2})
    endings = [service.join(tw.Room(private=True), network=OneHome(service.net)).ending for _ in "123"]
    assert endings[:2] == [None, None]
    assert "--max-address-rooms" in endings[2]
    assert not service.join().ended
    assert not service.join(network=OneHome(service.net)).ended


def test_rooms_that_fail_at_once_count_against_their_address_for_a_while(service):
    service.worker(limits={"address_rooms": 2})
    reasons = [service.join(tw.Room(Rules(0)), network=OneHome(service.net)).ended.reason for _ in "123"]
    assert reasons == ["error", "error", "full"]
    service.run(6)
    assert not service.join(network=OneHome(service.net)).ended


def test_the_relays_limits_for_one_address_do_not_bind_a_worker():
    service = Service(limits=Limits(address_rooms=2, address_peers=2))
    service.worker(bind="10.9.9.9")
    assert sizes([service.join(tw.Room(private=True)) for _ in range(4)]) == [1] * 4


def test_each_room_is_recorded_to_its_own_file(service, tmp_path, caplog):
    caplog.set_level(logging.INFO, "tickwire.serve")
    worker = service.worker(record=tmp_path)
    for name in ("Ann", "Bob"):
        service.join(tw.Room(private=True), name=name)
    worker.close()
    played = [tw.Playback(path, Parlour) for path in tmp_path.iterdir() if path.name in caplog.text]
    assert sorted(each.seek(each.ticks)[0].name for each in played) == ["Ann", "Bob"]


@pytest.mark.parametrize(
    ("room", "settings", "words"),
    [
        (lambda: tw.Room(), {"relay": None}, "needs the relay"),
        (lambda: tw.Room(), {"spectate": True}, "give the room's code"),
        (lambda: tw.Room("hard"), {}, "options"),
        (lambda: tw.Room(private="no"), {}, "True or False"),
        (lambda: tw.Room(Rules(1, {"x" * 1000: 0.0})), {}, "over the limit of 1,000"),
    ],
)
def test_a_wrong_request_is_an_error_at_the_call(service, room, settings, words):
    with pytest.raises(tw.Error, match=words):
        service.connect(room(), **settings)


def test_the_largest_options_fit(service):
    service.worker()
    options = Rules(1, {"x" * 982: 0.0})
    assert service.join(tw.Room(options)).client.options == options


def test_tw_join_says_that_rooms_are_for_tw_connect(service):
    with pytest.raises(tw.Error, match=r"tw\.connect"):
        tw.join(Parlour, tw.Room(), relay=service.relay.name, network=service.net)
