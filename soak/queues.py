"""Finds a session's queues by walking its objects, and holds each to its limit.

A queue that is not public is known by its owner's class and its own type. A test fails if one is no longer found.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from soak.checker import require
from tickwire.lockstep.limits import MAX_LOG_TICKS, MAX_UNSEALED_COMMANDS
from tickwire.lockstep.log import Log
from tickwire.lockstep.mesh import MAX_ACCEPTED_LINKS, Mesh
from tickwire.lockstep.outbox import Outbox
from tickwire.lockstep.pausing import MAX_PAUSE_REQUESTS, PauseQueue
from tickwire.lockstep.sequencer import PendingCommands
from tickwire.lockstep.tick_buffer import TickBuffer
from tickwire.match.host.checksum_vote import Voter
from tickwire.match.peer.checksum_history import ChecksumHistory
from tickwire.match.rounds import MAX_OPEN_ROUNDS
from tickwire.snapshot.client_state import MAX_EARLY_INPUTS, MAX_WAITING_COMMANDS, ClientState
from tickwire.snapshot.frames import MAX_FRAMES_KEPT, MAX_MODELS_KEPT, FrameReceiver, FrameSender
from tickwire.snapshot.userframes import Change
from tickwire.transport.connection import MAX_BULK_BACKLOG_BYTES, MAX_BULK_BYTES
from tickwire.transport.flight import MAX_TRACKED_PACKETS, Flight
from tickwire.transport.streams import MAX_WINDOW_BYTES, ReceiveStream, SendStream
from tickwire.transport.unreliable import MAX_UNFINISHED_MESSAGES, Reassembler


class Bound(NamedTuple):
    """`find` gives the queues of one `owner`.

    `at_rest` is for a match that has settled. It is far lower than `always`, so it finds leaks that a short run hides.
    """

    owner: type
    find: Callable[[object], list]
    always: int
    at_rest: int


def _every(container, *, holding=None, not_holding=()):
    """Finds an object's attributes of the type `container`. The keywords tell several apart by their items."""

    def is_wanted(queue):
        first = next(iter(queue.values() if isinstance(queue, dict) else queue), None)
        return isinstance(first, holding or object) and not isinstance(first, not_holding)

    return lambda owner: [
        each for each in vars(owner).values() if type(each) is container and is_wanted(each)
    ]


BOUNDS = {
    "outbox": Bound(Outbox, _every(deque), MAX_UNSEALED_COMMANDS, 0),
    "pending commands": Bound(PendingCommands, _every(dict), MAX_UNSEALED_COMMANDS, 0),
    "log": Bound(Log, _every(deque), MAX_LOG_TICKS, 120),
    # Its bulk commands have a limit in bytes.
    "tick buffer": Bound(TickBuffer, _every(dict, not_holding=bytes), MAX_LOG_TICKS, 0),
    "pause requests": Bound(PauseQueue, _every(deque), MAX_PAUSE_REQUESTS, 0),
    "accepted links": Bound(Mesh, lambda mesh: [mesh.accepted], MAX_ACCEPTED_LINKS, MAX_ACCEPTED_LINKS),
    "a peer's votes": Bound(ChecksumHistory, lambda history: [history.votes], MAX_OPEN_ROUNDS, 4),
    "uncounted votes": Bound(Voter, lambda voter: [voter.votes], 2 * MAX_OPEN_ROUNDS, 4),
    "unacknowledged frames": Bound(FrameSender, _every(dict), MAX_FRAMES_KEPT, 8),
    "baselines": Bound(FrameReceiver, _every(dict), MAX_FRAMES_KEPT + 2, 8),
    "models": Bound(FrameReceiver, _every(list), MAX_MODELS_KEPT, MAX_MODELS_KEPT),
    "a client's commands": Bound(ClientState, lambda client: [client.commands], MAX_WAITING_COMMANDS, 0),
    "a client's early input": Bound(ClientState, _every(deque, holding=Change), MAX_EARLY_INPUTS, 0),
    "packets in flight": Bound(Flight, _every(deque), MAX_TRACKED_PACKETS, 64),
    "unfinished messages": Bound(Reassembler, _every(dict), MAX_UNFINISHED_MESSAGES, MAX_UNFINISHED_MESSAGES),
    "send buffer": Bound(SendStream, _every(bytearray), MAX_BULK_BACKLOG_BYTES, 2000),
    "receive buffer": Bound(ReceiveStream, _every(bytearray), MAX_BULK_BYTES + MAX_WINDOW_BYTES, 2000),
}
# The network leads to every other session, so it is not among these.
_LAYERS = tuple(
    f"tickwire.{layer}." for layer in ("session", "server", "match", "lockstep", "snapshot", "transport")
)


def measure(session):
    """The longest of each kind of queue."""
    lengths = {}
    for part in _parts_of(session):
        for name, bound in BOUNDS.items():
            for queue in bound.find(part) if isinstance(part, bound.owner) else ():
                lengths[name] = max(lengths.get(name, 0), len(queue))
    return lengths


def _parts_of(session):
    seen, waiting = set(), [session]
    while waiting:
        each = waiting.pop()
        if id(each) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, dict | list | deque):
            waiting += each.values() if isinstance(each, dict) else each
        elif type(each).__module__.startswith(_LAYERS) and hasattr(each, "__dict__"):
            waiting += vars(each).values()
            yield each


def check_limits(peer):
    lengths = measure(peer.session)
    for name, length in lengths.items():
        require(length <= BOUNDS[name].always, "queue", f"{peer} holds {length} in its queue {name!r}")
    return lengths


def undrained(peer):
    return {name: length for name, length in measure(peer.session).items() if length > BOUNDS[name].at_rest}
