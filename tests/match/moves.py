"""Watches the two state machines of a match."""

from contextlib import contextmanager

import pytest

from tickwire.lockstep.member import Member
from tickwire.match.states import Electing, Ended, Following, Hosting, Joining


@contextmanager
def recorded_moves():
    """Gives a set that collects (before, after): the phases of any member, and the states' classes of any match."""
    moves, state_of = set(), {}
    move, begin = Member.move, Joining.begin

    def enter(me, kind):
        """A match keeps one LocalPlayer for its whole life."""
        if me in state_of:
            moves.add((state_of[me], kind))
        state_of[me] = kind

    def record_joining(me, *arguments):
        enter(me, Joining)
        return begin(me, *arguments)

    def record_phase(member, phase):
        moves.add((member.phase, phase))
        move(member, phase)

    def recording(construct):
        def record_state(state, *arguments, **keywords):
            construct(state, *arguments, **keywords)
            if isinstance(state, Ended):
                moves.add((type(state.last), Ended))
            else:
                enter(state.peer.me, type(state))

        return record_state

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Member, "move", record_phase)
        patch.setattr(Joining, "begin", record_joining)
        for kind in (Following, Electing, Hosting, Ended):
            patch.setattr(kind, "__init__", recording(kind.__init__))
        yield moves
