"""What one player says while a new host is chosen, on the virtual network. The first byte picks the scene."""

from contextlib import ExitStack, nullcontext
from itertools import product
from unittest import mock

import tickwire as tw
from fuzz.game import Game, Hit
from fuzz.inputs import join, split
from tickwire.base.errors import ProtocolError
from tickwire.lockstep import messages

FRAME_SECONDS = 0.05
TIMEOUT_SECONDS = 0.6
SEATING_FRAMES, DEPARTURE_FRAMES, MAX_ELECTION_FRAMES, PLAY_ON_TICKS = 10, 3, 80, 5
# The winner must fetch the old host's last ticks from the one player who has them.
WINNER, INFORMED, PLAYERS = 1, 2, 4
SCENES = list(product((WINNER, INFORMED), ("crash", "close"), (tw.Lockstep(), tw.Rollback())))
READERS = {
    messages.Request: messages.read_request,
    messages.Handover: messages.read_handover,
    messages.ElectionStatus: messages.read_from_router,
    messages.TailRequest: messages.read_from_router,
    messages.Tail: messages.read_from_router,
}


def election(data):
    """Each piece takes the place of one true message of the election. When they run out, the truth goes on."""
    pieces, unreadable = iter(split(data[1:])), []

    def substitute(true_bytes, read):
        piece = next(pieces, true_bytes)
        try:
            read(piece)
        except ProtocolError:
            unreadable.append(piece)
        return piece

    return _play(*SCENES[sum(data[:1]) % len(SCENES)], substitute) and not unreadable


def election_seeds():
    return [bytes([number]) + join(_true_messages(scene)) for number, scene in enumerate(SCENES)]


def _true_messages(scene):
    said = []
    _play(*scene, lambda true_bytes, read: said.append(true_bytes) or true_bytes)
    return said


def _play(sender, departure, sync, substitute):
    """Whether all three survivors play on. What `sender` and a closing host say goes through `substitute`."""
    network, true_encode = tw.testing.Network(seed=0, latency=0), messages.encode

    def encode(message):
        read = READERS.get(type(message))
        return substitute(true_encode(message), read) if read else true_encode(message)

    substituting = mock.patch.object(messages, "encode", encode)

    def run(sessions, frames):
        for _ in range(frames):
            network.advance(FRAME_SECONDS)
            for session in sessions:
                with substituting if session.player == sender else nullcontext():
                    _require_no_protocol_error(session.update())

    with ExitStack() as stack:
        settings = {"players": PLAYERS, "tick_rate": 20, "timeout": TIMEOUT_SECONDS, "sync": sync, "seed": 1}
        host = stack.enter_context(tw.host(Game, network=network, **settings))
        guests = [
            stack.enter_context(tw.join(Game, host.address, network=network)) for _ in range(1, PLAYERS)
        ]
        run([host, *guests], SEATING_FRAMES)
        host.send(Hit())
        run([host, *guests], 1)
        network.partition([host, *(guest for guest in guests if guest.player == INFORMED)])
        host.send(Hit())
        host.pause()
        run([host, *guests], 1)
        host.unpause()
        run([host, *guests], DEPARTURE_FRAMES)
        if departure == "close":
            with substituting:
                host.close()
        network.heal()
        network.isolate(host)
        goal_tick = host.confirmed_tick + PLAY_ON_TICKS
        for _ in range(MAX_ELECTION_FRAMES):
            run(guests, 1)
            if all(guest.confirmed_tick >= goal_tick or not guest.active for guest in guests):
                break
        return all(guest.active and guest.confirmed_tick >= goal_tick for guest in guests)


def _require_no_protocol_error(events):
    """Whoever wins runs a true router, so nobody has cause to blame the host."""
    for event in events:
        if isinstance(event, tw.Ended) and event.reason is tw.EndReason.protocol:
            raise AssertionError(f"a voter spoiled the new host's match: {event.message}")
