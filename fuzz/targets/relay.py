"""Packets to a relay and to one of its members, which have the same secrets each time, and a fleet's list."""

import random
from functools import cache

from fuzz.inputs import join, split
from tickwire.relay import packets
from tickwire.relay.fleet import read_addresses
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.member import RoomMember
from tickwire.relay.settings import Limits

# Only labels: nothing here has a socket.
RELAY = ("192.0.2.1", 7778)
SOURCES = [("192.0.2.2", 1), ("2001:db8::2", 2), ("192.0.2.2", 3), ("192.0.2.4", 4)]
ROOM, TOKEN = b"r" * packets.ROOM_BYTES, "token"
STEP_SECONDS, LATE_SECONDS = 0.05, 40.0
LATE = 0x80


def undamaged(packet):
    """With its checksum put right, as a sender would have it. Otherwise no changed packet would reach the parser."""
    body = packet[: -packets.CHECKSUM_BYTES]
    return packets.with_checksum(body) if body.startswith(packets.CONTROL) else packet


def forwarder(data):
    """The first byte of each piece picks its source, and whether it comes after a long silence."""
    relay, now = _relay(), 0.0
    for piece in filter(None, split(data)):
        now += LATE_SECONDS if piece[0] & LATE else STEP_SECONDS
        packet, source = undamaged(piece[1:]), SOURCES[piece[0] % len(SOURCES)]
        was_member = source in relay.rooms.by_address
        for answer, _ in relay.handle([(packet, source)], now):
            assert was_member or len(answer) <= len(packet), "a stranger got more bytes than it sent"
    relay.stop_notices()
    return relay.forwarded > 0


def forwarder_seeds():
    said = _conversation()[0]
    first = next(packet for each in said if isinstance(packet := packets.decode(each[1:]), packets.Join))
    asked = [
        packets.Post(first.nonce, bytes(16), bytes(16), bytes(packets.SEALED_BYTES), bytes(8), b"listing"),
        packets.Find(first.nonce, packets.VERSION, first.cookie, bytes(16)),
        packets.Browse(first.nonce, packets.VERSION, first.cookie, bytes(8), b""),
    ]
    leaves = 2 * packets.CLOSE_COPIES
    return [
        join(said),
        join([*said[:-leaves], *(b"\0" + packets.encode(each) for each in asked), *said[-leaves:]]),
    ]


def member(data):
    occupant, heard = _member(0), False
    for step, packet in enumerate(split(data)):
        occupant.advance(step * STEP_SECONDS)
        heard |= occupant.receive(undamaged(packet), RELAY) is not None
        occupant.send(b"data", bytes(packets.MEMBER_BYTES))
        occupant.update()
        occupant.transmit()
        assert isinstance(occupant.failure, str | None)
    return heard and not occupant.drops


def member_seeds():
    answers = _conversation()[1]
    nonce = packets.decode(answers[0]).nonce
    rare = [
        packets.Welcome(nonce, None, (("2001:db8::9", 7778),)),
        packets.Posted(nonce, bytes(16), False),
        packets.Refusal(nonce, packets.Reason.peers),
    ]
    return [join(answers), join([*answers, *map(packets.encode, rare)])]


def fleet(data):
    """The names that a relay reads from Redis. It must be able to pass on whichever it keeps."""
    referrals = read_addresses(split(data))[: packets.MAX_REFERRALS]
    welcome = packets.Welcome(packets.decode(_conversation()[1][0]).nonce, None, referrals)
    assert packets.decode(packets.encode(welcome)) == welcome, "a member could not read the referrals"
    return bool(referrals)


def fleet_seeds():
    return [join([b"192.0.2.1:7778", b"[2001:db8::9]:1", b"::ffff:192.0.2.2", b"[fe80::1%eth0]:7778"])]


def _relay():
    return Forwarder(random.Random(0).randbytes, Limits(rooms=2, room_peers=2), TOKEN)


def _member(number):
    relays = [(RELAY, packets.grant_for(TOKEN, ROOM))]
    return RoomMember(ROOM, relays, random.Random(number + 1).randbytes, 0.0, None)


@cache
def _conversation():
    """What two members sent to the relay, and what the first of them got back."""
    relay, members = _relay(), [_member(0), _member(1)]
    to_relay, to_first = [], []
    for step in range(5):
        for number, occupant in enumerate(members):
            occupant.advance(step * STEP_SECONDS)
            occupant.update()
            if step == 3:
                occupant.send(b"data", members[1 - number].id)
            if step == 4:
                occupant.leave()
            for packet, _ in occupant.transmit():
                to_relay.append(bytes([number]) + packet)
                for answer, to in relay.handle([(packet, SOURCES[number])], step * STEP_SECONDS):
                    members[SOURCES.index(to)].receive(answer, RELAY)
                    to_first += [answer] * (to == SOURCES[0])
    return to_relay, to_first
