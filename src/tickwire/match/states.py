"""The five states of a match on one machine, and the moves that `Match` may make between them."""

from dataclasses import dataclass, replace
from typing import Self

from tickwire.lobby import JoinAttempt, PendingTarget, Target
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import Election
from tickwire.lockstep.log import Log
from tickwire.lockstep.mesh import MeshLink
from tickwire.lockstep.proofs import TERM_BYTES, Term
from tickwire.match.host.host import Host
from tickwire.match.migration import SpectatorCalls
from tickwire.match.origin import Origin
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.peer import Peer
from tickwire.model import events


@dataclass(frozen=True)
class Joining:
    """A `successor` that the host has named is dialled again until `deadline`, since it may not have taken over."""

    dialled: MeshLink
    attempt: JoinAttempt | None = None
    successor: Target | None = None
    deadline: float = 0.0

    @classmethod
    def begin(
        cls,
        me: LocalPlayer,
        target: Target | PendingTarget,
        password: str | None,
        request: m.Request,
        ticket: str | None = None,
    ) -> Self:
        attempt = me.dial(target, password, lambda: request, ticket)
        return cls(MeshLink(attempt.connection, None, attempt=attempt), attempt)

    @classmethod
    def at_successor(cls, me: LocalPlayer, successor: Target, deadline: float) -> Self:
        return replace(
            cls.begin(me, successor, None, m.Request(returning=True)), successor=successor, deadline=deadline
        )


@dataclass(frozen=True)
class Following:
    peer: Peer


@dataclass(frozen=True)
class Electing:
    """The host is silent or gone. The peer runs the ticks that it holds, while it looks for another."""

    peer: Peer
    election: Election


@dataclass(frozen=True)
class Hosting:
    """A first host waits for `players`. With `build` they construct the game, and otherwise load its save."""

    peer: Peer
    host: Host
    calls: SpectatorCalls
    players: int = 0
    build: bool = False

    @classmethod
    def begin(cls, me: LocalPlayer, config: m.MatchConfig, origin: Origin, players: int) -> Self:
        term = Term(0, me.endpoint.entropy(TERM_BYTES), me.endpoint.entropy(16))
        host = Host(me.spec, config, me.keyring, Log(origin.state), origin.player, term, me.endpoint)
        host.membership.seats.accepting = origin.accepting
        host.membership.seats.revoked.update(origin.revoked)
        host.router.sequencer.carry_over(origin.commands, origin.state.seats)
        host.kick(*sorted(origin.kicked))
        link, welcome = host.admit_self(me.key, me.name, resumes=False)
        host.poll()
        peer = Peer(me, link, welcome, origin.world)
        peer.read(link.receive())
        return cls(peer, host, SpectatorCalls(peer, host), players, build=origin.world is None)


LiveState = Joining | Following | Electing | Hosting


@dataclass(frozen=True)
class Ended:
    """`last` is kept so that the game and the roster can still be read."""

    event: events.Ended
    last: LiveState


State = LiveState | Ended

# A match starts in Joining or Hosting.
MOVES: dict[type[State], tuple[type[State], ...]] = {
    Joining: (Joining, Following, Hosting, Ended),
    Following: (Electing, Ended),
    Electing: (Following, Hosting, Ended),
    Hosting: (Following, Ended),
    Ended: (),
}
