"""Rooms on demand: what a relay, a worker and a player read from each other, and the workers' rows in Redis."""

import logging
import random
from collections import Counter
from dataclasses import dataclass, field

import msgspec

import tickwire as tw
from fuzz.inputs import join, split
from fuzz.targets.directory import GIVEN, NONCE, Stored
from fuzz.targets.relay import LATE, LATE_SECONDS, RELAY, ROOM, SOURCES, STEP_SECONDS, undamaged
from tickwire.net import format_address
from tickwire.relay import packets
from tickwire.relay.dispatch import Dispatcher
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.packets import Answer, Challenge, Enlisted, Load, Order, Outcome, Placed, Report, Seek
from tickwire.relay.seeking import SeatSearch
from tickwire.relay.shared_tables import RUN_BYTES, read_rows
from tickwire.service.settings import WorkerLimits
from tickwire.service.worker import Worker
from tickwire.transport import Cookies

KIND, DIGEST = b"k" * 8, bytes(8)
LOAD = Load(DIGEST, 1, 3, 2, False, {KIND: 1})
PLACE = ROOM, bytes(8), bytes(16)
LIMITS = WorkerLimits(rooms=2, address_rooms=2)


@dataclass(frozen=True)
class Options:
    size: int = 1
    weights: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Size:
    size: int


@tw.game(options=Options, replicated=(Size,))
class Sized:
    def __init__(self, setup):
        self.size = 100 // setup.options.size

    def step(self, tick):
        pass

    def entities(self):
        return {0: Size(self.size)}


def dispatch(data):
    """The relay trusts every address as a worker, so that changed reports get past their proof."""
    relay, now = Forwarder(random.Random(0).randbytes, serves=bool, trusts=bool), 0.0
    for piece in filter(None, split(data)):
        now += LATE_SECONDS if piece[0] & LATE else STEP_SECONDS
        for answer, _ in relay.handle([(undamaged(piece[1:]), SOURCES[piece[0] % len(SOURCES)])], now):
            assert packets.decode(answer), "nobody could read the relay's answer"
            assert len(answer) <= packets.MAX_DATAGRAM_BYTES
    return relay.dispatcher.outcomes["placed"] > 0


def dispatch_seeds():
    def said(number, packet):
        entropy = random.Random(0).randbytes
        entropy(packets.RELAY_ID_BYTES)
        packet.cookie = Cookies(entropy).issue(SOURCES[number], 0.0)
        return bytes([number]) + packets.encode(packet)

    def report(sequence, *answers):
        return said(0, Report(NONCE, packets.VERSION, b"", DIGEST, sequence, DIGEST, LOAD, answers))

    seeks = [said(1, _seek(number, kind)) for number, kind in enumerate((KIND, KIND, None, None))]
    answers = Answer(_claim(0), Outcome.placed, PLACE), Answer(_claim(1), Outcome.full)
    return [join([report(1), *seeks, report(2, *answers), *seeks])]


def worker(data):
    net, outcomes, nonces = tw.testing.Network(), Counter(), []

    def read_report(sent, *_):
        assert len(sent) <= packets.MAX_DATAGRAM_BYTES
        packet = packets.decode(sent)
        assert packet, "the relay could not read the worker"
        if isinstance(packet, Report):
            nonces.append(packet.nonce)
            outcomes.update(answer.outcome for answer in packet.answers)

    net.tap(read_report)
    running = Worker(
        Sized, format_address(RELAY), limits=LIMITS, bind=SOURCES[0][0], port=1, max_players=2, network=net
    )
    logging.disable()
    try:
        running.update()
        for packet in split(data):
            net.inject(undamaged(packet.replace(NONCE, nonces[0])), RELAY, SOURCES[0])
            net.advance(STEP_SECONDS)
            running.update()
            assert len(running.rooms) <= LIMITS.rooms
            assert all(len(room.reservations) <= 2 for room in running.rooms), "a room was overbooked"
    except tw.Error:
        assert not running.active, "only a refusal may stop a worker"
    finally:
        running.close()
        logging.disable(logging.NOTSET)
    return outcomes[Outcome.placed] > 0


def worker_seeds():
    options = [msgspec.msgpack.encode([0, size, [["a", 0.5]]]) for size in (1, 1, 0, 2, 3)]
    said = [
        Challenge(NONCE, bytes(16), DIGEST),
        Enlisted(NONCE, (SOURCES[1],)),
        *(Order(NONCE, _claim(n), n == 3, each, DIGEST if n else None) for n, each in enumerate(options)),
        packets.Refusal(NONCE, packets.Reason.stopping),
    ]
    return [join(map(packets.encode, said))]


def rows(data):
    pieces = split(data)
    stored = Stored(read_rows(zip(pieces[::2], pieces[1::2], strict=False)))
    dispatcher = Dispatcher(stored, "", set(), random.Random(0).randbytes)
    for number, kind in enumerate((KIND, KIND, KIND, None, None)):
        placed = dispatcher.seek(_seek(number, kind), SOURCES[0], 0.0)
        assert packets.decode(packets.encode(placed)) == placed, "the player could not read the answer"
    return dispatcher.outcomes["elsewhere"] > 0


def row_seeds():
    row = b"[2001:db8::9]:7778 " + msgspec.msgpack.encode(LOAD)
    return [join([bytes(RUN_BYTES) + b"worker 1", row, bytes(RUN_BYTES) + b"worker 2", row])]


def search(data):
    """Every nonce is the same here, so that the relay to which the player is sent can answer too."""
    seeker = SeatSearch(_seek(0, KIND), GIVEN, lambda _: NONCE, 0.0)
    for step, piece in enumerate(filter(None, split(data))):
        source = (RELAY, SOURCES[1])[piece[0] % 2]
        assert len(seeker.update([(undamaged(piece[1:]), source)], step * 8 * STEP_SECONDS)) <= 2
        assert isinstance(seeker.failure, str | None)
    return seeker.invite is not None


def search_seeds():
    challenge, place = Challenge(NONCE, bytes(16), DIGEST), packets.Place(*PLACE[:2], DIGEST, None, PLACE[2])
    said = [
        (0, challenge),
        (0, Placed(NONCE, Outcome.full)),
        (0, Placed(NONCE, Outcome.elsewhere, None, SOURCES[1])),
        (1, challenge),
        (1, Placed(NONCE, Outcome.placed, place)),
    ]
    return [join(bytes([source]) + packets.encode(packet) for source, packet in said)]


def _claim(number):
    return bytes([number]) * 24


def _seek(number, kind):
    return Seek(NONCE, packets.VERSION, b"", _claim(number), DIGEST, DIGEST, kind, b"options")
