"""How a peer that has lost its host follows another, or becomes the host."""

from msgspec.structs import replace

from tickwire.base.errors import EndReason
from tickwire.lobby import JoinAttempt, RefusalError
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import Election, Won
from tickwire.lockstep.limits import MAX_SUCCESSIONS
from tickwire.lockstep.mesh import Mesh
from tickwire.lockstep.proofs import Term, term_after
from tickwire.match.host.host import Host
from tickwire.match.peer.peer import Peer


def can_follow(peer: Peer, welcome: m.Welcome) -> bool:
    """Once a player has started, no new host may change its id or take back a tick that it ran."""
    player = peer.follower.player
    return not peer.started or player is None or (welcome.resumes and welcome.player == player)


def become_host(peer: Peer, won: Won) -> Host:
    me, follower = peer.me, peer.follower
    assert follower.player is not None
    peer.mesh.close_dialled()
    successions = (*follower.successions, won.succession)[-MAX_SUCCESSIONS:]
    term = Term(won.epoch, term_after(won.succession), me.endpoint.entropy(16), successions)
    host = Host(me.spec, follower.config, me.keyring, follower.log.copy(), follower.player, term, me.endpoint)
    host.membership.inherit(follower.player_list, won.leavers)
    host.kick()
    link, welcome = host.admit_self(me.key, me.name, resumes=True)
    host.router.start([])
    admit_migrating(host, peer.mesh)
    peer.change_host(link, replace(welcome, successions=(won.succession,)))
    peer.read(link.receive())
    return host


def admit_migrating(host: Host, mesh: Mesh) -> None:
    """Takes in the peers that have dialled this one and have given up on the old host."""
    for other in mesh.accepted.copy():
        if other.joiner and other.status and other.status.lost and other.link.closure is None:
            mesh.accepted.remove(other)
            try:
                host.admit(other.joiner, other.status)
            except RefusalError as refusal:
                other.link.close(refusal.reason, str(refusal))


class SpectatorCalls:
    """Spectators know no player's address, so a new host dials them, and they then come over as players do."""

    def __init__(self, peer: Peer, host: Host) -> None:
        self._peer = peer
        self._expected = host.membership.expected_spectators
        # One that was frozen needs a whole timeout more to give up on the old host.
        self._deadline = peer.me.clock.awake + 2 * peer.follower.config.timeout
        self._attempts: dict[bytes, JoinAttempt] = {}

    def poll(self) -> None:
        peer = self._peer
        if peer.me.clock.awake > self._deadline:
            self._expected.clear()
        for key in self._attempts.keys() - self._expected.keys():
            self._attempts.pop(key).connection.close(EndReason.closed)
        for key, address in self._expected.items():
            attempt = self._attempts.get(key)
            if address and (
                attempt is None or (attempt.connection.closure and not attempt.connection.closure.by_peer)
            ):
                attempt = self._attempts[key] = peer.dial(
                    address, key, lambda: Election.status_at_rest(peer.follower)
                )
            if attempt and attempt.poll():
                attempt.connection.receive()
