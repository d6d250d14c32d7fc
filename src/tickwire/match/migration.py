"""How a peer that has lost its host follows another or becomes the host, and how a host finds that it was replaced.

The winner adopts the longest log that the old host's tags prove, seals a new epoch and the old host's absence or
leave, and takes resubmitted commands by player and sequence, so none runs twice. A peer whose log the new one does not
continue loads afresh, unless it voted: it then ends with `timeout`, since that successor has broken its word.

A host that has lost over half of its players stops sealing and dials them, so one guest's bad link unseats nobody. If
it has not found them by `timeout`, it sees them leave and plays on as a separate match. If a split leaves exactly half
of the players with the host, both halves may play for a while. When they meet again, the new host's half is the one
that goes on. They stay apart only if the split came just as a host was handing over.

A player's id never changes after `Started`. A newcomer whose id the successor has given to another gets
`Ended(timeout)`, and may join again.

The new host keeps the match's settings. It advertises if the old one did. If that one had a `report_dir`, the new host
saves reports in the folder `desync-reports`, since nobody else may choose where a machine writes.
"""

from functools import partial

from msgspec.structs import replace

from tickwire.base.errors import EndReason
from tickwire.lobby import JoinAttempt, RefusalError
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import Election, Won, search_after_seconds
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_SUCCESSIONS
from tickwire.lockstep.mesh import Mesh, MeshLink
from tickwire.lockstep.proofs import Term, quorum, term_after
from tickwire.match.host.host import Host
from tickwire.match.peer.peer import Peer


def can_follow(peer: Peer, welcome: m.Welcome, *, took_part: bool) -> bool:
    """No new host may change a player's id, or take back a tick from one who `took_part` in choosing that host."""
    player = peer.follower.player
    return (
        not peer.started
        or player is None
        or (welcome.player == player and (welcome.resumes or not took_part))
    )


def find_successor(peer: Peer, host: Host) -> MeshLink | None:
    """A host dials the players whom it no longer hears, if they are enough to have elected another."""
    follower, mesh = peer.follower, peer.mesh
    wait_seconds = search_after_seconds(follower.config)
    missing = {
        member.player: (member.link.address, member.key)
        for member in host.router.members
        if member.player is not None
        and member.link.address
        and (member.link.unheard_seconds > wait_seconds or not member.connected)
    }
    status = Election.status_at_rest(follower)
    if len(missing) < quorum(()):
        mesh.close_dialled()
        mesh.tell(status)
        return None
    log = follower.log
    status = replace(status, lost=True, has_game=peer.has_game, log_epoch=log.state.epoch, log_end=log.end)
    mesh.dial(missing, status, follower.config.timeout, peer.me.clock.awake)
    mesh.tell(status)
    successor = mesh.new_host(partial(follower.may_follow, electorate=_electorate(follower)))
    if successor and (welcome := successor.welcome) and welcome.resumes_at not in (None, log.end):
        # It has sealed ticks of its own since it said where its log ends, so it must ask again.
        mesh.hang_up(welcome.host)
        return None
    return successor


def is_taken_over(peer: Peer) -> bool:
    """Whether enough players to have elected another say that this host's own player has joined anew."""
    refusers = peer.mesh.taken_over_at
    return bool(refusers) and len(refusers) >= quorum(_electorate(peer.follower))


def _electorate(follower: Follower) -> set[int]:
    return (follower.player_list.players.keys() & follower.log.state.present().keys()) - {follower.host}


def become_host(peer: Peer, won: Won) -> Host:
    me, follower = peer.me, peer.follower
    assert follower.player is not None
    peer.mesh.close_dialled()
    successions = (*follower.successions, won.succession)[-MAX_SUCCESSIONS:]
    term = Term(won.epoch, term_after(won.succession), me.endpoint.entropy(16), successions)
    host = Host(me.spec, follower.config, me.keyring, follower.log.copy(), follower.player, term, me.endpoint)
    host.membership.inherit(follower.player_list, won.leavers)
    # Those who stay send their commands again. But in a pause some may be of a save or of an earlier connection,
    # so all are kept, and the repeats are known by their sequence.
    is_paused, senders = follower.log.state.paused_by is not None, follower.player_list.senders()
    staying = set() if is_paused else follower.player_list.players.keys() - won.leavers.keys()
    kept = (follower.log.state.present().keys() | senders.keys()) - staying
    host.router.sequencer.carry_over(
        [each for each in follower.buffer.announced() if each[0] in kept], senders
    )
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
        is_lost = other.status and other.status.lost and other.status.epoch <= host.router.term.epoch
        if other.joiner and is_lost and other.link.closure is None:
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
