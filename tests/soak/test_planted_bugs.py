"""The checker can fail: each of these bugs is planted in the library, and some seed must catch it."""

import pytest

from soak.run import run
from tests.soak.outcomes import in_one_worker, outcome_of
from tickwire.lockstep import election
from tickwire.lockstep.log import Log, SealedTick
from tickwire.lockstep.outbox import Outbox
from tickwire.lockstep.tick_buffer import TickBuffer
from tickwire.match.host.checksum_vote import ChecksumVote
from tickwire.match.host.transfers import Transfers
from tickwire.match.peer.checksum_history import ChecksumHistory
from tickwire.snapshot.frames import FrameSender
from tickwire.transport.flight import Flight
from tickwire.transport.streams import SendStream


def gate_opens_before_the_seal(patch):
    """Under rollback commands come ahead of their seal. This gate takes those that it has for all there are."""
    try_next = TickBuffer.try_next

    def hasty(self):
        tick = self.log.end
        if tick in self._commands and tick not in self._seals:
            self.log.append(SealedTick(self.provisional(tick)))
        return try_next(self)

    patch.setattr(TickBuffer, "try_next", hasty)


def ack_bitmap_is_read_one_bit_off(patch):
    settle = Flight._settle
    patch.setattr(
        Flight, "_settle", lambda self, newest, arrived, *rest: settle(self, newest, arrived << 1 | 1, *rest)
    )


def ack_covers_the_hole_before_it(patch):
    acknowledge = SendStream.acknowledge
    patch.setattr(SendStream, "acknowledge", lambda self, _, end: acknowledge(self, self.acked, end))


def baseline_is_the_last_frame_sent(patch):
    message = FrameSender.message

    def optimistic(self, frame, *rest):
        data = message(self, frame, *rest)
        self._baseline = self._unacknowledged[frame.snapshot.tick].result
        return data

    patch.setattr(FrameSender, "message", optimistic)


def baseline_is_not_the_one_named(patch):
    acknowledge = FrameSender.acknowledge

    def mistaken(self, tick):
        acknowledge(self, tick)
        if self._baseline and self._unacknowledged:
            newest = self._unacknowledged[max(self._unacknowledged)].result
            self._baseline = type(newest)(self._baseline.tick, newest.span, newest.tracks)

    patch.setattr(FrameSender, "acknowledge", mistaken)


def outbox_forgets_what_it_sent(patch):
    patch.setattr(Outbox, "__iter__", lambda _: iter(()))


def repair_never_comes(patch):
    patch.setattr(Transfers, "repair", lambda *_: None)


def checksums_depend_on_the_machine(patch):
    checksums = ChecksumHistory.checksums
    patch.setattr(
        ChecksumHistory,
        "checksums",
        lambda self, number: [(tick, each ^ self._first_round) for tick, each in checksums(self, number)],
    )


def verdicts_are_never_sent(patch):
    patch.setattr(ChecksumVote, "_publish", lambda *_: [])


def one_vote_wins_an_election(patch):
    patch.setattr(election, "_quorum", lambda _: 1)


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
        (baseline_is_the_last_frame_sent, SNAPSHOT, {"frame"}),
        (baseline_is_not_the_one_named, SNAPSHOT, {"frame"}),
        (outbox_forgets_what_it_sent, LOCKSTEP, {"progress"}),
        (repair_never_comes, LOCKSTEP, {"progress"}),
        (checksums_depend_on_the_machine, LOCKSTEP, {"false desync"}),
        (verdicts_are_never_sent, LOCKSTEP, {"silent desync"}),
        (one_vote_wins_an_election, LOCKSTEP, {"succession"}),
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
