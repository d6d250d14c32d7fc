"""One peer from its first packet to its last: joining, hosting, and moving to a new host."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.base.identity import Identity
from tickwire.lobby import Admission, JoinAttempt, JoinRequest, MatchKeys, Target
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import Election, Failed, Won, handover_in
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.link import Link, LocalLink
from tickwire.lockstep.log import Log, LogState
from tickwire.lockstep.mesh import Mesh, MeshLink
from tickwire.lockstep.seating import Joiner, RefusalError
from tickwire.match import notes
from tickwire.match.hosting import Hosting
from tickwire.match.participant import Peer
from tickwire.match.tails import could_be_sealed
from tickwire.match.witness import Stopwatch
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Ended, Event
from tickwire.replay.recorder import Recorder
from tickwire.transport import Address, Endpoint, KeyPair, fingerprint

# With these, the ticks already sealed are run before the session ends.
_ORDERLY = (EndReason.finished, EndReason.closed, EndReason.error)


@dataclass(frozen=True)
class Self:
    """Who this peer is. `key` is the secret of its seat."""

    identity: Identity
    key: KeyPair
    name: str


class Match:
    """Call `found` or `dial`, then `update` until `ended`. It adds to `events`."""

    def __init__(
        self, spec: GameSpec, endpoint: Endpoint, me: Self, recorder: Recorder | None, stopwatch: Stopwatch
    ) -> None:
        self.spec = spec
        self.me = me
        self.events: list[Event] = []
        self.ended: Ended | None = None
        self.participant = Peer(spec, self.events.append, recorder, stopwatch)
        self.follower: Follower | None = None
        self.hosting: Hosting | None = None
        self.joining: MeshLink | None = None
        self._endpoint = endpoint
        self._admission: Admission | None = None
        self._mesh = Mesh(self._dial_peer)
        self._election: Election | None = None
        self._players_needed = 0
        self._host_fingerprint: bytes | None = None

    def found(
        self, config: m.MatchConfig, keys: MatchKeys, state: LogState, host: int, players: int, now: float
    ) -> None:
        """Hosts a match that starts once `players` are in."""
        self._players_needed = players
        self.hosting = Hosting(self.spec, config, keys, Log(state), host, 0, now)
        link, _ = self.hosting.seat_host(self.me.key.public, self.me.name, resumes=False)
        self.hosting.poll(now, self._awake)
        self._follow_own_router(link, now)

    def dial(self, target: Target, password: str | None, request: m.Request) -> None:
        attempt = self._attempt(target, password, lambda: request)
        self.joining = MeshLink(attempt.connection, None, attempt=attempt)

    def update(self, now: float) -> None:
        """If the game raises, the caller must `end` the match."""
        try:
            self._answer_door(now)
            if self.joining:
                self._join(self.joining, now)
            if self.follower:
                self._play(self.follower, now)
            if self.follower and not self.ended:
                self._keep_a_host(self.follower, now)
        except ProtocolError as error:
            self.end(EndReason.protocol, f"the host broke the protocol: {error}")

    def end(self, reason: EndReason, message: str, farewell: str = "") -> None:
        """`message` is for this peer's player, and `farewell` for the others."""
        if self.ended:
            return
        handover = self._election.handover() if self._election else None
        payload = m.encode(handover) if handover else b""
        if self.hosting:
            payload = self.hosting.close(reason, farewell or f"the host has left ({reason})")
        for link in self._links():
            link.close(reason, farewell, payload)
        self.participant.finish_recording(reason)
        playhead = self.participant.playhead
        finished = playhead and playhead.world and reason is EndReason.finished
        self.ended = Ended(
            reason, message, playhead.world.result if finished and playhead and playhead.world else None
        )
        self.events.append(self.ended)

    @property
    def _awake(self) -> float:
        """The clock for patience with others. It stands still while this machine's own loop does."""
        return self._endpoint.awake

    def _links(self) -> list[Link]:
        links: list[Link] = [other.link for other in self._mesh]
        return links + [holder.link for holder in (self.joining, self.follower) if holder]

    def _attempt(self, target: Target, password: str | None, request: Callable[[], m.Request]) -> JoinAttempt:
        me = self.me
        return JoinAttempt(
            self._endpoint,
            target,
            me.key,
            me.identity,
            name=me.name,
            password=password,
            request=lambda: m.encode(request()),
        )

    def _dial_peer(self, address: Address, status: Callable[[], m.ElectionStatus]) -> JoinAttempt:
        assert self.follower is not None
        target = Target((address,), self._host_fingerprint, self.follower.welcome.token)
        spectate = self.follower.player is None
        return self._attempt(target, None, lambda: m.Request(spectate=spectate, migrating=status()))

    def _join(self, other: MeshLink, now: float) -> None:
        other.read(None, now)
        if other.welcome:
            self.joining = None
            self._host_fingerprint = fingerprint(other.link.remote_key)
            self._follow(other.link, other.welcome, other.unread, now)
        elif closure := other.link.closure:
            self.end(closure.reason, closure.message)

    def _follow_own_router(self, link: LocalLink, now: float) -> None:
        first, *rest = link.receive()
        welcome = m.read_from_router(first)
        assert isinstance(welcome, m.Welcome)
        self._follow(link, welcome, rest, now)

    def _follow(self, link: Link, welcome: m.Welcome, unread: list[bytes], now: float) -> None:
        if self.follower is None:
            self.follower = Follower(link, welcome)
        else:
            self.follower.attach(link, welcome)
            self.participant.meet_new_host(welcome)
        if welcome.keys and self._admission is None:
            if len(welcome.keys.host_secret) != len(self.me.key.secret):
                raise ProtocolError("it sent a malformed key")
            # Every player listens, since any of them may have to succeed the host.
            self._admission = Admission(
                self._endpoint, welcome.keys, self.me.identity, is_member=self._is_member
            )
        self.participant.read(self.follower, unread, now)

    def _is_member(self, key: bytes) -> bool:
        return self._player_with(key) is not None

    def _player_with(self, key: bytes) -> int | None:
        if self.hosting:
            return self.hosting.seating.player_with(key)
        entries = self.follower.player_list.players.items() if self.follower else ()
        return next((player for player, entry in entries if entry.key == key), None)

    def _answer_door(self, now: float) -> None:
        for joining in self._admission.poll(now) if self._admission else ():
            try:
                self._receive(joining)
            except RefusalError as refusal:
                joining.refuse(refusal.reason, str(refusal))
            except ProtocolError:
                joining.refuse(EndReason.protocol, "the host could not read the request to join")

    def _receive(self, joining: JoinRequest) -> None:
        assert self.follower is not None
        link, request = joining.connection, m.read_request(joining.request)
        joiner = Joiner(link, link.remote_key, joining.name, joining.authenticated, request)
        if request.migrating:
            joining.admit()
            self._mesh.accept(link, joiner, self._player_with(joiner.key), self.follower.config.timeout)
        elif self.hosting:
            joining.admit()
            self.hosting.admit(joiner, self._awake)
        else:
            raise RefusalError(
                EndReason.unreachable, "that is a player's address. Ask for the host's, or an invite."
            )

    def _play(self, follower: Follower, now: float) -> None:
        participant, hosting = self.participant, self.hosting
        participant.send_input(follower, urgent=False)
        if hosting:
            hosting.poll(now, self._awake)
            players = sum(member.player is not None for member in hosting.router.members)
            if not hosting.router.started and players >= self._players_needed:
                hosting.start(build=participant.saved_world is None, awake=self._awake)
        participant.read(follower, follower.link.receive(), now)
        participant.play(follower, now, self._awake)
        if hosting:
            # What the host's own game just said reaches the others in this update, not the next.
            hosting.poll(now, self._awake)
        finish = participant.finish or self._finish_by_closure(follower)
        playhead = participant.playhead
        if finish and (finish.reason not in _ORDERLY or playhead is None or playhead.has_run_all):
            finished = playhead is not None and playhead.has_ended and finish.reason is not EndReason.desync
            self.end(
                *((EndReason.finished, "the game has ended") if finished else (finish.reason, finish.message))
            )

    def _finish_by_closure(self, follower: Follower) -> notes.Finish | None:
        """None while the link is open, or if a new host may yet be found."""
        closure, playhead = follower.link.closure, self.participant.playhead
        if closure is None:
            return None
        host_is_gone = handover_in(closure) or (closure.reason is EndReason.timeout and not closure.by_peer)
        if host_is_gone and playhead and not playhead.has_ended:
            return None
        return notes.Finish(closure.reason, closure.message)

    def _keep_a_host(self, follower: Follower, now: float) -> None:
        mesh, playhead = self._mesh, self.participant.playhead
        mesh.read(follower.log, now)
        if self.hosting:
            self._take_in_orphans(self.hosting)
        if self.hosting or playhead is None or not Election.is_needed(follower, mesh):
            self._election = None
            mesh.hang_up()
            mesh.tell(Election.status_at_rest(follower))
        elif not (self.participant.finish or self._finish_by_closure(follower)):
            tail_check = partial(could_be_sealed, self.spec, follower)
            self._election = self._election or Election(follower, mesh, tail_check, self._awake)
            match self._election.poll(self._awake, has_game=playhead.world is not None):
                case Won() as won:
                    self._succeed(follower, won, now)
                case MeshLink(welcome=m.Welcome() as welcome) if not self._can_go_on(follower, welcome):
                    self.end(
                        EndReason.timeout, "the match went on without this player. Join again with seat=."
                    )
                case MeshLink() as host if host.welcome:
                    self._election = None
                    mesh.hang_up(keep=host)
                    self._follow(host.link, host.welcome, host.unread, now)
                case Failed(message):
                    self.end(EndReason.timeout, message)

    def _can_go_on(self, follower: Follower, welcome: m.Welcome) -> bool:
        """Once a player has started, no new host may change its id or take back a tick that it ran."""
        has_played = self.participant.started and follower.player is not None
        return not has_played or (welcome.resumes and welcome.player == follower.player)

    def _succeed(self, follower: Follower, won: Won, now: float) -> None:
        keys, player = follower.welcome.keys, follower.player
        assert keys is not None
        assert player is not None
        self._election = None
        self._mesh.hang_up()
        self.hosting = hosting = Hosting(
            self.spec, follower.config, keys, follower.log.copy(), player, won.epoch, now
        )
        hosting.seating.inherit(follower.player_list, won.leavers)
        link, member = hosting.seat_host(self.me.key.public, self.me.name, resumes=True)
        hosting.take_back(member, follower.log.end)
        hosting.router.start([])
        self._take_in_orphans(hosting)
        self._follow_own_router(link, now)

    def _take_in_orphans(self, hosting: Hosting) -> None:
        for other in self._mesh.accepted.copy():
            if other.joiner and other.status and other.status.lost and other.link.closure is None:
                self._mesh.accepted.remove(other)
                try:
                    hosting.admit(other.joiner, self._awake, other.status)
                except RefusalError as refusal:
                    other.link.close(refusal.reason, str(refusal))
