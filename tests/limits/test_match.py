from types import SimpleNamespace

import msgspec
import pytest

import tickwire as tw
from tests.match.table import Table
from tests.match.test_faulty_peers import ScriptedPeer, join_a_scripted_host, match_message
from tickwire.base import envelope
from tickwire.base.errors import ProtocolError
from tickwire.desync.blame import MAX_REPLAYED_TICKS, Replayed
from tickwire.desync.finding import Finding
from tickwire.desync.fingerprints import MAX_FILE_NAME_CHARS, MAX_FILES
from tickwire.desync.report_data import ReportData
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import (
    MAX_BULK_COMMAND_BYTES,
    MAX_HANDOVER_STEPS,
    MAX_LOG_TICKS,
    MAX_SEATS,
    MAX_SMALL_COMMAND_BYTES,
    MAX_SUCCESSIONS,
)
from tickwire.lockstep.log import LogState, SealedTick
from tickwire.lockstep.mesh import MAX_ACCEPTED_LINKS, Mesh, MeshLink
from tickwire.lockstep.pausing import MAX_PAUSE_REQUESTS
from tickwire.lockstep.proofs import Signer
from tickwire.lockstep.tick_buffer import Gate, TickBuffer
from tickwire.match import messages
from tickwire.match.compression import MAX_FINDING_BYTES, pack_finding, unpack_finding
from tickwire.match.peer.diagnosis import MAX_OPEN_CASES
from tickwire.match.peer.peer import MAX_UNEXPLAINED
from tickwire.model.commands import MAX_COMMAND_BYTES
from tickwire.transport import Endpoint, KeyPair


@pytest.mark.parametrize("count", [MAX_PAUSE_REQUESTS, MAX_PAUSE_REQUESTS + 1, MAX_PAUSE_REQUESTS + 2])
def test_of_too_many_pauses_at_once_the_last_wish_still_holds(count):
    table = Table()
    host, guest = table.start(2)
    for number in range(count):
        guest.unpause() if number % 2 else guest.pause()
    table.run(2)
    assert table.is_paused(host) == table.is_paused(guest) == bool(count % 2)
    assert len(table.events(guest, tw.Paused | tw.Unpaused)) == MAX_PAUSE_REQUESTS - count % 2


@pytest.mark.parametrize("past", [0, 1])
def test_one_who_slept_through_too_many_hosts_is_told_to_join_again(past):
    table, changes = Table(), MAX_SUCCESSIONS + past
    *awake, sleeper = table.start(changes + 3, timeout=8, absent_after=1, check=tw.SyncCheck(every=30))
    table.frozen.add(sleeper)
    table.run(1.5)
    for number in range(1, changes + 1):
        awake.pop(0).close()
        table.until(lambda number=number: len(table.events(awake[-1], tw.HostChanged)) == number)
        table.run(0.2)
    table.frozen.clear()
    if past:
        assert "join again with seat=" in table.ending(sleeper, within=12).message
        gone, sleeper = sleeper, table.join(awake[0].invite, seat=sleeper.seat)
        table.until(lambda: sleeper.game)
        assert sleeper.player == gone.player
    else:
        table.until(lambda: table.events(sleeper, tw.HostChanged))
    assert table.settle(*awake, sleeper).host == awake[0].player


def test_too_long_a_chain_of_handovers_is_neither_signed_nor_read():
    signer, handover = Signer(KeyPair(bytes(32))), None
    for successor in range(MAX_HANDOVER_STEPS):
        handover = m.read_handover(signer.handover(bytes(16), handover, successor, (successor,)))
    assert signer.handover(bytes(16), handover, 9, (9,)) == b""
    assert m.read_handover.or_none(m.encode(m.Handover((*handover.steps, handover.steps[0])))) is None


def new_link():
    return Endpoint(bytes, 0.0).new_connection()


def test_a_peer_that_too_many_have_dialled_still_takes_a_player():
    mesh, links = Mesh(dial=None), [new_link() for _ in range(MAX_ACCEPTED_LINKS + 2)]
    for number, link in enumerate(links):
        joiner = SimpleNamespace(key=number, request=m.Request())
        mesh.accept(link, joiner, 1 if link is links[-1] else None, 30.0)
    assert [link.closure.reason for link in links if link.closure] == [tw.EndReason.full]
    assert [other.link for other in mesh] == [*links[:-2], links[-1]]


def test_only_so_many_big_commands_may_overtake_a_welcome():
    other = MeshLink(new_link(), 1)
    sent = [m.encode(m.BulkCommand(number.to_bytes(12), b"")) for number in range(MAX_ACCEPTED_LINKS + 1)]
    other.link.put_back(sent)
    other.read(None)
    assert other.unread == sent[:-1]


