"""A host and a guest with nothing above the lobby, and the loop that drives them."""

import time

from tickwire.lobby import Door, Identity, Knock, MatchKeys
from tickwire.session.wire import Wire
from tickwire.transport import KeyPair

IDENTITY = Identity("match", "Skirmish", "1.0", b"declared")
FRAME_SECONDS = 1 / 60


class Host:
    def __init__(self, network, *, password=None, bind="127.0.0.1", port=0, members=(), **wiring):
        self.wire = Wire.listening(self, network, bind=bind, port=port, **wiring)
        self.address = self.wire.address
        self.keys = MatchKeys.generate(self.wire.medium.entropy, password)
        self.door = Door(self.wire.endpoint, self.keys, IDENTITY, is_member=members.__contains__)
        self.invite = self.wire.invite(self.keys)
        self.guests = []
        self.inbox = []

    def update(self):
        for applicant in self.door.poll(self.wire.read()):
            self.guests.append(applicant)
            self.welcome(applicant)
        for guest in self.guests:
            self.inbox += guest.connection.receive()
        self.wire.write()

    def welcome(self, applicant):
        applicant.admit()


class Guest:
    def __init__(self, network, address, *, identity=IDENTITY, name="", password=None, key=None, request=b""):
        self.wire, target = Wire.dialling(self, network, address)
        key = key or KeyPair.generate(self.wire.medium.entropy)
        endpoint = self.wire.endpoint
        self.knock = Knock(
            endpoint, target, key, identity, name=name, password=password, request=lambda: request
        )
        self.connection = self.knock.connection
        self.admitted = False
        self.inbox = []

    @property
    def closure(self):
        return self.connection.closure

    def update(self):
        self.admitted = self.knock.poll(self.wire.read())
        if self.admitted:
            self.inbox += self.connection.receive()
        self.wire.write()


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
