"""Matches say what docs/internals/wire-matches.md says. Nothing here comes from the lobby, lockstep or match code."""

import hashlib
import re
import struct
import zlib
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest
import xxhash
from cpace import CPace, CPaceRole
from msgspec.msgpack import decode, encode

import tickwire as tw
from tests.match.games import Diary, Say
from tests.match.table import Table
from tickwire.model.declaration import spec_of
from tickwire.session.io import SessionIO
from tickwire.transport import Connection, KeyPair

PAGE = (Path(__file__).parents[2] / "docs/internals/wire-matches.md").read_text(encoding="utf-8")
ADMITTED = b"\0tickwire: admitted"
PASSWORD_REPLY = b"\0tickwire: password"


class Kinds:
    """One of the page's tables."""

    def __init__(self, heading):
        section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        rows = re.findall(r"^\| (\d+) \| (\w+) \| \w+ \|([^|]*)\|([^|]*)\|$", section, re.MULTILINE)
        self.names = {int(tag): name for tag, name, *_ in rows}
        self.fields = {name: re.findall(r"\[?\w+", fields) for _, name, fields, _ in rows}
        self.meanings = {name: meaning.strip().lower() for _, name, _, meaning in rows}

    def read(self, array):
        kind, values = self.names[array[0]], array[1:]
        fields = self.fields[kind]
        assert sum(field[0] != "[" for field in fields) <= len(values) <= len(fields), (kind, values)
        values += [None] * (len(fields) - len(values))
        return SimpleNamespace(kind=kind, **{f.lstrip("["): v for f, v in zip(fields, values, strict=True)})

    def write(self, kind, **values):
        (tag,) = (tag for tag, name in self.names.items() if name == kind)
        fields = [field.lstrip("[") for field in self.fields[kind]]
        return encode([tag, *(values[field] for field in fields[: len(values)])])


MESSAGES, NOTICES, MATCH_MESSAGES = map(Kinds, ("Messages", "Notices", "Match messages"))


def read_message(data):
    return MESSAGES.read(decode(data) if data else [2])


class Stranger:
    """A player that keeps the log and has no game. It takes only the transport from tickwire."""

    def __init__(self, table, host, password):
        self.io, target = SessionIO.dialling(table.net, host.address)
        self.link = self.io.endpoint.dial(target.addresses, KeyPair(b"k" * 32))
        self.link.receive_limit_bytes = 1 << 20
        self.heard, self.log, self.notices = defaultdict(list), [], []
        self._password, self._commands = password, defaultdict(list)

    def update(self):
        self.io.read()
        if self._password and self.link.established:
            self._say_hello()
        for data in self.link.receive():
            if data.startswith(PASSWORD_REPLY):
                self._prove_password(data.removeprefix(PASSWORD_REPLY))
            elif data != ADMITTED:
                self._hear(read_message(data))
        if self.log:
            self.link.send_unreliable(MESSAGES.write("Progress", tick=len(self.log)))
        self.io.write()

    def send_match_message(self, kind, **values):
        self.link.send(MESSAGES.write("MatchMessage", body=MATCH_MESSAGES.write(kind, **values)))

    def _say_hello(self):
        link, digest = self.link, spec_of(Diary).fingerprint
        identity = {"mode": "match", "game": "Diary", "version": "1", "declarations": digest}
        prs = self._password.encode()
        self._cpace = CPace.start(role=CPaceRole.INITIATOR, prs=prs, sid=link.handshake_hash, ci=b"tickwire")
        request = encode([False, False, None, bytes(32)])
        link.send(b"\2" + encode([identity, "Stranger", b"", self._cpace.public_share, request]))
        self._password = None

    def _prove_password(self, reply):
        self._cpace.derive(reply[:32])
        assert self._cpace.verify(reply[32:])
        self.link.send(self._cpace.tag())

    def _hear(self, message):
        message = MATCH_MESSAGES.read(decode(message.body)) if message.kind == "MatchMessage" else message
        self.heard[message.kind].append(message)
        if message.kind == "Command":
            self._commands[len(self.log) + (message.offset or 0)].append(message)
        elif message.kind == "Seal":
            commands = self._commands.pop(len(self.log), [])
            players = [command.player for command in commands]
            assert (message.counts or {}) == {player: players.count(player) for player in players}
            self.notices += [(len(self.log), NOTICES.read(notice)) for notice in message.notices or ()]
            self.log.append(commands)


@pytest.fixture
def match(table):
    host = table.host(players=2, password="sesame", tick_rate=20, check=tw.SyncCheck(every=5))
    stranger = Stranger(table, host, "sesame")
    table.run(0.5, stranger.update)
    assert not stranger.log
    stranger.send_match_message("Ready", first_round=0, every=5)
    return host, stranger


