"""The checker can fail: each of these bugs is planted in the library, and some seed must catch it."""

import pytest

from soak.run import run
from tests.soak.outcomes import in_one_worker, outcome_of
from tickwire.lockstep import election, proofs
from tickwire.lockstep.log import Log, SealedTick
from tickwire.lockstep.outbox import Outbox
from tickwire.lockstep.tick_buffer import TickBuffer
from tickwire.match import messages
from tickwire.match.host.transfers import Transfers
from tickwire.match.peer.checksum_history import ChecksumHistory
from tickwire.snapshot.baselines import Baseline
from tickwire.snapshot.encoder import Encoder
from tickwire.snapshot.frames import FrameSender
from tickwire.transport.flight import Flight
from tickwire.transport.frames import ACK_HEADER, ACK_MARK
from tickwire.transport.streams import SendStream


def gate_opens_before_the_seal(patch):
    """Under rollback commands come ahead of their seal. This gate takes those that it has for all there are."""
    try_next = TickBuffer.try_next

    def hasty(self):
        tick = self.log.end
        if tick >= self.cursor and self.provisional(tick):
            self.log.append(SealedTick(self.provisional(tick)))
        return try_next(self)

    patch.setattr(TickBuffer, "try_next", hasty)


def ack_bitmap_is_read_one_bit_off(patch):
    read_ack = Flight.read_ack

    def shifted(self, payload, last_sent):
        start, size = ACK_HEADER.size, payload[0] ^ ACK_MARK
        bitmap = int.from_bytes(payload[start : start + size], "little") << 1 | 1
        return read_ack(self, payload[:start] + bitmap.to_bytes(size + 1, "little")[:size], last_sent)

    patch.setattr(Flight, "read_ack", shifted)


def ack_covers_the_hole_before_it(patch):
    acknowledge = SendStream.acknowledge
    patch.setattr(SendStream, "acknowledge", lambda self, _, end: acknowledge(self, self.acked, end))


def baseline_is_the_last_frame_sent(patch):
    send = FrameSender.send

    def optimistic(self, encoded):
        send(self, encoded)
        self.acknowledge(max(baseline.tick for baseline in self.baselines))

    patch.setattr(FrameSender, "send", optimistic)


def baseline_is_not_the_one_named(patch):
    """The delta is made from the newest frame, under the tick of the one that was acknowledged."""
    encode, newest = Encoder.encode, {}

    def mistaken(self, tick, seen, baselines, models):
        stand_ins = [newest.get(each, each) if each.tick else each for each in baselines]
        misnamed = [
            Baseline(named.tick, used.span, used.table)
            for named, used in zip(baselines, stand_ins, strict=True)
        ]
        frames = encode(self, tick, seen, misnamed, models)
        newest.update(zip(baselines, (frame.result for frame in frames), strict=True))
        return frames

    patch.setattr(Encoder, "encode", mistaken)


def outbox_forgets_what_it_sent(patch):
    patch.setattr(Outbox, "__iter__", lambda _: iter(()))


def repair_never_comes(patch):
    patch.setattr(Transfers, "repair", lambda *_: None)


def checksums_depend_on_the_machine(patch):
    """They depend on the first round that it checked, so those who began the match together still agree."""
    checksums, first_rounds = ChecksumHistory.checksums, {}

    def salted(self, number):
        salt = first_rounds.setdefault(self, number)
        return [(tick, each ^ salt) for tick, each in checksums(self, number)]

    patch.setattr(ChecksumHistory, "checksums", salted)


def desync_reports_are_never_sent(patch):
    send = messages.send

    def withhold(link, message):
        if not isinstance(message, messages.DesyncReport):
            send(link, message)

    patch.setattr(messages, "send", withhold)


def one_vote_wins_an_election(patch):
    for module in election, proofs:
        patch.setattr(module, "quorum", lambda _: 1)


def log_is_never_trimmed(patch):
    patch.setattr(Log, "forget_before", lambda *_: None)


# Seed 0 is a long match, which would only slow the search.
LOCKSTEP, ROLLBACK, SNAPSHOT = (range(first, 60, 5) for first in (5, 1, 2))


@in_one_worker
@pytest.mark.parametrize(
    ("plant", "seeds", "rules"),
    [
        (gate_opens_before_the_seal, ROLLBACK, {"history", "commands"}),
        (ack_bitmap_is_read_one_bit_off, LOCKSTEP, {"progress", "ending"}),
        (ack_covers_the_hole_before_it, LOCKSTEP, {"progress", "ending"}),
        (baseline_is_the_last_frame_sent, SNAPSHOT, {"progress"}),
        (baseline_is_not_the_one_named, SNAPSHOT, {"frame"}),
        (outbox_forgets_what_it_sent, LOCKSTEP, {"progress"}),
        (repair_never_comes, LOCKSTEP, {"progress"}),
        (checksums_depend_on_the_machine, LOCKSTEP, {"false desync"}),
        (desync_reports_are_never_sent, LOCKSTEP, {"silent desync"}),
        (one_vote_wins_an_election, range(33, 200), {"succession"}),
        (log_is_never_trimmed, LOCKSTEP, {"queue"}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_bug_is_caught(plant, seeds, rules, monkeypatch):
    with monkeypatch.context() as patch:
        plant(patch)
        caught = next((outcome for outcome in map(run, seeds) if outcome.rule in rules), None)
    assert caught, "no seed noticed"
    assert outcome_of(caught.seed).failure is None
