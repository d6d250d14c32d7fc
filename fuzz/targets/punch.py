"""All that a peer in the match can say about a direct path: notes, and probes that carry the right tag."""

import hmac
import random
from collections import Counter

from fuzz.inputs import join, split
from fuzz.targets.relay import SOURCES
from tickwire.relay.direct_path import DirectPath, may_probe
from tickwire.relay.probes import Offer, Opened, Probe, Willing, decode_note, encode_note

STEP_SECONDS = 0.1
TAG_BYTES = 16
# Three attempts of ten probes and four answers, each with a question, and the search of an address that was learned.
MOST_UNANSWERED = 3 * (10 + 2 * 4) + 8 + 2 * 4


def peer(data):
    """A piece is a note, or else a byte that picks a source and the body of a probe. A fuzzer may guess a token."""
    told, outbox, peer_key = [], [], b""
    path = DirectPath(bytes(8), lambda: SOURCES[:1], told.append, random.Random(0).randbytes, outbox)
    for step, piece in enumerate(split(data)[:200]):
        if note := decode_note(piece):
            path.read_note(note)
            peer_key = peer_key or getattr(note, "key", b"")
        elif piece:
            tag = hmac.digest(told[0].key, piece[1:], "sha256")[:TAG_BYTES]
            path.receive(piece[1:] + tag, SOURCES[piece[0] % len(SOURCES)], step * STEP_SECONDS)
        path.update(0.1, step * STEP_SECONDS)
    tokens = [Probe.decode(sent.datagram, peer_key).token for sent in outbox if sent.to == path.address]
    assert not path.address or any(token in data for token in tokens), (
        "an address that never answered was taken"
    )
    for address, count in Counter(sent.to for sent in outbox).items():
        assert address in SOURCES or may_probe(address, False), "a probe went where no player can be"
        assert count <= MOST_UNANSWERED, "an address was sent more than a few probes"
    return bool(outbox)


def peer_seeds():
    notes = [Willing(bytes(32)), Offer(1, (("192.0.2.9", 7777), ("2001:db8::9", 7777))), Opened(1)]
    probes = [Probe(bytes(8), number % 2 == 0, number, bytes(8)) for number in range(1, 5)]
    return [join([*map(encode_note, notes), *(b"\0" + each.encode(b"")[:-TAG_BYTES] for each in probes)])]
