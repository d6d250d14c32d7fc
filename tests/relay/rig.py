"""Relays to test against, virtual and real, and a game that checks its own commands."""

import http.client
import re
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import tickwire as tw
from tests.lobby.parties import run
from tickwire.net import format_address
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.member import RoomMember
from tickwire.relay.packets import decode, grant_for
from tickwire.relay.server import RelayServer


def virtual_relay(net, host=None, **settings):
    relay = RelayServer(net, net.open(host, 7778), Forwarder(net.entropy, **settings))
    relay.name = format_address(relay.address)
    return relay


def free_tcp_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Process:
    """A `tickwire` command as a child process, with its log."""

    def __init__(self, *arguments, prefix=(), cwd=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "process.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, sys.executable, "-m", "tickwire", *arguments], stderr=log, cwd=cwd
            )

    @property
    def log(self):
        return self._log.read_text()

    def await_log(self, pattern):
        deadline = time.monotonic() + 60
        while not (found := re.search(pattern, self.log, re.DOTALL)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise AssertionError(f"no {pattern!r} in: {self.log}")
            time.sleep(0.02)
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()


class RelayProcess(Process):
    """`tickwire relay` on a free port."""

    def __init__(self, *flags, bind="127.0.0.1", prefix=()):
        super().__init__("relay", "--bind", bind, "--port", "0", *flags, prefix=prefix)
        self.address = bind, int(self.await_log(r"listening on \S+:(\d+)")[1])
        self.name = format_address(self.address)


def scrape(port):
    """The metrics of a process of ours, by name."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    return {line.split()[0]: float(line.split()[-1]) for line in lines if not line.startswith("#")}


class Occupant:
    """A member of a room with no transport above it. `said` has the last packet of each kind, either way."""

    def __init__(self, medium, relay, room, *, token="", bind="127.0.0.1"):
        self.medium = medium
        self.socket = medium.open(bind, 0)
        self.member = RoomMember(room, [(relay, grant_for(token, room))], medium.entropy, medium.now, None)
        self.id = self.member.id
        self.inbox = []
        self.said = {}

    def update(self):
        self.member.advance(self.medium.now)
        for datagram, source in self.socket.receive():
            self.said[type(decode(datagram))] = datagram
            self.inbox += filter(None, [self.member.receive(datagram, source)])
        self.member.update()
        for datagram, relay in self.member.transmit():
            self.said[type(decode(datagram))] = datagram
            self.socket.send(datagram, relay)


@dataclass(frozen=True)
class Say:
    number: int


@dataclass(frozen=True)
class Total:
    count: int


@tw.game(commands=(Say,), replicated=(Total,))
class Tally:
    def __init__(self, setup):
        self.said = {}

    def step(self, tick):
        for player, say in tick.commands:
            self.said.setdefault(player, []).append(say.number)

    def entities(self):
        return {player: Total(len(numbers)) for player, numbers in self.said.items()}


class Talker:
    """Drives a session, and counts up in commands while `talking`."""

    def __init__(self, session):
        self.session = session
        self.talking = True
        self.sent = 0
        self.events = []

    def update(self):
        if self.talking and self.session.send(Say(self.sent)):
            self.sent += 1
        self.events += self.session.update()


def all_heard(talkers):
    """Whether every machine has run every command, once and in order."""
    expected = {each.session.player: list(range(each.sent)) for each in talkers}
    return all(each.session.game.said.get(p, []) == said for each in talkers for p, said in expected.items())


class Lobby:
    """A relay with a token, and sessions of one mode that can reach nothing else."""

    def __init__(self, mode, **conditions):
        self.net = tw.testing.Network(**{"latency": 0.02} | conditions)
        self.relay = virtual_relay(self.net, token="key")
        self.parties = [self.relay]
        self.seen = []
        self.net.tap(self._only_relays)
        self._open, self._join = {"match": (tw.host, tw.join), "snapshot": (tw.serve, tw.connect)}[mode]
        self._events = {}

    def _only_relays(self, data, source, destination):
        self.seen.append((data, source, destination))
        return 7778 in (source[1], destination[1])

    def add(self, party):
        self.parties.append(party)
        return party

    def restart_relay(self, down_seconds=0):
        self.parties.pop(0).close()
        self.run(down_seconds)
        self.parties.insert(0, virtual_relay(self.net, self.relay.address[0], token="key"))

    def host(self, **settings):
        defaults = {"max_players": 8, "relay": f"key@{self.relay.name}", "network": self.net}
        host = self.add(self._open(Tally, **defaults | settings))
        self.run(3, lambda: host.code)
        return host

    def join(self, address, **settings):
        """Returns once the joiner is in or out."""
        guest = self.add(
            self._join(Tally, address, **{"relay": self.relay.name, "network": self.net} | settings)
        )
        self.run(8, lambda: not guest.active or tw.Started() in self.events(guest))
        return guest

    def discover(self, game=Tally):
        return self.add(tw.discover(game, relay=self.relay.name, network=self.net))

    def events(self, session):
        return self._events.setdefault(id(session), [])

    def ending(self, session):
        ended = self.events(session)[-1]
        return f"{ended.reason}: {ended.message}"

    def update(self):
        for party in self.parties:
            self.events(party).extend(party.update() or ())

    def run(self, seconds, until=None):
        return run(self.net, [self], seconds, until)
