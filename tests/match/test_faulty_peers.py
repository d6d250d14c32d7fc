"""A peer that breaks the protocol is removed, and the rest play on."""

import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from tests.match.games import Diary, Say
from tests.match.table import Table
from tickwire.lobby import Admission, JoinAttempt, Keyring, MatchKeys, Seat
from tickwire.lockstep import messages as m
from tickwire.lockstep.log import LogState
from tickwire.match import messages as match_messages
from tickwire.match.compression import pack
from tickwire.match.settings import GameConfig
from tickwire.model.declaration import spec_of
from tickwire.session.io import SessionIO
from tickwire.sim.world import first_checkpoint
from tickwire.transport import KeyPair

IDENTITY = spec_of(Diary).identity()
VALID = spec_of(Diary).commands.encode(Say("x"))


class ScriptedPeer:
    """Passes the lobby, and then says whatever the test tells it to."""

    def __init__(self, table, host, **request):
        self.table = table
        self.io, target = SessionIO.dialling(table.net, host.address)
        key, hello = KeyPair(bytes(range(32))), m.encode(m.Request(**request))
        self.attempt = JoinAttempt(
            self.io.endpoint, target, key, IDENTITY, name="x", password=None, request=lambda: hello
        )
        self.link = self.attempt.connection
        self.run(0.5)

    def run(self, seconds):
        def update():
            self.io.read()
            if self.attempt.poll():
                for message in map(m.read_from_router, self.link.receive()):
                    if isinstance(message, m.LogStart):
                        self.offered_tick = message.state.tick
            self.io.write()

        self.table.run(seconds, update)


@pytest.mark.parametrize(
    "messages",
    [
        [b"\xc1 garbage"],
        [m.encode(m.Seal())],
        [m.encode(m.Submit(0, 0, b"\x92\x01\x05"))],
        [m.encode(m.MatchMessage(b"garbage"))],
        [m.encode(m.Resend(10**6))],
        [m.encode(m.Submit(sequence, 0, VALID)) for sequence in range(1, 9000)],
    ],
    ids=["garbage", "a seal", "an ill-typed command", "a bad match message", "a tick to come", "a flood"],
)
def test_a_player_that_breaks_the_protocol_leaves_with_that_reason(table, messages):
    host, guest = table.host(players=3), table.join()
    table.run(0.5)
    peer = ScriptedPeer(table, host)
    for message in messages:
        peer.link.send(message)
    peer.run(2)
    assert peer.link.closure.reason is tw.EndReason.protocol
    assert table.events(guest, tw.PlayerLeft) == [tw.PlayerLeft(2, tw.EndReason.protocol)]
    assert table.settle(host, guest).said == []


def match_message(value):
    return m.encode(m.MatchMessage(m.encode(value)))


@pytest.mark.parametrize(
    "pair",
    [
        (match_messages.Ready(0, 1), match_messages.SpectatorDesync(2**53)),
        (match_messages.Ready(0, 1), match_messages.SpectatorDesync(0)),
        (match_messages.Ready(0, 1), match_messages.Ready(0, 99)),
    ],
)
def test_a_spectator_cannot_make_work_for_the_players_by_repeating_itself(table, pair):
    (host,) = table.start(1, spectators=1)
    peer = ScriptedPeer(table, host, spectate=True)
    peer.link.send(match_message(match_messages.CheckpointFetch(peer.offered_tick)))
    peer.run(0.2)
    before = host.stats.bytes_sent
    for message in pair * 1000:
        peer.link.send(match_message(message))
    peer.run(1)
    assert host.active
    assert host.stats.bytes_sent - before < 5000


@pytest.mark.parametrize("message", [m.Submit(0, 0, VALID), m.PauseRequest(True)])
def test_a_spectator_that_tries_to_play_is_removed(table, message):
    (host,) = table.start(1, spectators=1)
    peer = ScriptedPeer(table, host, spectate=True)
    peer.link.send(m.encode(message))
    peer.run(0.5)
    assert peer.link.closure.reason is tw.EndReason.protocol
    assert not host.game.said
    assert not table.is_paused(host)


def test_a_player_that_talks_but_never_plays_times_out(table, sync):
    host, guest = table.host(players=3, timeout=2, sync=sync), table.join()
    table.run(0.5)
    ScriptedPeer(table, host).run(3)
    assert table.events(guest, tw.Stalled)[0].players == (2,)
    assert table.events(guest, tw.PlayerLeft) == [tw.PlayerLeft(2, tw.EndReason.timeout)]


