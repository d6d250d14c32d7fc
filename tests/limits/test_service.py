"""Rooms on demand: the relay's workers, a worker's orders, and a player's search for a seat."""

import random

import pytest
from msgspec.structs import replace

from tests.dev.conftest import command  # noqa: F401
from tests.limits.test_relay import HOME, NONCE, Desk, address
from tests.service.games import Parlour, Rules
from tests.service.rig import Service
from tickwire.cli.commands.bots import MAX_BOTS
from tickwire.model.declaration import spec_of
from tickwire.relay import packets
from tickwire.relay.dispatch import MAX_SEEKERS, MAX_WORKERS
from tickwire.relay.inquiry import GivenRelay
from tickwire.relay.packets import Answer, Challenge, Load, Order, Outcome, Ping, Placed, Reason, Report, Seek
from tickwire.relay.seeking import MAX_REFERRED_RELAYS, SeatSearch
from tickwire.service.settings import MAX_ROOMS
from tickwire.service.worker import MAX_OPENINGS_PER_UPDATE, MAX_WAITING_ORDERS

DIGEST = bytes(8)
LOAD = Load(DIGEST, 0, 100, 1000, False, {})
SEEK = Seek(NONCE, packets.VERSION, b"", bytes(24), DIGEST, DIGEST, DIGEST, b"")


def report(desk, worker=0, sequence=1, load=LOAD, answers=()):
    source = address(worker)
    sent = Report(
        NONCE, packets.VERSION, desk.cookie(source), worker.to_bytes(8), sequence, DIGEST, load, answers
    )
    return desk.send((replace(sent, proof=sent.proof_under("key")), source))


def test_one_worker_too_many_is_refused_and_the_others_stay():
    desk = Desk(token="key")
    answers = [report(desk, worker)[0] for worker in range(MAX_WORKERS + 1)]
    assert (answers[-1].reason, len(desk.relay.dispatcher)) == (Reason.workers, MAX_WORKERS)
    assert isinstance(report(desk, 0, sequence=2)[0], packets.Enlisted)


def test_only_the_player_who_asked_longest_ago_is_forgotten():
    desk, claims = Desk(token="key"), [number.to_bytes(24) for number in range(MAX_SEEKERS + 1)]
    report(desk)
    for claim in claims:
        desk.relay.dispatcher.seek(replace(SEEK, claim=claim), HOME, desk.now)
    assert len(desk.relay.dispatcher.transmit()) == len(claims)
    answers = Answer(claims[0], Outcome.failed), Answer(claims[1], Outcome.full)
    told = [each.outcome for each in report(desk, sequence=2, answers=answers) if isinstance(each, Placed)]
    assert told == [Outcome.full]


@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize("part", ["vacancies", "answers", "options"])
def test_a_packet_with_too_much_in_it_is_a_drop(part, past):
    desk = Desk(token="key")
    if part == "vacancies":
        kinds = (number.to_bytes(8) for number in range(packets.MAX_VACANCIES + past))
        answers = report(desk, load=replace(LOAD, vacancies=dict.fromkeys(kinds, 1)))
    elif part == "answers":
        answers = report(desk, answers=(Answer(bytes(24), Outcome.full),) * (packets.MAX_ANSWERS + past))
    else:
        options = bytes(packets.MAX_ROOM_OPTIONS_BYTES + past)
        answers = desk.send((replace(SEEK, cookie=desk.cookie(HOME), options=options), HOME))
    assert (len(answers), desk.relay.drops["malformed"]) == (1 - past, past)


def test_a_room_tells_only_of_the_latest_hosts_that_it_has_lost():
    desk = Desk(token="key")
    desk.enter(HOME)
    hosts = [desk.enter(address(number)) for number in range(packets.MAX_GONE_HOSTS + 1)]
    for host in hosts:
        desk.send((Ping(NONCE, packets.VERSION, True), host.address))
        host.room.lose(host)
    [welcome] = desk.send((Ping(NONCE, packets.VERSION, False), HOME))
    assert welcome.gone == tuple(host.id for host in hosts[1:])


def test_a_player_is_sent_on_to_only_so_many_relays_and_is_then_told():
    given, asked, answers, now = ("192.0.2.9", 7778), set(), [], 0.0
    search = SeatSearch(SEEK, [GivenRelay(given, "", [given])], random.Random(0).randbytes, now)
    while not search.failure:
        now += 0.02
        sent, answers = search.update(answers, now), []
        for datagram, relay in sent:
            asked.add(relay)
            seek = packets.decode(datagram)
            onwards = Placed(seek.nonce, Outcome.elsewhere, relay=address(len(asked)))
            answer = onwards if relay == given else Placed(seek.nonce, Outcome.no_worker)
            answers.append(
                (packets.encode(answer if seek.cookie else Challenge(seek.nonce, b"c", DIGEST)), relay)
            )
    assert (len(asked), "no worker gave this player a seat" in search.failure) == (
        1 + MAX_REFERRED_RELAYS,
        True,
    )


class Foreman:
    """Gives a worker orders in its relay's name, and reads its reports."""

    def __init__(self, **settings):
        self.service, self.reports = Service(), []
        self.worker = self.service.worker(**settings)
        self.service.net.tap(self._note)

    def _note(self, data, *_):
        self.reports += [each for each in [packets.decode(data)] if isinstance(each, Report)]

    def order(self, all_options):
        [(nonce, worker)] = self.service.relay.forwarder.dispatcher.contacts
        for number, options in enumerate(all_options):
            order = Order(nonce, number.to_bytes(24), False, options, None)
            self.service.net.inject(packets.encode(order), self.service.relay.address, worker)

    @property
    def answered(self):
        return [int.from_bytes(answer.claim) for each in self.reports for answer in each.answers]


def test_an_order_with_no_room_to_wait_is_dropped_and_the_rest_are_answered():
    foreman = Foreman()
    foreman.order([b"unreadable"] * (MAX_WAITING_ORDERS + 1))
    foreman.service.run(0.2)
    assert foreman.answered == [*range(MAX_WAITING_ORDERS)]
    assert not foreman.service.join().ended


def test_rooms_open_a_few_at_a_time_and_too_many_kinds_do_not_silence_their_worker():
    foreman, count = Foreman(), packets.MAX_VACANCIES + 1
    foreman.order([spec_of(Parlour).encode_options(Rules(level)) for level in range(1, count + 1)])
    foreman.service.run(1, lambda: foreman.worker.rooms)
    assert len(foreman.worker.rooms) == MAX_OPENINGS_PER_UPDATE
    foreman.service.run(2, lambda: len(foreman.answered) == count)
    load = foreman.reports[-1].load
    assert (load.rooms, len(load.vacancies)) == (count, packets.MAX_VACANCIES)


@pytest.mark.parametrize(
    ("name", "flag", "limit"), [("bots", "--count", MAX_BOTS), ("serve", "--max-rooms", MAX_ROOMS)]
)
def test_a_flag_past_its_limit_is_named(command, name, flag, limit):  # noqa: F811
    status, out = command(name, "no_such_game.py:Game", flag, limit + 1)
    assert (status, str(limit) in out) == (2, True)
