from types import SimpleNamespace

import msgspec
import pytest

import tickwire as tw
from tests.lobby.parties import IDENTITY, Guest, Host, run, settle
from tests.match.games import Diary
from tickwire.base.errors import ArgumentError, EndReason
from tickwire.lobby import Invite, MatchKeys, admission, clean_name
from tickwire.lobby.messages import ADMITTED, MAX_NAME_BYTES, MAX_NAME_CHARS, PASSWORD_REPLY, PROTOCOL
from tickwire.lobby.password import PasswordExchange
from tickwire.net.virtual import Network
from tickwire.session.io import SessionIO
from tickwire.transport import KeyPair


@pytest.fixture
def net():
    return Network(latency=0.05)


class Caller:
    """Finishes the handshake, and then says only what it is told to."""

    def __init__(self, net, address, *messages):
        self.io, target = SessionIO.dialling(net, address)
        self.connection = self.io.endpoint.dial(target.addresses, KeyPair.generate(net.entropy))
        self.messages = list(messages)

    def update(self):
        self.io.read()
        while self.connection.established and self.messages:
            self.connection.send(self.messages.pop(0))
        self.io.write()


def test_admission_takes_three_round_trips_and_carries_name_and_request(net):
    host = Host(net)
    guest = Guest(net, host.address, name="Red\x1b[2J", request=b"spectate")
    assert settle(net, host, guest) < 0.35
    [joining] = host.guests
    assert guest.admitted
    assert (joining.name, joining.payload, joining.authenticated) == ("Red\\x1b[2J", b"spectate", False)


@pytest.mark.parametrize("seed", range(8))
def test_no_lane_loses_what_is_sent_right_behind_the_admission(seed):
    class Talkative(Host):
        def welcome(self, joining):
            joining.admit()
            joining.connection.send_bulk(b"state" * 3000)
            joining.connection.send_bulk(b"small")
            joining.connection.send(b"first")
            joining.connection.send(b"second")

    net = Network(seed, latency=0.05, jitter=0.04, loss=0.2, duplicate=0.1)
    host = Talkative(net)
    guest = Guest(net, host.address)
    run(net, [host, guest], 20, lambda: len(guest.inbox) == 4)
    assert sorted(guest.inbox) == [b"first", b"second", b"small", b"state" * 3000]
    assert guest.inbox.index(b"first") < guest.inbox.index(b"second")


def test_a_refusal_by_the_layer_above_reaches_the_guest(net):
    host = Host(net)
    host.welcome = lambda joining: joining.refuse(EndReason.full, "all 4 seats are taken")
    guest = Guest(net, host.address)
    settle(net, host, guest)
    assert (guest.admitted, guest.closure.reason) == (False, EndReason.full)
    assert "all 4 seats" in guest.closure.message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": "1.1"}, ["version '1.0'", "yours is '1.1'"]),
        ({"game": "Pong"}, ["Skirmish, not Pong"]),
        ({"mode": "snapshot"}, ["tw.join"]),
        ({"declarations": b"other"}, ["commands"]),
    ],
)
def test_a_different_program_is_told_what_differs(net, change, words):
    host = Host(net)
    guest = Guest(net, host.invite, identity=msgspec.structs.replace(IDENTITY, **change))
    settle(net, host, guest)
    assert guest.closure.reason == EndReason.version
    assert all(word in guest.closure.message for word in words)
    assert not host.guests


def test_the_password_or_the_invite_or_a_seat_gets_a_guest_admitted(net):
    seat = KeyPair.generate(net.entropy)
    host = Host(net, password="caf\u00e9", members=[seat.public])
    guests = {
        "typed": Guest(net, host.address, name="typed", password="cafe\u0301"),
        "invited": Guest(net, host.invite, name="invited"),
        "seated": Guest(net, host.address, name="seated", key=seat),
        "wrong": Guest(net, host.address, password="cafe"),
        "none": Guest(net, host.address),
    }
    settle(net, host, *guests.values())
    assert {each.name: each.authenticated for each in host.guests} == {
        "typed": True,
        "invited": True,
        "seated": False,
    }
    assert guests["wrong"].closure.reason == guests["none"].closure.reason == EndReason.password
    assert "wrong password" in guests["wrong"].closure.message
    assert "needs a password" in guests["none"].closure.message


def impostor(net, reply):
    """A guest with a password meets a host that says `reply(handshake hash, the guest's share)`, then admits it."""
    io = SessionIO.listening(net, bind=None, port=7777, match_id=bytes(16))
    io.endpoint.listen(KeyPair.generate(net.entropy))
    guest, links, heard = Guest(net, io.address, password="secret"), [], []

    def update():
        io.read()
        links.extend(io.endpoint.accept())
        for message in links[0].receive() if links else ():
            heard.append(message)
            if len(heard) == 1:
                share = msgspec.msgpack.decode(message[1:])[3]
                for each in [*reply(links[0].handshake_hash, share), ADMITTED]:
                    links[0].send(each)
        io.write()

    settle(net, SimpleNamespace(update=update), guest)
    run(net, [SimpleNamespace(update=update), guest], 0.3)
    return guest, heard


def guessing(*passwords):
    def reply(handshake_hash, share):
        for password in passwords:
            exchange = PasswordExchange(password, handshake_hash, dials=False)
            yield PASSWORD_REPLY + exchange.share + exchange.proof(share)

    return reply


