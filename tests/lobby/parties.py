"""A host and a guest with nothing above the lobby, and the loop that drives them."""

import time

from tickwire.base.identity import Identity
from tickwire.lobby import Admission, JoinAttempt, Keyring, MatchKeys
from tickwire.session.arguments import medium_of
from tickwire.session.io import SessionIO
from tickwire.transport import KeyPair

IDENTITY = Identity("match", "Skirmish", "1.0", b"declared")
FRAME_SECONDS = 1 / 60


class Host:
    def __init__(
        self, network, *, password=None, bind="127.0.0.1", port=0, members=(), relay=None, advertise=None
    ):
        medium = medium_of(network)
        self.keys = MatchKeys.generate(medium.entropy)
        self.io = SessionIO.listening(medium, bind=bind, port=port, relay=relay, match_id=self.keys.match_id)
        self.io.set_hosting(True, advertise)
        self.io.claim(self)
        self.address = self.io.address
        self.admission = Admission(
            self.io.endpoint,
            Keyring(self.keys, password, locked=bool(password)),
            IDENTITY,
            self.io.medium.is_own_network,
        )
        self._members = members
        self.invite = self.io.invite(self.keys)
        self.guests = []
        self.inbox = []

    def update(self):
        self.io.read()
        for joining in self.admission.poll(self._members.__contains__):
            self.guests.append(joining)
            self.welcome(joining)
        for guest in self.guests:
            self.inbox += guest.connection.receive()
        self.io.write()

    def welcome(self, joining):
        joining.admit()


class Guest:
    def __init__(self, network, address, *, identity=IDENTITY, name="", password=None, key=None, request=b""):
        self.io, target = SessionIO.dialling(medium_of(network), address)
        self.io.claim(self)
        key = key or KeyPair.generate(self.io.medium.entropy)
        endpoint = self.io.endpoint
        self.attempt = JoinAttempt(
            endpoint, target, key, identity, name=name, password=password, request=lambda: request
        )
        self.connection = self.attempt.connection
        self.admitted = False
        self.inbox = []

    @property
    def closure(self):
        return self.connection.closure

    def update(self):
        self.io.read()
        self.admitted = self.attempt.poll()
        if self.admitted:
            self.inbox += self.connection.receive()
        self.io.write()


def run(network, parties, seconds, until=None):
    """Returns the time that passed. With `until`, it must come true in time. `network` is None for real UDP."""
    clock = (lambda: network.now) if network else time.monotonic
    started = clock()
    while clock() - started < seconds:
        for party in parties:
            party.update()
        if until and until():
            return clock() - started
        network.advance(FRAME_SECONDS) if network else time.sleep(0.002)
    assert not until, f"still not so after {seconds} s"
    return seconds


def settle(network, host, *guests, seconds=20):
    """Until each guest is in or out."""
    return run(network, [host, *guests], seconds, lambda: all(g.admitted or g.closure for g in guests))
