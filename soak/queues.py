"""Finds a session's queues by walking its objects, and holds each to its limit.

This is the one place that knows private names. A test fails if any of them is no longer found.
"""

from collections import deque
from typing import NamedTuple

from soak.checker import require
from tickwire.lockstep import limits, mesh, pausing
from tickwire.match import rounds
from tickwire.snapshot import client_state, frames
from tickwire.transport import connection, flight, streams, unreliable


class Bound(NamedTuple):
    """`at_rest` is for a match that has settled. It is far lower, so it finds leaks that a short run hides."""

    always: int
    at_rest: int


BOUNDS = {
    "Outbox._unsealed": Bound(limits.MAX_UNSEALED_COMMANDS, 0),
    "PendingCommands.waiting": Bound(limits.MAX_UNSEALED_COMMANDS, 0),
    "Log._ticks": Bound(limits.MAX_LOG_TICKS, 120),
    "TickBuffer._seals": Bound(limits.MAX_LOG_TICKS, 0),
    "TickBuffer._commands": Bound(limits.MAX_LOG_TICKS, 0),
    "PauseQueue._requests": Bound(pausing.MAX_PAUSE_REQUESTS, 0),
    "Mesh.accepted": Bound(mesh.MAX_ACCEPTED_LINKS, mesh.MAX_ACCEPTED_LINKS),
    "ChecksumHistory.votes": Bound(rounds.MAX_OPEN_ROUNDS, 4),
    "Voter.votes": Bound(2 * rounds.MAX_OPEN_ROUNDS, 4),
    "FrameSender._unacknowledged": Bound(frames.MAX_FRAMES_KEPT, 8),
    "FrameReceiver._baselines": Bound(frames.MAX_FRAMES_KEPT + 2, 8),
    "FrameReceiver._models": Bound(frames.MAX_MODELS_KEPT, frames.MAX_MODELS_KEPT),
    "ClientState._commands": Bound(client_state.MAX_WAITING_COMMANDS, 0),
    "ClientState._changes": Bound(client_state.MAX_EARLY_INPUTS, 0),
    "Flight._packets": Bound(flight.MAX_TRACKED_PACKETS, 64),
    "Reassembler._unfinished": Bound(unreliable.MAX_UNFINISHED_MESSAGES, unreliable.MAX_UNFINISHED_MESSAGES),
    "SendStream.buffer": Bound(connection.MAX_BULK_BACKLOG_BYTES, 2000),
    "ReceiveStream._buffer": Bound(connection.MAX_BULK_BYTES + streams.MAX_WINDOW_BYTES, 2000),
}
# The network leads to every other session, so it is not among these.
_LAYERS = tuple(
    f"tickwire.{layer}." for layer in ("session", "server", "match", "lockstep", "snapshot", "transport")
)


def measure(session):
    """The longest of each kind of queue."""
    lengths, seen, waiting = {}, set(), [session]
    while waiting:
        each = waiting.pop()
        if id(each) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, dict | list | deque):
            waiting += each.values() if isinstance(each, dict) else each
        elif type(each).__module__.startswith(_LAYERS) and hasattr(each, "__dict__"):
            for attribute, value in vars(each).items():
                name = f"{type(each).__name__}.{attribute}"
                if name in BOUNDS:
                    lengths[name] = max(lengths.get(name, 0), len(value))
                waiting.append(value)
    return lengths


def check_limits(peer):
    lengths = measure(peer.session)
    for name, length in lengths.items():
        require(length <= BOUNDS[name].always, "queue", f"{name} of {peer} holds {length}")
    return lengths


def undrained(peer):
    return {name: length for name, length in measure(peer.session).items() if length > BOUNDS[name].at_rest}
