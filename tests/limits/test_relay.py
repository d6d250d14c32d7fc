"""The addresses are only labels: nothing here is sent anywhere but to the test's own Redis."""

import random
from collections import Counter

import psutil
import pytest

from tests.relay.test_fleet import eventually, fleet, server  # noqa: F401
from tests.relay.test_forwarder import RED
from tickwire.net.virtual import Network
from tickwire.relay import board, direct_path, fairness, forwarder, packets, shared_tables
from tickwire.relay.direct_path import DirectPath
from tickwire.relay.directory import Directory, Row
from tickwire.relay.fleet import MAX_STANDBYS
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.inquiry import MAX_LISTED_MATCHES, Browser, GivenRelay
from tickwire.relay.packets import Browse, Find, Ping, Post, Reason
from tickwire.relay.probes import MAX_OFFERED_ADDRESSES, Offer, Probe, Willing, decode_note, encode_note
from tickwire.relay.rooms import MAX_RESERVED_PER_ADDRESS
from tickwire.relay.settings import Limits

NONCE, TOPIC, HOME = bytes(8), bytes(8), ("192.0.2.1", 5000)


def address(number, port=5000):
    return f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}", port


class Desk:
    """A relay that is handed packets directly."""

    def __init__(self, **settings):
        self.relay, self.now = Forwarder(random.Random(0).randbytes, **settings), 0.0

    def send(self, *sent):
        answers = self.relay.handle([(packets.encode(packet), source) for packet, source in sent], self.now)
        return [packets.decode(answer) for answer, _ in answers]

    def cookie(self, source):
        self.now += 0.001
        return self.send((Ping(b"stranger", packets.VERSION, False), source))[0].cookie

    def enter(self, source, room=RED):
        return self.relay.rooms.enter(room, random.Random(str(source)).randbytes(8), source, NONCE, self.now)

    def post(self, number, listing=b"", source=HOME):
        return self.send((Post(NONCE, number.to_bytes(16), bytes(16), bytes(48), TOPIC, listing), source))

    def find(self, number, source=HOME):
        self.now += 0.01
        return self.send((Find(NONCE, packets.VERSION, self.cookie(source), number.to_bytes(16)), source))[0]


def test_new_codes_past_their_rate_wait_and_only_the_oldest_retired_one_goes():
    desk = Desk()
    desk.enter(HOME)
    assert all(desk.post(number) for number in range(board.MAX_NEW_CODES_AT_ONCE))
    assert (desk.post(board.MAX_NEW_CODES_AT_ONCE), desk.relay.drops) == ([], {"post_rate": 1})
    count = board.MAX_RETIRED_CODES + 2
    for number in range(board.MAX_NEW_CODES_AT_ONCE, count):
        desk.now += 1 / board.MAX_NEW_CODES_PER_SECOND
        assert (len(desk.post(number)), desk.post(number + 1)) == (1, [])
    assert [bool(desk.find(number).places) for number in range(count)] == [False] + [True] * (count - 1)


def test_a_listing_that_is_too_long_is_a_drop_and_the_one_before_stays():
    desk, longest = Desk(), bytes(packets.MAX_LISTING_BYTES)
    desk.enter(HOME)
    assert desk.post(1, longest)
    assert (desk.post(1, longest + b"!"), desk.relay.drops) == ([], {"malformed": 1})
    [page] = desk.send((Browse(NONCE, packets.VERSION, desk.cookie(HOME), TOPIC, b""), HOME))
    assert [place.body for place in page.places] == [longest]


def test_a_code_that_too_many_relays_hold_gets_an_answer_that_can_be_read():
    class Fleet(Directory):
        def rows(self, table):
            return [Row(b"", bytes(72), (":".join(["ffff"] * 8), 65535))] * (packets.MAX_FOUND_PLACES + 1)

    found = Desk(directory=Fleet()).find(1)
    assert len(found.places) == packets.MAX_FOUND_PLACES
    assert len(packets.encode(found)) <= packets.FIND_BYTES
    found.places += found.places[:1]
    assert packets.decode(packets.encode(found)) is None