def test_a_peer_written_from_the_page_is_admitted_and_plays(table, match):
    host, stranger = match
    big = encode([1, "big", bytes(2000)])
    for sequence, payload in enumerate([encode([1, "hello", b""]), encode([0, True, 0.5]), big]):
        send = stranger.link.send_bulk if payload is big else stranger.link.send
        send(MESSAGES.write("Submit", sequence=sequence, stamp=0, payload=payload))
    host.send(Say("welcome", b"x"))
    table.run(0.6, stranger.update)
    stranger.link.send(MESSAGES.write("PauseRequest", paused=True))
    table.run(0.3, stranger.update)

    [welcome], [begin] = stranger.heard["Welcome"], stranger.heard["LogStart"]
    assert (welcome.player, welcome.host, welcome.next_sequence, begin.build) == (1, 0, 0, True)
    assert welcome.config[:7] + welcome.config[8:] == [
        20,
        0,
        0,
        30.0,
        1.0,
        2,
        0,
        True,
        False,
        5.0,
        True,
        False,
    ]
    assert decode(welcome.config[7]) == [1, b"", 5, True, 5, False, False, False]
    assert begin.state[2][1][:2] == ["Stranger", KeyPair(b"k" * 32).public]
    assert host.game.keys[0][1:] == (1, True, 0.5)
    bulk_commands = {hashlib.blake2b(b"(1, 2)" + big, digest_size=12).digest(): big}
    sealed = [
        (
            tick,
            command.player,
            *decode(bulk_commands[command.payload] if command.is_bulk else command.payload),
        )
        for tick, commands in enumerate(stranger.log)
        for command in commands
    ]
    assert [
        (tick, player, text, len(blob)) for tick, player, tag, text, blob in sealed if tag
    ] == host.game.said
    assert sorted(host.game.texts(0) + host.game.texts(1)) == ["big", "hello", "welcome"]
    assert [notice.name for _, notice in stranger.notices if notice.kind == "Joined"] == ["host", "Stranger"]
    assert [(tick + 1, n.player) for tick, n in stranger.notices if n.kind == "Pause"] == [(host.tick, 1)]


def test_its_digest_is_agreed_and_a_wrong_one_gets_it_the_game(table, match):
    host, stranger = match
    checksums = {}

    def watch():
        stranger.update()
        checksums[host.tick - 1] = tw.checksum(host.game)

    table.run(1.2, watch)
    digest = xxhash.xxh3_64_intdigest(struct.pack("<4Q", 0, checksums[0], 5, checksums[5]))
    for number in (0, 1):
        stranger.send_match_message("RoundDigest", round=number, digest=digest, every=5, ending=None)
    table.run(3.5, stranger.update)
    assert next((n.round, n.digest) for _, n in stranger.notices if n.kind == "Agreed") == (0, digest)
    assert [request.round for request in stranger.heard["ChecksumRequest"]] == [1]

    [offer] = stranger.heard["CheckpointOffer"]
    stranger.send_match_message("CheckpointFetch", tick=offer.tick)
    table.run(0.3, stranger.update)
    line, stream = stranger.heard["CheckpointData"][0].checkpoint.split(b"\n", 1)
    seed, tick_rate, _, tick, players, _, _, game, result, _ = decode(zlib.decompress(stream))
    assert (line, seed, tick_rate, tick, result) == (b"tickwire transfer 1", 1, 20, offer.tick, None)
    assert tw.restore(game, Diary).founders == players == {0: "host", 1: "Stranger"}


def play_eventfully(sync, *, host_errs):
    """A spectator, a big command, a desync, a frozen player, chat, a pause, a host heard last by one, and an end."""
    table = Table()
    host, successor, other, leaver = table.start(4, sync=sync, timeout=3, absent_after=1.5, spectators=1)
    table.net.slow(leaver, step=0.05)
    watcher = table.join(spectate=True)
    table.run(1)
    watcher.close()
    leaver.chat("bye")
    leaver.close()
    table.faults = {host if host_errs else other: {"skips hits"}}
    successor.send(Say("hit", bytes(2000)))
    table.until(lambda: table.events(other, tw.Repaired))
    table.frozen.add(other)
    table.run(2)
    table.frozen.clear()
    table.settle(host, successor, other)
    other.unpause()
    table.run(0.3)
    table.net.isolate(successor)
    other.send(Say("missed"))
    table.run(0.2)
    table.net.heal()
    table.crash(host)
    other.send(Say("end now"))
    assert table.ending(other).result == "now"


def test_real_sessions_send_what_the_tables_list_on_the_lanes_that_they_name(monkeypatch):
    sent = []

    def recorded(lane, send):
        return lambda self, data: (sent.append((lane, data)), send(self, data))

    for lane, method in ("ordered", "send"), ("bulk", "send_bulk"), ("unreliable", "send_unreliable"):
        monkeypatch.setattr(Connection, method, recorded(lane, getattr(Connection, method)))
    play_eventfully(tw.Lockstep(), host_errs=False)
    play_eventfully(tw.Rollback(), host_errs=True)

    seen, lanes = set(), defaultdict(set)
    for lane, data in sent:
        if data == ADMITTED or data[:1] == b"\2":
            continue
        kinds, message = MESSAGES, read_message(data)
        seen.add(message.kind)
        if message.kind == "MatchMessage":
            kinds, message = MATCH_MESSAGES, MATCH_MESSAGES.read(decode(message.body))
            seen.add(message.kind)
        elif message.kind == "Seal":
            seen.update(NOTICES.read(notice).kind for notice in message.notices or ())
        lanes[message.kind, kinds.meanings[message.kind]].add(lane)
    for (kind, meaning), used in lanes.items():
        # A meaning that opens with a lane names the only one. One that mentions a lane names a second.
        only = re.match(r"(?:rollback, )?(bulk|unreliable)(?:\.|, each)", meaning)
        named = {only[1]} if only else {"ordered", *re.findall(r"\b(bulk(?= if)|unreliable)\b", meaning)}
        assert used == named, kind
    listed = {name for kinds in (MESSAGES, NOTICES, MATCH_MESSAGES) for name in kinds.fields}
    assert listed - seen <= {
        "Vacated",
        "StillExamining",
        "OtherFiles",
        "Resend",
        "CheckEvery",
        "SpectatorDesync",
        "PredictionMismatch",
        "LoadFailed",
        "KeepState",
    }
