"""How a peer that has lost its host follows another, or becomes the host."""

from functools import partial

from tickwire.lobby import RefusalError
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import Election, Won
from tickwire.lockstep.mesh import Mesh
from tickwire.match.host.host import Host
from tickwire.match.log_tail import could_be_sealed
from tickwire.match.peer.peer import Peer


def begin_election(peer: Peer) -> Election:
    check_tail = partial(could_be_sealed, peer.me.spec, peer.follower)
    return Election(peer.follower, peer.mesh, check_tail, peer.me.clock.awake)


def can_follow(peer: Peer, welcome: m.Welcome) -> bool:
    """Once a player has started, no new host may change its id or take back a tick that it ran."""
    player = peer.follower.player
    return not peer.started or player is None or (welcome.resumes and welcome.player == player)


def become_host(peer: Peer, won: Won) -> Host:
    me, follower = peer.me, peer.follower
    assert follower.player is not None
    peer.mesh.close_dialled()
    host = Host(
        me.spec, follower.config, me.keyring, follower.log.copy(), follower.player, won.epoch, me.clock
    )
    host.membership.inherit(follower.player_list, won.leavers)
    link, welcome = host.admit_self(me.key.public, me.name, resumes=True)
    host.router.start([])
    admit_migrating(host, peer.mesh)
    peer.change_host(link, welcome)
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
