"""The checker can fail: each of these bugs is planted in the library, and some seed must catch it."""

import itertools
from dataclasses import replace

import pytest

import tickwire as tw
from soak.plan import Plan
from soak.run import run
from tests.soak.outcomes import in_one_worker, outcome_of
from tickwire.base.pacing import Throttle
from tickwire.lobby import SeatTable
from tickwire.lockstep import election, proofs
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.lag import LagMonitor
from tickwire.lockstep.log import Log, SealedTick
from tickwire.lockstep.member import Member, Phase
from tickwire.lockstep.outbox import Outbox
from tickwire.lockstep.tick_buffer import TickBuffer
from tickwire.match import messages
from tickwire.match.host.diagnosis import Diagnosis
from tickwire.match.host.transfers import Transfers
from tickwire.match.peer.checksum_history import ChecksumHistory
from tickwire.relay import tunnel
from tickwire.relay.direct_path import DirectPath
from tickwire.relay.link import Link
from tickwire.relay.packets import Challenge
from tickwire.server.save import ServerSave
from tickwire.server.seats import RoomSeats
from tickwire.service import worker
from tickwire.service.worker import Worker
from tickwire.session import placement
from tickwire.session.autosave import Autosave
from tickwire.session.io import SessionIO
from tickwire.snapshot import views
from tickwire.snapshot.baselines import Baseline
from tickwire.snapshot.client_state import ClientState
from tickwire.snapshot.documents import Document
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


def save_forgets_waiting_commands(patch):
    patch.setattr(Follower, "unsealed", lambda _: [])


def autosave_is_never_written(patch):
    patch.setattr(Autosave, "update", lambda *_, **__: None)


def saved_seats_are_not_held(patch):
    patch.setattr(
        tw, "host", lambda *given, host=tw.host, **named: host(*given, **named | {"hold_seats": False})
    )


def server_resumes_a_tick_late(patch):
    start = ServerSave.start
    patch.setattr(ServerSave, "start", lambda *given: replace(begun := start(*given), tick=begun.tick + 1))


def identity_opens_no_seat(patch):
    choose = SeatTable.choose

    def as_stranger(self, applicant, *rest):
        return choose(self, applicant._replace(key=b"") if applicant.has_identity else applicant, *rest)

    patch.setattr(SeatTable, "choose", as_stranger)


def server_forgets_the_seats_of_leavers(patch):
    player_with = RoomSeats.player_with

    def forgetful(self, key):
        player = player_with(self, key)
        return None if player is None or self.seats[player].left else player

    patch.setattr(RoomSeats, "player_with", forgetful)


def client_does_not_stay_for_its_last_commands(patch):
    patch.setattr(SessionIO, "linger", lambda self, work: self.close())


def match_never_goes_on_without_a_player(patch):
    patch.setattr(LagMonitor, "may_go_on_without", lambda *_: False)


def absent_player_is_never_taken_back(patch):
    move = Member.move

    def stay(self, phase):
        if (self.phase, phase) != (Phase.ABSENT, Phase.ACTIVE):
            move(self, phase)

    patch.setattr(Member, "move", stay)


def server_never_misses_a_client(patch):
    patch.setattr(ClientState, "is_silent", property(lambda _: False, lambda *_: None), raising=False)


def slowed_match_never_speeds_up(patch):
    review = Throttle.review
    patch.setattr(Throttle, "review", lambda self, now, wanted: review(self, now, min(wanted, self.percent)))


def verdict_blames_the_other_side(patch):
    decide = Diagnosis.decide

    def swapped(self):
        verdict = decide(self)
        return verdict and replace(verdict, right=verdict.wrong, wrong=verdict.right)

    patch.setattr(Diagnosis, "decide", swapped)


def member_does_not_enter_a_restarted_relay(patch):
    receive = Link.receive

    def once(self, packet, now):
        if not (isinstance(packet, Challenge) and self.joined):
            receive(self, packet, now)

    patch.setattr(Link, "receive", once)


def dead_direct_path_is_kept(patch):
    update = DirectPath.update
    patch.setattr(DirectPath, "update", lambda self, rtt, now: self.address or update(self, rtt, now))
    patch.setattr(DirectPath, "is_sure", lambda self, _: self.address is not None)


def direct_path_is_never_found(patch):
    patch.setattr(DirectPath, "receive", lambda *_: True)


def area_is_too_narrow(patch):
    bounds_of = views.bounds_of
    patch.setattr(views, "bounds_of", lambda area: bounds_of(replace(area, width=area.width - 5)))


def change_in_a_nested_field_is_missed(patch):
    pack = Document.pack
    patch.setattr(Document, "pack", lambda self, value, before: before or pack(self, value, before))


def drain_closes_the_rooms(patch):
    patch.setattr(Worker, "drain", Worker.close)


def draining_worker_takes_strangers(patch):
    patch.setattr(Worker, "drain", lambda _: None)


def rooms_ignore_their_options(patch):
    for module in worker, placement:
        patch.setattr(module, "kind_of", lambda _: bytes(8))


