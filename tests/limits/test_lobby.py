import random

import pytest

import tickwire as tw
from tests.match.games import Diary
from tests.match.table import Table
from tests.relay.rig import Lobby, Tally
from tickwire.lobby import Invite, chat, seat_text
from tickwire.lobby.codes import MAX_PASTE_CHARS, MAX_PASTED_CODES
from tickwire.lobby.short_codes import MAX_CODE_TEXT_CHARS
from tickwire.lobby.tickets import MAX_LOGGED_FAULTS_AT_ONCE, MAX_LOGGED_FAULTS_PER_SECOND, MAX_TICKET_BYTES
from tickwire.net.addresses import MAX_ADDRESS_TEXT_CHARS, MAX_PORT
from tickwire.session import arguments
from tickwire.session.destination import Code, read_destination
from tickwire.session.identity import MAX_IDENTITY_BYTES, load_identity
from tickwire.transport import KeyPair

INVITE = Invite(bytes(16), bytes(16), (("192.0.2.7", 7777),))


def destination(text, has_relay=False):
    return read_destination(text, 7777, has_relay=has_relay)


@pytest.mark.parametrize(
    ("text", "limit", "found", "message"),
    [
        (INVITE.text(), MAX_PASTE_CHARS, INVITE, "too much text"),
        ("Join K7QM-4WXD", MAX_CODE_TEXT_CHARS, Code("K7QM-4WXD"), "is not a code"),
        ("Join 192.0.2.7:80", MAX_ADDRESS_TEXT_CHARS, ("192.0.2.7", 80), "is not an address"),
    ],
    ids=["invite", "code", "address"],
)
def test_a_paste_is_searched_up_to_its_limit(text, limit, found, message):
    assert destination(text.ljust(limit), has_relay=True) == found
    with pytest.raises(tw.Error, match=message) as refusal:
        destination(text.ljust(limit + 1), has_relay=True)
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize("piece", ["a.", "a-", "a ", "_", "[:", "1.", "\n> ", "\ufdfa", "code "])
@pytest.mark.parametrize("length", [MAX_CODE_TEXT_CHARS, MAX_ADDRESS_TEXT_CHARS + 1, MAX_PASTE_CHARS])
def test_the_longest_paste_that_almost_matches_everywhere_is_refused(piece, length):
    with pytest.raises(tw.Error):
        destination((piece * length)[: length - 1] + "@", has_relay=True)


def test_an_invite_may_be_quoted_only_so_often():
    assert destination(f"{INVITE.text()}\n" * MAX_PASTED_CODES) == INVITE
    with pytest.raises(tw.Error, match=f"{MAX_PASTED_CODES} codes. Paste it by itself"):
        destination(f"{INVITE.text()}\n" * (MAX_PASTED_CODES + 1))


def test_the_last_port_works_and_the_next_is_named():
    table = Table()
    host = table.host(players=2, port=MAX_PORT)
    guest = table.join(f"{host.address[0]}:{MAX_PORT}")
    table.until(lambda: guest.game)
    with pytest.raises(tw.Error, match="port"):
        table.host(players=2, port=MAX_PORT + 1)
    with pytest.raises(tw.Error, match="port"):
        table.join(f"{host.address[0]}:{MAX_PORT + 1}")


def test_an_identity_file_is_read_only_up_to_its_limit_and_is_never_replaced(tmp_path):
    path, key = tmp_path / "key", KeyPair(bytes(range(32)))
    path.write_text(seat_text(key).rjust(MAX_IDENTITY_BYTES))
    assert load_identity(path).public == key.public
    path.write_text(text := seat_text(key).rjust(MAX_IDENTITY_BYTES + 1))
    with pytest.raises(tw.FormatError, match="not an identity file"):
        tw.join(Diary, "192.0.2.7", identity=path, network=tw.testing.Network())
    assert path.read_text() == text


@pytest.mark.parametrize("mode", ["match", "snapshot"])
@pytest.mark.parametrize("password", [None, "hush"])
def test_a_ticket_that_is_too_long_is_refused_at_both_ends(mode, password, monkeypatch):
    lobby, asked = Lobby(mode), []
    host = lobby.host(admit=lambda name, ticket: asked.append(ticket) or "Ann", password=password)
    longest = "\u00e9" * (MAX_TICKET_BYTES // 2)
    assert lobby.join(host.code, ticket=longest, password=password).active
    with pytest.raises(tw.Error, match="over the limit"):
        lobby.join(host.code, ticket=longest + "a")
    monkeypatch.setattr(arguments, "MAX_TICKET_BYTES", MAX_TICKET_BYTES + 1)
    modified = lobby.join(host.code, ticket=longest + "a", password=password)
    assert lobby.ending(modified) == f"protocol: a ticket may have {MAX_TICKET_BYTES:,} bytes"
    assert asked == [longest]


def test_a_faulty_admit_is_logged_only_so_often(caplog):
    table = Table()
    host = table.host(players=2, admit=lambda name, ticket: None)

    def logged_after(count):
        for joiner in [table.join(host.invite) for _ in range(count)]:
            assert table.ending(joiner).reason is tw.EndReason.refused
        return len(caplog.records)

    assert logged_after(MAX_LOGGED_FAULTS_AT_ONCE + 1) == MAX_LOGGED_FAULTS_AT_ONCE
    table.run(1 / MAX_LOGGED_FAULTS_PER_SECOND)
    assert logged_after(2) == MAX_LOGGED_FAULTS_AT_ONCE + 1


@pytest.mark.parametrize("mode", ["match", "snapshot"])
def test_chat_past_its_rate_is_refused_at_the_call_and_the_rest_arrives(mode):
    lobby, said = Lobby(mode), []
    host = lobby.host()
    guest = lobby.join(host.code)
    for number in range(chat.MAX_LINES_AT_ONCE):
        assert guest.chat(f"at once {number}")
    lobby.run(0.25)
    for number in range(12):
        said += [guest.chat(f"later {number}")]
        lobby.run(0.25)
    assert sum(said) == 3 * chat.MAX_LINES_PER_SECOND
    heard = [event for event in lobby.events(host) if isinstance(event, tw.Chat)]
    assert len(heard) == chat.MAX_LINES_AT_ONCE + sum(said)


@pytest.mark.parametrize("mode", ["match", "snapshot"])
def test_a_peer_that_ignores_the_rate_of_chat_is_held_to_it_by_the_host(mode, monkeypatch):
    lobby, allowed = Lobby(mode), 3 * chat.MAX_LINES_AT_ONCE
    host = lobby.host()
    with monkeypatch.context() as patch:
        patch.setattr(chat, "MAX_LINES_AT_ONCE", 1000)
        modified = lobby.add(
            (tw.join if mode == "match" else tw.connect)(Tally, host.invite, network=lobby.net)
        )
    lobby.run(2)
    monkeypatch.setattr(chat, "MAX_LINES_AT_ONCE", 1000)
    assert all(modified.chat(str(number)) for number in range(allowed + 1))
    lobby.run(0.3)
    assert [each.text for each in lobby.events(host) if isinstance(each, tw.Chat)] == [
        *map(str, range(allowed))
    ]
    assert (host.stats.drops["chat"], modified.active) == (1, True)


def test_only_the_oldest_line_is_forgotten():
    log = chat.ChatLog(random.Random(0).randbytes)
    lines = [chat.Line(number.to_bytes(2), "gg") for number in range(chat.MAX_REMEMBERED_LINES + 1)]
    assert all(log.hear(1, line) for line in lines)
    assert (log.hear(1, lines[1]), log.hear(1, lines[0])) == (None, "gg")