@pytest.mark.parametrize(
    "reply",
    [
        guessing(),
        guessing("wrong"),
        guessing("wrong", "secret"),
        lambda _, share: [PASSWORD_REPLY + share + bytes(64)],
    ],
    ids=["claims to have none", "guesses wrong", "guesses twice", "reflects"],
)
def test_an_impostor_gets_one_guess_and_nothing_to_guess_against(net, reply):
    guest, heard = impostor(net, reply)
    assert (guest.admitted, guest.closure.reason, len(heard)) == (False, EndReason.password, 1)


def test_a_host_that_proves_the_password_is_joined(net):
    guest, heard = impostor(net, guessing("secret"))
    assert (guest.admitted, len(heard)) == (True, 2)


def test_a_proof_is_good_only_for_its_own_connection(net):
    guest, _ = impostor(net, lambda _, share: guessing("secret")(bytes(32), share))
    assert not guest.admitted


@pytest.mark.parametrize("proof", [[], [bytes(64)]], ids=["none", "made up"])
def test_a_joiner_that_does_not_prove_the_password_is_not_admitted(net, proof):
    host, share = Host(net, password="secret"), KeyPair.generate(net.entropy).public
    hello = PROTOCOL + msgspec.msgpack.encode([IDENTITY, "x", b"", share, b""])
    caller = Caller(net, host.address, hello)
    run(net, [host, caller], 2, lambda: caller.connection.receive())
    caller.messages += proof
    run(net, [host, caller], admission.MAX_PENDING_SECONDS + 1, lambda: caller.connection.closure)
    assert not host.guests


def test_an_invite_with_a_wrong_token_is_refused(net):
    host = Host(net, password="secret")
    forged = Invite(Invite.parse(host.invite).fingerprint, bytes(16), (host.address,))
    guest = Guest(net, forged.text())
    settle(net, host, guest)
    assert guest.closure.reason == EndReason.password


def test_an_invite_is_not_shown_to_another_host_at_its_address(net):
    host = Host(net)
    guest = Guest(net, host.io.invite(MatchKeys.generate(net.entropy)))
    settle(net, host, guest)
    assert not guest.admitted
    assert not host.guests


def test_guessing_is_slowed_and_holds_up_neither_invites_nor_other_machines(net):
    host = Host(net, password="secret", bind="10.9.9.9")
    opened = net.open
    net.open = lambda bind, port: opened("10.6.6.6", port)
    guessers = [Guest(net, host.address, password=f"guess {number}") for number in range(20)]
    net.open = opened
    run(net, [host, *guessers], 2)
    assert sum(bool(each.closure) for each in guessers) <= admission.MAX_WRONG_PASSWORDS_AT_ONCE + 2
    invited, typed = Guest(net, host.invite), Guest(net, host.address, password="secret")
    run(net, [host, invited, typed, *guessers], 0.5, lambda: invited.admitted)
    run(net, [host, typed, *guessers], 1.5, lambda: typed.admitted)
    settle(net, host, *guessers)
    assert {each.closure.reason for each in guessers} == {EndReason.password}


def test_a_caller_that_says_nothing_is_sent_away(net):
    host = Host(net)
    caller = Caller(net, host.address)
    waited = run(net, [host, caller], admission.MAX_PENDING_SECONDS + 1, lambda: caller.connection.closure)
    assert waited > admission.MAX_PENDING_SECONDS
    assert caller.connection.closure.reason == EndReason.timeout


def test_silent_callers_are_bounded_and_do_not_keep_a_guest_out(net, monkeypatch):
    monkeypatch.setattr(admission, "MAX_PENDING", 3)
    host = Host(net)
    callers = [Caller(net, host.address) for _ in range(6)]
    run(net, [host, *callers], 2)
    assert sum(each.connection.closure is None for each in callers) == 3
    guest = Guest(net, host.address)
    settle(net, host, guest)
    assert guest.admitted


@pytest.mark.parametrize(
    ("hello", "reason"),
    [
        (b"\x03from the future", EndReason.version),
        (PROTOCOL, EndReason.protocol),
        (PROTOCOL + b"\x91" * 3000, EndReason.protocol),
        (PROTOCOL + msgspec.msgpack.encode([IDENTITY, 7, b"", b"", b""]), EndReason.protocol),
    ],
    ids=["newer", "empty", "nested", "mistyped"],
)
def test_a_hello_that_cannot_be_read_is_refused(net, hello, reason):
    host = Host(net)
    caller = Caller(net, host.address, hello)
    run(net, [host, caller], 2, lambda: caller.connection.closure)
    assert caller.connection.closure.reason == reason
    assert not host.guests


def test_an_unknown_name_is_named(net):
    guest = Guest(net, "no-such-host.invalid:7777")
    guest.update()
    assert guest.closure.reason == EndReason.unreachable
    assert "no-such-host.invalid" in guest.closure.message


def test_names_are_bounded_text():
    assert clean_name(None) == ""
    assert clean_name("x" * 10_000) == "x" * MAX_NAME_CHARS
    assert clean_name("名" * MAX_NAME_CHARS) == "名" * (MAX_NAME_BYTES // 3)
    assert clean_name("a\nb\ud800") == "a\\nb\\ud800"
    with pytest.raises(ArgumentError, match="name="):
        tw.host(Diary, name=7)