def test_a_browser_reads_only_so_many_listings_and_begins_again():
    desk, relay = Desk(), ("192.0.2.9", 7778)
    for number in range(MAX_LISTED_MATCHES + 1):
        desk.enter(address(number), number.to_bytes(16))
        desk.post(number, b"open", address(number))
    browser = Browser(TOPIC, [GivenRelay(relay, "", [relay])], random.Random(1).randbytes, 0.0)
    answers, cursors = [], []
    while cursors.count(b"") < 3:
        desk.now += 0.01
        asked = browser.update([(answer, relay) for answer, _ in answers], desk.now)
        cursors += [packets.decode(question).after for question, _ in asked]
        answers = desk.relay.handle([(question, HOME) for question, _ in asked], desk.now)
    assert (len(browser.places), desk.relay.board.listed) == (MAX_LISTED_MATCHES, MAX_LISTED_MATCHES + 1)


@pytest.mark.parametrize(
    ("source_of", "per_second"),
    [
        (lambda number: address(0, 1 + number), forwarder.MAX_QUERIES_PER_ADDRESS_PER_SECOND),
        (address, forwarder.MAX_QUERIES_PER_SECOND),
    ],
    ids=["one address", "many"],
)
def test_a_query_past_the_rate_waits_for_its_turn(source_of, per_second):
    desk, share = Desk(), per_second // fairness.WINDOWS_PER_SECOND
    sources = map(source_of, range(share + 1))
    queries = [(Browse(NONCE, packets.VERSION, desk.cookie(each), TOPIC, b""), each) for each in sources]
    assert (len(desk.send(*queries)), desk.send()) == (share, [])
    desk.now += 1.01 / fairness.WINDOWS_PER_SECOND
    assert (len(desk.send()), desk.relay.drops) == (1, {})


def test_a_query_with_no_room_to_wait_is_a_drop_and_the_rest_are_answered():
    desk = Desk()
    sources = map(address, range(fairness.MAX_WAITING_REQUESTS + 1))
    answers = desk.send(
        *[(Browse(NONCE, packets.VERSION, desk.cookie(each), TOPIC, b""), each) for each in sources]
    )
    for _ in range(60):
        desk.now += 0.06
        answers += desk.send()
    assert (len(answers), desk.relay.drops) == (fairness.MAX_WAITING_REQUESTS, {"query_rate": 1})


def test_under_a_scan_an_address_has_only_its_first_few_guesses():
    guesses, now = fairness.Guesses(), 0.0
    for number in range(10):  # They use up what is shared among those who guess again and again.
        for handle in range(fairness.MAX_WRONG_CODES_AT_ONCE):
            guesses.take(address(number), handle.to_bytes(16), now)
    taken = [
        guesses.take(HOME, handle.to_bytes(16), now) for handle in range(fairness.MAX_FIRST_WRONG_CODES + 1)
    ]
    assert taken == [True] * fairness.MAX_FIRST_WRONG_CODES + [False]


def test_only_the_guesser_that_was_seen_longest_ago_is_forgotten():
    guesses, oldest, next_oldest = fairness.Guesses(), HOME, ("192.0.2.2", 1)
    for source in oldest, next_oldest:
        assert all(
            guesses.take(source, each.to_bytes(16), 0.0) for each in range(fairness.MAX_WRONG_CODES_AT_ONCE)
        )
    for source in map(address, range(fairness.MAX_CODE_GUESSERS - 1)):
        guesses.take(source, b"right", 0.0)
        guesses.refund(source, b"right", 0.0)
    assert [guesses.take(source, b"one more", 0.0) for source in (next_oldest, oldest)] == [False, True]