def private_rooms_take_strangers(patch):
    patch.setattr(
        tw,
        "connect",
        lambda game, to, connect=tw.connect, **named: connect(
            game, replace(to, private=False) if isinstance(to, tw.Room) else to, **named
        ),
    )


def second_relay_is_never_used(patch):
    patch.setattr(tunnel, "parse_relays", lambda relay, parse=tunnel.parse_relays: parse(relay)[:1])


def seeds_with(*known, **wanted):
    """Those `known` to notice come first. A change to the library may alter their runs, so others follow."""
    plans = ((seed, vars(Plan.of(seed))) for seed in itertools.count(1))
    return itertools.chain(
        known, itertools.islice((seed for seed, plan in plans if wanted.items() <= plan.items()), 40)
    )


LOCKSTEP = {"mode": "lockstep"}
SNAPSHOT = {"mode": "snapshot", "has_rooms": False}
STORMY = {"gentle": False, "relays": 0, "timeout_seconds": 1.5, "faults_per_second": 4.0, "scene": None}


@in_one_worker
@pytest.mark.parametrize(
    ("plant", "seeds", "rules"),
    [
        (gate_opens_before_the_seal, seeds_with(mode="rollback"), {"history", "commands"}),
        (ack_bitmap_is_read_one_bit_off, seeds_with(5, **LOCKSTEP), {"progress", "ending"}),
        (ack_covers_the_hole_before_it, seeds_with(**LOCKSTEP), {"progress", "ending"}),
        (baseline_is_the_last_frame_sent, seeds_with(**SNAPSHOT), {"progress"}),
        (baseline_is_not_the_one_named, seeds_with(**SNAPSHOT), {"frame"}),
        (outbox_forgets_what_it_sent, seeds_with(5, **LOCKSTEP), {"progress"}),
        (repair_never_comes, seeds_with(**LOCKSTEP), {"progress"}),
        (checksums_depend_on_the_machine, seeds_with(**LOCKSTEP), {"false desync"}),
        (desync_reports_are_never_sent, seeds_with(18, **LOCKSTEP), {"silent desync"}),
        (one_vote_wins_an_election, seeds_with(950, **LOCKSTEP, **STORMY), {"succession"}),
        (log_is_never_trimmed, seeds_with(23, **LOCKSTEP), {"queue"}),
        (save_forgets_waiting_commands, seeds_with(**LOCKSTEP, scene="save_and_resume"), {"progress"}),
        (autosave_is_never_written, seeds_with(scene="save_and_resume", autosaves=True), {"save"}),
        (
            saved_seats_are_not_held,
            seeds_with(15, **LOCKSTEP, hold_seats=True),
            {"save"},
        ),
        (server_resumes_a_tick_late, seeds_with(**SNAPSHOT, scene="save_and_resume"), {"save"}),
        (identity_opens_no_seat, seeds_with(**LOCKSTEP, scene="leave_and_return"), {"seat"}),
        (
            server_forgets_the_seats_of_leavers,
            seeds_with(**SNAPSHOT, scene="leave_and_return"),
            {"seat", "ending"},
        ),
        (
            client_does_not_stay_for_its_last_commands,
            seeds_with(**SNAPSHOT, scene="leave_and_return"),
            {"commands"},
        ),
        (match_never_goes_on_without_a_player, seeds_with(**LOCKSTEP, scene="sleep"), {"absence"}),
        (absent_player_is_never_taken_back, seeds_with(**LOCKSTEP, scene="sleep"), {"progress"}),
        (server_never_misses_a_client, seeds_with(**SNAPSHOT, scene="sleep"), {"absence"}),
        (slowed_match_never_speeds_up, seeds_with(**LOCKSTEP, scene="slow_computer"), {"pace"}),
        (verdict_blames_the_other_side, seeds_with(**LOCKSTEP), {"blame"}),
        (
            member_does_not_enter_a_restarted_relay,
            seeds_with(scene="lose_relay", relays=1),
            {"ending", "progress"},
        ),
        (second_relay_is_never_used, seeds_with(scene="lose_relay", relays=2), {"ending", "progress"}),
        (dead_direct_path_is_kept, seeds_with(scene="move_path"), {"ending"}),
        (direct_path_is_never_found, seeds_with(scene="move_path"), {"route"}),
        (area_is_too_narrow, seeds_with(**SNAPSHOT), {"frame"}),
        (change_in_a_nested_field_is_missed, seeds_with(**SNAPSHOT), {"frame"}),
        (drain_closes_the_rooms, seeds_with(has_rooms=True), {"ending"}),
        (draining_worker_takes_strangers, seeds_with(has_rooms=True), {"drain"}),
        (private_rooms_take_strangers, seeds_with(has_rooms=True), {"placement"}),
        (rooms_ignore_their_options, seeds_with(has_rooms=True), {"placement"}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_bug_is_caught(plant, seeds, rules, monkeypatch):
    with monkeypatch.context() as patch:
        plant(patch)
        caught = next((outcome for outcome in map(run, seeds) if outcome.rule in rules), None)
    assert caught, "no seed noticed"
    assert outcome_of(caught.seed).failure is None
