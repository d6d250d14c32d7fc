"""Whatever an admitted peer sends is at worst a counted drop. Both ends run here without a network."""

import tracemalloc
from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.targets.snapshot import Pipe
from tests.snapshot.games import Controls, Everything, Runners, Say, Team
from tickwire.base.varints import varints
from tickwire.model.declaration import spec_of
from tickwire.model.tick import Setup
from tickwire.snapshot.authority import Authority, Start
from tickwire.snapshot.coder import Writer
from tickwire.snapshot.delta import IDLE_COUNT, NEW_COUNT, context_count
from tickwire.snapshot.messages import FRAME, MODEL, USERFRAME, Command
from tickwire.snapshot.models import Model
from tickwire.snapshot.replica import Replica
from tickwire.snapshot.schema import Schema

SPEC = spec_of(Runners)
SCHEMA = Schema(SPEC)
MAX_PEAK_BYTES = 8 << 20


def new_client():
    pipe, drops = Pipe(), Counter()
    return Replica(SPEC, SCHEMA, pipe, drops), pipe, drops


def new_server():
    pipe, drops = Pipe(), Counter()
    server = Authority(SPEC, SCHEMA, Start(Setup(0, 30, None, {})), 30, 16, drops, float)
    server.admit(0, pipe, "Ann", 30.0, 0.45)
    server.run(0.0)
    return server, pipe, drops


@cache
def conversation():
    """What a server and a client really said."""
    (server, down, _), (client, up, _) = new_server(), new_client()
    from_server, from_client = [], []
    for tick in range(1, 7):
        server.game.world[tick % 3 + 1] = Everything(text="é" * tick, path=((tick / 3, Team.blue, "x"),))
        client.set_input(Controls(right=tick % 2 == 0, aim=tick / 7, note=bytes(tick)))
        client.send(Say(tick), True)
        up.inbox, down.sent = down.sent, []
        from_server += up.inbox
        client.update(tick / 30)
        down.inbox, up.sent = up.sent, []
        from_client += down.inbox
        server.receive()
        server.run(tick / 30)
    return from_server, from_client


@st.composite
def damaged(draw, messages):
    """The true messages before one, that one damaged, and the true one."""
    index = draw(st.integers(0, len(messages) - 1))
    message = messages[index]
    start = draw(st.integers(1, len(message)))
    patch = draw(st.binary(max_size=12) | st.just(b"\xff" * 9 + b"\x7f"))
    end = draw(st.sampled_from([start, start + 1, start + len(patch), len(message)]))
    return messages[:index], message[:start] + patch + message[end:], message


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_conversation_has_every_kind_of_message():
    from_server, from_client = conversation()
    assert {FRAME, MODEL} < {message[0] for message in from_server}
    assert {USERFRAME} < {message[0] for message in from_client}


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_frame_or_model_is_a_counted_drop(data):
    before, bad, good = data.draw(damaged(conversation()[0]))
    client, pipe, drops = new_client()
    pipe.inbox = list(before)
    client.update(0.0)
    latest, replies = client.latest, len(pipe.sent)
    pipe.inbox = [bad]
    assert peak_bytes(lambda: client.update(0.01)) < MAX_PEAK_BYTES
    assert isinstance(client.entities, dict)
    if bad[0] in (FRAME, MODEL):
        accepted = client.latest is not latest if bad[0] == FRAME else len(pipe.sent) > replies
        assert drops.total() == (not accepted)
    if drops:
        pipe.inbox = [good]
        client.update(0.02)
        assert drops.total() == 1


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_userframe_or_command_is_at_worst_a_counted_drop(data):
    before, bad, _ = data.draw(damaged(conversation()[1]))
    server, pipe, drops = new_server()
    server.game.script = lambda tick: tick.seen_by(0)
    pipe.inbox = [*before, bad]
    assert peak_bytes(server.receive) < MAX_PEAK_BYTES
    server.run(0.4)
    assert drops.total() <= 1
    assert pipe.closed is None
    SPEC.input.encode(server.game.ticks[-1].inputs[0])


@pytest.mark.parametrize(
    ("message", "counter"),
    [
        (b"", "bad_message"),
        (b"\x03\x00", "bad_userframe"),
        (b"\x03\0\0\0\1\0\0" + bytes([5 * 8 + 4]), "bad_userframe"),
        (b"\x03\0\0\0\1\0\0" + bytes([3 * 8 + 4 + 2]) + b"\xff" * 8, "bad_userframe"),
        (Command(0, float("nan"), SPEC.commands.encode(Say(1))).encode(), "bad_message"),
        (Command(0, 0.0, SPEC.input.encode(Controls())).encode(), "bad_message"),
    ],
)
def test_what_no_client_sends_is_counted(message, counter):
    server, pipe, drops = new_server()
    pipe.inbox = [message]
    server.receive()
    assert drops == {counter: 1}


def test_a_few_bytes_cannot_claim_a_huge_world():
    client, pipe, drops = new_client()
    writer = Writer(1)
    writer.numbers(np.array([0, 0]), np.array([IDLE_COUNT, NEW_COUNT]), np.array([0, 100_000]))
    ((code, _),) = writer.finish([Model()], context_count(SCHEMA))
    pipe.inbox = [conversation()[0][0], varints(FRAME, 1, 0, 1, 0, 0, 0) + b"\0\0\0" + code]
    assert peak_bytes(lambda: client.update(0.0)) < 200_000
    assert drops == {"bad_frame": 1}


def test_a_flood_of_commands_ends_that_client_alone():
    server, pipe, _ = new_server()
    server.admit(1, quiet := Pipe(), "Bea", 30.0, 0.45)
    pipe.inbox = [Command(0, 0.0, SPEC.commands.encode(Say(1, bytes(1_000_000)))).encode()] * 40
    server.receive()
    server.run(0.1)
    assert (pipe.closed, quiet.closed, list(server.clients)) == ("protocol", None, [1])