@pytest.mark.parametrize("size_bytes", [MAX_COMMAND_BYTES, 0])
def test_of_too_many_big_commands_without_a_tick_only_the_oldest_goes(size_bytes):
    buffer, payload = TickBuffer(LogState()), bytes(size_bytes)
    count = MAX_BULK_COMMAND_BYTES // max(size_bytes, MAX_SMALL_COMMAND_BYTES) + 1
    for number in range(count):
        buffer.add_bulk_command(number.to_bytes(12), payload)
    for player, number in enumerate([0, 1, count - 1]):
        buffer.add_command(m.Command(player, number.to_bytes(12), is_bulk=True))
    assert [player for player, _ in buffer.announced()] == [1, 2]


def test_big_commands_that_have_run_or_came_twice_take_no_room():
    buffer, payload = TickBuffer(LogState()), bytes(MAX_COMMAND_BYTES)
    buffer.add_bulk_command(b"waits", payload)
    for number in range(MAX_BULK_COMMAND_BYTES // MAX_COMMAND_BYTES + 1):
        for _ in range(2):
            buffer.add_bulk_command(number.to_bytes(12), payload)
        buffer.add_command(m.Command(0, number.to_bytes(12), is_bulk=True))
        buffer.seal(m.Seal(counts={0: 1}))
        assert buffer.try_next() is Gate.READY
    buffer.add_command(m.Command(1, b"waits", is_bulk=True))
    assert buffer.announced() == [(1, payload)]


def test_a_big_command_cannot_hide_its_size_in_its_id():
    _, guest = join_a_scripted_host([[m.encode(m.BulkCommand(bytes(m.BULK_ID_BYTES), b""))]])
    assert guest.active
    table, guest = join_a_scripted_host([[m.encode(m.BulkCommand(bytes(m.BULK_ID_BYTES + 1), b""))]])
    assert table.ending(guest).reason is tw.EndReason.protocol


@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize(
    "message",
    [
        lambda past: messages.Files(dict.fromkeys(map(str, range(MAX_FILES + past)), 0), True),
        lambda past: messages.Files({"a" * (MAX_FILE_NAME_CHARS + past): 0}, True),
        lambda past: messages.StateDump(0, True, b"", Replayed(0, [0] * (MAX_REPLAYED_TICKS + past))),
    ],
    ids=["files", "a file's name", "replayed ticks"],
)
def test_a_peer_whose_message_passes_a_limit_is_removed_alone(message, past):
    table = Table()
    host, guest = table.start(2, spectators=1)
    peer = ScriptedPeer(table, host, spectate=True)
    peer.link.send(match_message(message(past)))
    peer.run(0.5)
    assert (peer.link.closure and peer.link.closure.reason) == (tw.EndReason.protocol if past else None)
    table.settle(host, guest)


def test_a_finding_that_unpacks_to_too_much_counts_as_missing():
    finding = Finding(problem="a" * (1 << 20))
    finding.problem += "a" * (MAX_FINDING_BYTES - len(msgspec.msgpack.encode(finding)))
    assert unpack_finding(pack_finding(finding)) == finding
    finding.problem += "a"
    assert unpack_finding(pack_finding(finding)) is None


def test_a_desync_beyond_those_that_await_a_report_is_told_once_it_is_explained():
    def report(number, is_final):
        data = envelope.wrap("report", 1, msgspec.msgpack.encode(ReportData(number, {0: "x"}, "differs")))
        return match_message(messages.DesyncReport(number, data, is_final))

    opened = [report(number, False) for number in range(MAX_UNEXPLAINED + 2)]
    finish = match_message(messages.Finish(tw.EndReason.closed, ""))
    table, guest = join_a_scripted_host(
        [[m.encode(m.Seal())], opened, [report(MAX_UNEXPLAINED, True), finish]]
    )
    assert sorted(each.tick for each in table.events(guest, tw.Desync)) == [*range(MAX_UNEXPLAINED + 1)]


def test_a_peer_that_is_asked_too_much_at_once_answers_the_first_questions(monkeypatch):
    answered, send = [], messages.send

    def note(link, message):
        answered.extend([message.diagnosis] if isinstance(message, messages.StateDump) else [])
        send(link, message)

    monkeypatch.setattr(messages, "send", note)
    most = 3 * MAX_OPEN_CASES
    questions = [match_message(messages.StateRequest(n, 0, True, False, None, ())) for n in range(most + 1)]
    _, guest = join_a_scripted_host([[m.encode(m.Seal())], questions, [], []])
    assert (answered, guest.active) == ([*range(most)], True)


@pytest.mark.parametrize(
    ("most", "message_with"),
    [
        (MAX_LOG_TICKS, lambda count: m.Tail([SealedTick((), ())] * count, m.LogProof(0, 0, b"", 0, b""))),
        (MAX_SEATS, lambda count: m.PlayerList(session_numbers=dict.fromkeys(range(count), 1))),
    ],
    ids=["tail", "session numbers"],
)
def test_a_message_with_one_entry_too_many_is_malformed(most, message_with):
    assert m.read_from_router(m.encode(message_with(most))) == message_with(most)
    with pytest.raises(ProtocolError, match="malformed"):
        m.read_from_router(m.encode(message_with(most + 1)))