def test_forged_and_replayed_datagrams_are_counted_drops(table):
    host, guest = table.start(2)
    seen = []
    table.net.tap(lambda data, source, destination: seen.append((data, source, destination)))
    guest.send(Say("once"))
    table.run(0.5)
    rng, before = random.Random(0), sum(host.stats.drops.values())
    to_host = [datagram for datagram in seen if datagram[2] == host.address]
    for data, source, destination in to_host:
        for spoiled in (data, data[:-1], data[:-1] + bytes([data[-1] ^ 1]), rng.randbytes(len(data))):
            table.net.inject(spoiled, source, destination)
    assert table.settle(host, guest).texts(1) == ["once"]
    assert sum(host.stats.drops.values()) - before == 4 * len(to_host) > 0


VALUES = st.recursive(
    st.one_of(
        st.integers(0, 40), st.sampled_from([None, True, 2**53, 1e9, "closed", b"", VALID, {}, {0: 1}])
    ),
    lambda values: st.lists(values, max_size=3),
    max_leaves=4,
)
SHAPED = st.builds(
    lambda tag, rest: msgspec.msgpack.encode([tag, *rest]), st.integers(0, 20), st.lists(VALUES, max_size=4)
)
MATCH_MESSAGES = st.builds(
    lambda tag, rest: m.encode(m.MatchMessage(msgspec.msgpack.encode([tag, *rest]))),
    st.integers(0, 17),
    st.lists(st.integers(0, 40), min_size=1, max_size=3) | st.lists(VALUES, max_size=4),
)


@settings(max_examples=40)
@given(st.lists(SHAPED | MATCH_MESSAGES, max_size=4), st.booleans())
def test_nothing_that_a_joiner_says_stops_the_host(messages, spectate):
    table = Table(latency=0)
    (host,) = table.start(1, max_players=2, spectators=1, timeout=0.5)
    peer = ScriptedPeer(table, host, spectate=spectate)
    for message in messages:
        peer.link.send(message)
    peer.run(0.2)
    assert host.active


def join_a_scripted_host(bursts, window=0):
    """Returns the table and the joiner. The bursts of messages come 0.3 s apart."""
    table = Table(latency=0)
    io = SessionIO.listening(table.net, bind=None, port=7777, match_id=bytes(16))
    keyring = Keyring(MatchKeys.generate(table.net.entropy))
    admission, guest = (
        Admission(io.endpoint, keyring, IDENTITY, table.net.is_own_network),
        table.join(io.address),
    )
    config = m.MatchConfig(30, 0, window, 5.0, 1.0, 2, 0, m.encode(GameConfig(1, b"", 1, True, 5)))
    state = LogState(seats={player: Seat("x", bytes(32)) for player in (0, 1)})
    script = [
        m.encode(m.Welcome(1, 0, 0, bytes(16), config, 0, None)),
        m.encode(m.LogStart(state, True)),
    ]
    links = []

    def update():
        io.read()
        for joining in admission.poll():
            joining.admit()
            links.append(joining.connection)
        while links and script:
            links[0].send(script.pop(0))
        io.write()

    for burst in bursts:
        script += burst
        table.run(0.3, update)
    return table, guest


@settings(max_examples=100)
@given(st.lists(SHAPED | MATCH_MESSAGES, max_size=4), st.sampled_from([0, 8]))
def test_nothing_that_a_host_says_makes_a_joiner_raise(messages, window):
    table, guest = join_a_scripted_host([[*messages, m.encode(m.Seal())]], window)
    assert guest.game is not None or table.ending(guest).reason is tw.EndReason.protocol


def test_a_joiner_takes_no_state_from_before_the_ticks_that_it_keeps():
    first = first_checkpoint(spec_of(Diary), seed=1, tick_rate=30, options=b"", players={0: "x", 1: "x"})
    play = [*[m.encode(m.Seal())] * 5, m.encode(m.LagReport(5, {}))]
    go_back = [
        m.encode(m.Seek(0)),
        match_message(match_messages.CheckpointOffer(0)),
        match_message(match_messages.CheckpointData(0, pack(first.encode()))),
    ]
    _, guest = join_a_scripted_host([play, [], go_back])
    assert (guest.active, guest.tick) == (True, 5)
