"""Codes as they are typed, a relay's answers to one who is in no room, and the rows of a fleet's tables."""

import random
from functools import cache

import tickwire as tw
from fuzz.inputs import join, split
from fuzz.targets.relay import RELAY, ROOM, SOURCES, STEP_SECONDS, undamaged
from tickwire.lobby import Invite
from tickwire.lobby.public_listing import PublicListing
from tickwire.lobby.short_codes import CodeKey, code_of, is_code
from tickwire.relay import packets
from tickwire.relay.board import Board
from tickwire.relay.directory import Directory
from tickwire.relay.inquiry import Browser, CodeSearch, GivenRelay
from tickwire.relay.shared_tables import RUN_BYTES, read_rows
from tickwire.session.destination import Code, read_destination

GIVEN = [GivenRelay(RELAY, "", [RELAY])]
SECRETS = b"f" * 16, b"t" * 16
CODE = code_of(ROOM, *SECRETS)
NONCE = random.Random(0).randbytes(packets.NONCE_BYTES)
LISTING = PublicListing(bytes(8), SECRETS[0], "Zo\u00eb", 1, 4, True).encode()


def short_code(data):
    try:
        destination = read_destination(data.decode(errors="surrogateescape"), 7777, has_relay=True)
    except tw.Error:
        return False
    assert not isinstance(destination, Code) or is_code(destination.text), "it was read as what no code is"
    return True


def short_code_seeds():
    typed = [
        "K7QM-4WXD",
        'Code: "k7qm 4wxd".',
        "try K7QM\u20134WXD on a.example:1",
        "kilo 7 Q M four whiskey x-ray D",
    ]
    return [text.encode() for text in typed]


def answers(data):
    search = CodeSearch(CODE, GIVEN, random.Random(0).randbytes, 0.0)
    browser = Browser(bytes(8), GIVEN, random.Random(0).randbytes, 0.0)
    for step, packet in enumerate(split(data)):
        for asker in (search, browser):
            asker.update([(undamaged(packet), RELAY)], step * STEP_SECONDS)
            assert isinstance(asker.failure, str | None)
    for place, asked in browser.places.values():
        if listing := PublicListing.decode(place.body):
            Invite.parse(Invite(listing.fingerprint, b"", relay_room=browser.room_at([place], asked)).text())
    assert not search.invite or (search.invite.fingerprint, search.invite.token) == SECRETS
    return bool(search.invite or browser.places)


def answer_seeds():
    found, listed = (
        packets.Place(ROOM, bytes(8), bytes(8), SOURCES[1], body) for body in (_sealed(), LISTING)
    )
    said = [
        packets.Challenge(NONCE, bytes(16), bytes(8)),
        packets.Refusal(NONCE, packets.Reason.network),
        packets.Found(NONCE, (), True),
        packets.Found(NONCE, (found,)),
        packets.Page(NONCE, b"", (listed,), bytes(8)),
        packets.Page(NONCE, bytes(8), (), None),
    ]
    return [join(map(packets.encode, said))]


class Stored(Directory):
    def __init__(self, stored):
        super().__init__()
        self._stored = stored

    def rows(self, table):
        return self._stored


def rows(data):
    """The fields and values that a relay reads from Redis. It must be able to pass on whichever it keeps."""
    pieces = split(data)
    board = Board(Stored(read_rows(zip(pieces[::2], pieces[1::2], strict=False))), "")
    find, browse = packets.Find(NONCE, 1, b"", bytes(16)), packets.Browse(NONCE, 1, b"", bytes(8), b"")
    found, page = board.find(find, SOURCES[0], 0.0), board.page(browse)
    for answer, limit_bytes in ((found, packets.FIND_BYTES), (page, packets.BROWSE_BYTES)):
        assert packets.decode(packets.encode(answer)) == answer, "the asker could not read the answer"
        assert len(packets.encode(answer)) <= limit_bytes, "the answer is larger than its question"
    return bool(found.places or page.places)


def row_seeds():
    place = b"[2001:db8::9]:7778 " + ROOM + bytes(packets.MEMBER_BYTES)
    listings = [piece for key in range(20) for piece in (bytes(RUN_BYTES) + key.to_bytes(8), place + LISTING)]
    return [join([bytes(RUN_BYTES), place + _sealed()]), join(listings)]


@cache
def _sealed():
    return CodeKey(CODE).seal(ROOM, *SECRETS)
