"""Watches the two state machines of a match."""

from contextlib import contextmanager

import pytest

from tickwire.lockstep.member import Member
from tickwire.match.states import Electing, Ended, Following, Hosting, Joining


@contextmanager
def recorded_moves():
    """Gives a set that collects (before, after): the phases of any member, and the states' classes of any match."""
    moves, state_of_peer = set(), {}
    move = Member.move

    def record_phase(member, phase):
        moves.add((member.phase, phase))
        move(member, phase)

    def recording(construct):
        def record_state(state, *arguments, **keywords):
            construct(state, *arguments, **keywords)
            if isinstance(state, Ended):
                moves.add((type(state.last), Ended))
                return
            # A match keeps one peer, which it makes as it leaves Joining, or as it starts in Hosting.
            if before := state_of_peer.get(state.peer, None if isinstance(state, Hosting) else Joining):
                moves.add((before, type(state)))
            state_of_peer[state.peer] = type(state)

        return record_state

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Member, "move", record_phase)
        for kind in (Following, Electing, Hosting, Ended):
            patch.setattr(kind, "__init__", recording(kind.__init__))
        yield moves
