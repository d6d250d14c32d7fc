"""What a snapshot server and its client say to each other. One message arrives in each update."""

from collections import Counter
from functools import cache

import tickwire as tw
from fuzz.game import SPEC, Finish, Hit, Keys, Order
from fuzz.inputs import join, reseal_captures, split
from tickwire.snapshot.authority import Authority, Start
from tickwire.snapshot.replica import Replica
from tickwire.snapshot.schema import Schema

SCHEMA = Schema(SPEC)
TICK_RATE = 30
# Each message costs an update, so this keeps one input from taking long.
MAX_MESSAGES = 40


class Pipe:
    """A channel whose far end is in the caller's hands."""

    rtt, busy, waiting_bytes, closed = 0.0, False, 0, None

    def __init__(self):
        self.inbox, self.sent = [], []

    def send(self, message):
        self.sent.append(message)
        return True

    send_bulk = send

    def send_latest(self, message, reliably=False):
        return self.send(message) and reliably

    def receive(self):
        messages, self.inbox = self.inbox, []
        return messages

    def close(self, reason, message):
        self.closed = reason


def frame(data):
    """FRAMEs, models and other messages, to a client that draws after each."""
    pipe, drops = Pipe(), Counter()
    client = Replica(SPEC, SCHEMA, pipe, drops)
    for step, message in enumerate(split(data)[:MAX_MESSAGES]):
        pipe.inbox.append(reseal_captures(message))
        client.set_input(Keys(right=step % 2 == 0))
        client.update(step / TICK_RATE)
        assert isinstance(client.entities, dict)
        assert client.latest is None or isinstance(client.latest.entities, dict)
    return client.latest is not None and not drops


def frame_seeds():
    from_server = _conversation()[0]
    return [join(from_server), join(from_server[:4])]


def userframe(data):
    """USERFRAMEs, commands and other messages, to a server that runs a tick after each."""
    pipe, drops = Pipe(), Counter()
    server = _server(pipe, drops)
    for step, message in enumerate(split(data)[:MAX_MESSAGES], 1):
        pipe.inbox.append(message)
        server.receive()
        if any(isinstance(event, tw.Ended) for event in server.run(step / TICK_RATE)):
            break
    return not drops


def userframe_seeds():
    from_client = _conversation()[1]
    return [join(from_client), join(from_client[:2])]


def _server(pipe, drops):
    setup = tw.Setup(0, TICK_RATE, SPEC.decode_options(SPEC.encode_options(None)), {})
    server = Authority(SPEC, SCHEMA, Start(setup), TICK_RATE, 16, drops, float)
    server.admit(0, pipe, "Zoë", 30.0, 0.45)
    server.run(0.0)
    return server


@cache
def _conversation():
    down, up = Pipe(), Pipe()
    server, client = _server(down, Counter()), Replica(SPEC, SCHEMA, up, Counter())
    from_server, from_client = [], []
    for tick in range(1, 9):
        client.set_input(Keys(right=tick % 2 == 0, aim=tick / 7))
        if command := {2: Hit(), 3: Order(), 5: Finish()}.get(tick):
            client.send(command, True)
        up.inbox, down.sent = down.sent, []
        from_server += up.inbox
        client.update(tick / TICK_RATE)
        down.inbox, up.sent = up.sent, []
        from_client += down.inbox
        server.receive()
        server.run(tick / TICK_RATE)
    return from_server, from_client