def test_the_last_places_go_only_to_addresses_that_hold_few():
    desk = Desk(limits=Limits(peers=128))
    for number in range(128 - 128 // 8):
        desk.enter(address(number))
    refused = [desk.enter((HOME[0], port)) is Reason.peers for port in range(MAX_RESERVED_PER_ADDRESS + 1)]
    assert refused == [False] * MAX_RESERVED_PER_ADDRESS + [True]
    assert desk.enter(("192.0.2.2", 1)) is not Reason.peers


class Path:
    """One end of a search for a direct path, whose peer is played by the test."""

    def __init__(self):
        self.told, self.outbox, self.probes = [], [], 0
        self.path = DirectPath(
            bytes(8), lambda: [HOME], self.told.append, random.Random(0).randbytes, self.outbox
        )
        self.path.read_note(Willing(bytes(32)))

    def ask(self, source, now=0.0):
        """Whether it is answered."""
        return any(probe.is_answer for probe in self.probe(source, now, False, bytes(8)))

    def probe(self, source, now, is_answer, token):
        self.outbox.clear()
        self.probes += 1
        self.path.receive(
            Probe(bytes(8), is_answer, self.probes, token).encode(self.told[0].key), source, now
        )
        return [Probe.decode(each.datagram, bytes(32)) for each in self.outbox]


def test_an_address_that_never_answers_gets_only_a_few_replies():
    path, count = Path(), direct_path.MAX_UNPROVEN_REPLIES
    assert [path.ask(address(1)) for _ in range(count + 1)] == [True] * count + [False]


def test_addresses_that_were_not_offered_are_learned_only_so_fast():
    path, count = Path(), direct_path.MAX_LEARNED_AT_ONCE
    assert [path.ask(address(number)) for number in range(count + 1)] == [True] * count + [False]
    later = 1 / direct_path.MAX_LEARNED_PER_SECOND
    assert [path.ask(address(number), later) for number in (0, 50, 51)] == [True, True, False]


def test_the_oldest_candidate_goes_but_never_the_path_in_use():
    path, sources = Path(), [address(number) for number in range(direct_path.MAX_CANDIDATES + 1)]
    _, question = path.probe(sources[0], 0.0, False, bytes(8))
    path.probe(sources[0], 0.0, True, question.token)
    for number, source in enumerate(sources[1:]):
        assert path.ask(source, number / direct_path.MAX_LEARNED_PER_SECOND)
    assert [source for source in sources if not path.path.has_heard(source)] == [sources[1]]
    assert path.path.address == sources[0]


def test_attempts_past_their_rate_wait():
    path, count = Path(), direct_path.MAX_ATTEMPTS_AT_ONCE

    def offers_after(attempts, now):
        for attempt in attempts:
            path.path.read_note(Offer(attempt, (address(1),)))
            path.path.update(0.0, now)
        return Counter(map(type, path.told))[Offer]

    assert offers_after(range(1, count + 2), 0.0) == count
    assert offers_after([10], 0.99 / direct_path.MAX_ATTEMPTS_PER_SECOND) == count
    assert offers_after([10, 11], 1.01 / direct_path.MAX_ATTEMPTS_PER_SECOND) == count + 1


def test_an_offer_of_too_many_addresses_is_not_read():
    most = Offer(1, tuple(map(address, range(MAX_OFFERED_ADDRESSES))))
    assert decode_note(encode_note(most)) == most
    assert decode_note(encode_note(Offer(1, (*most.addresses, HOME)))) is None


def test_a_room_is_told_of_only_so_many_standbys(server, fleet):  # noqa: F811
    first, *_ = (relay.directory for relay in fleet(Network(), server.url, MAX_STANDBYS + 2))
    rooms = [number.to_bytes(16) for number in range(20)]
    for room in rooms:
        first.opened(room)
    eventually(lambda: len({each for room in rooms for each in first.referrals(room)}) == MAX_STANDBYS + 1)
    assert {len(first.referrals(room)) for room in rooms} == {MAX_STANDBYS}


def test_rows_past_one_round_follow_in_the_next(server, fleet):  # noqa: F811
    one, other = (relay.directory for relay in fleet(Network(), server.url, 2))
    tables = [f"table{number}" for number in range(shared_tables.MAX_ROWS_PER_ROUND + 1)]
    for table in tables:
        one.put(table, b"key", b"value")
    eventually(lambda: all([other.rows(table) for table in tables]))  # noqa: C419


def test_after_too_many_changes_for_redis_the_rows_are_right_again(server, fleet):  # noqa: F811
    one, other = (relay.directory for relay in fleet(Network(), server.url, 2))
    one.put("things", b"deleted", b"1")
    eventually(lambda: other.rows("things"))
    eventually(lambda: one.healthy)
    psutil.Process(server.process.pid).suspend()
    eventually(lambda: one.healthy is False)
    one.delete("things", b"deleted")
    one.put("things", b"kept", b"2")
    for number in range(shared_tables.MAX_UNSENT_ROWS + shared_tables.MAX_ROWS_PER_ROUND):
        one.put("passing", number.to_bytes(4), b"3")
        one.delete("passing", number.to_bytes(4))
    psutil.Process(server.process.pid).resume()
    eventually(lambda: [row.key for row in other.rows("things")] == [b"kept"])


def test_one_table_too_many_is_not_fetched_and_keeps_nobody_waiting():
    tables = shared_tables.SharedTables({}, "192.0.2.1:7778", lambda: None)
    names = [f"code:{number}" for number in range(shared_tables.MAX_CACHED_TABLES + 1)]
    assert not any(map(tables.rows, names))
    assert [name for name in names if not tables.is_loading(name)] == names[-1:]
