import pytest

from tests.transport import specified as wire
from tests.transport.pair import HOST, Pair
from tests.transport.specified import Peer, listening
from tests.transport.test_wire import hello_with_cookie
from tickwire.base.errors import EndReason
from tickwire.transport import Endpoint
from tickwire.transport.connection import (
    MAX_NOTE_BYTES,
    MAX_UNANSWERED_PACKETS,
    MAX_UNREAD_NOTES,
    MIN_RESET_SILENCE_SECONDS,
    NOTE_MARK,
)
from tickwire.transport.endpoint import MAX_WAITING_HANDSHAKES
from tickwire.transport.listener import MAX_KEY_EXCHANGES_PER_UPDATE
from tickwire.transport.sender import MAX_FLUSH_BYTES, MAX_RETRANSMIT_BYTES


def test_the_oldest_unread_note_goes_and_no_message_does():
    pair, notes = Pair().connect(), [bytes([number]) for number in range(MAX_UNREAD_NOTES + 1)]
    for note in notes:
        pair.client.connection.send_note(note)
        pair.client.connection.send(note)
    pair.run(0.2)
    assert (list(pair.host.connection.notes), pair.host.messages) == (notes[1:], notes)


def test_a_note_that_is_too_long_is_an_ordinary_message():
    pair, longest = Pair().connect(), bytes(MAX_NOTE_BYTES - len(NOTE_MARK))
    pair.client.connection.send_note(longest)
    pair.client.connection.send_note(longest + b"!")
    pair.run(0.2)
    assert list(pair.host.connection.notes) == [longest]
    assert pair.host.messages == [NOTE_MARK + longest + b"!"]


@pytest.mark.parametrize("past", [0, 1])
def test_a_reset_that_quotes_too_old_a_packet_is_a_drop(past):
    pair = Pair().connect()
    pair.run(0.5)
    pair.host.frozen = True
    pair.run(MIN_RESET_SILENCE_SECONDS + 0.1)
    pair.client.sent.clear()
    pair.until(lambda: len(pair.client.sent) == MAX_UNANSWERED_PACKETS + past)
    restarted = Endpoint(pair.chance.randbytes, 0.0)
    restarted.answers_strays = True
    restarted.receive(pair.client.sent[0][1], pair.client.address)
    [(reset, _)] = restarted.transmit()
    pair.client.endpoint.receive(reset, HOST)
    assert (pair.client.connection.is_forgotten, pair.client.endpoint.drops["destination"]) == (
        not past,
        past,
    )


def test_a_handshake_with_no_room_to_wait_is_a_drop_and_the_first_are_answered():
    endpoint, _ = listening()
    count = MAX_KEY_EXCHANGES_PER_UPDATE + MAX_WAITING_HANDSHAKES + 1
    sources = [(f"198.51.100.{number}", 1) for number in range(count)]
    for hello, source in [(hello_with_cookie(endpoint, 1, source), source) for source in sources]:
        endpoint.receive(hello, source)
    assert endpoint.drops == {"busy": 1}
    answered = []
    for update in range(1, 20):
        answered += [to for _, to in endpoint.transmit()]
        endpoint.advance(update / 10)
    assert (answered, endpoint.drops) == (sources[:-1], {"busy": 1})


@pytest.mark.parametrize("past", [0, 1])
def test_a_close_takes_whole_messages_up_to_its_limit_and_still_gives_the_reason(past):
    pair = Pair().connect()
    # With the byte that gives its length, each takes 100.
    messages = [*[bytes(99)] * (MAX_FLUSH_BYTES // 100 - 1), bytes(99 + past)]
    for message in messages:
        pair.client.connection.send(message)
    pair.client.connection.close(EndReason.kicked)
    pair.until(lambda: pair.host.connection.closure)
    assert pair.host.connection.closure.reason is EndReason.kicked
    assert pair.host.messages == messages[: len(messages) - past]


def test_a_silent_peer_is_sent_only_the_oldest_bytes_again():
    peer = Peer()
    peer.connection.send(bytes(MAX_RETRANSMIT_BYTES - 1))  # Its length takes two more.
    sent = [body for _ in range(120) for body in peer.frames(wire.ORDERED)]
    assert len(sent[0]) == 3 + MAX_RETRANSMIT_BYTES + 1
    assert set(sent[-10:]) == {sent[0][:-1]}
