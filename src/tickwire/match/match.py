"""One machine's match from its first packet to its last: the moves between its states."""

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lobby import JoinRequest, RefusalError
from tickwire.lobby.seats import OWNER_MESSAGE, TAKEN_OVER_MESSAGE
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import Election, Failed, Won
from tickwire.lockstep.membership import Joiner
from tickwire.lockstep.mesh import MeshLink
from tickwire.match import migration, vacating
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.peer import Peer
from tickwire.match.states import MOVES, Electing, Ended, Following, Hosting, Joining, LiveState, State
from tickwire.match.view import MatchView
from tickwire.model import events

# With these, the ticks already sealed are run before the session ends.
_ORDERLY = (EndReason.finished, EndReason.closed, EndReason.error)


class Match(MatchView):
    """It starts in `Joining.begin` or `Hosting.begin`. Call `update` until `ended`."""

    def update(self) -> None:
        """If the game raises, the caller must `end` the match."""
        try:
            if isinstance(self._state, Joining):
                self._await_welcome(self._state)
            elif peer := self._peer:
                self._admit_joiners(peer)
            if peer := self._peer:
                self._play(peer)
            if peer and not self.ended:
                self._update_election(peer)
        except ProtocolError as error:
            self.end(EndReason.protocol, f"the host broke the protocol: {error}")

    def send(self, command: object) -> bool:
        payload = self._me.spec.commands.encode(command)
        if peer := self._playing_peer:
            peer.send(payload)
        return peer is not None

    def set_input(self, value: object) -> None:
        if self._me.input.set(value) and (peer := self._playing_peer):
            peer.send_input(urgent=True)

    def chat(self, text: str) -> bool:
        peer = self._peer
        return peer is not None and not self.ended and peer.chat(text)

    def request_pause(self, paused: bool) -> None:
        if peer := self._playing_peer:
            peer.follower.request_pause(paused)

    def kick(self, player: int) -> bool:
        """For the host. False if there is no such player."""
        assert self._host is not None
        if known := player in self._host.membership.seats:
            self._host.kick(player)
        return known

    def set_accepting(self, accepting: bool) -> None:
        assert self._host is not None
        self._host.membership.seats.accepting = accepting

    def leave(self, message: str) -> tuple[LocalPlayer, LiveState]:
        """Ends the match for this machine's player, and gives up the links, still open, to a `Departure`."""
        state = self._last_live_state
        self._conclude(state, EndReason.closed, message)
        return self._me, state

    def end(self, reason: EndReason, message: str, for_others: str = "") -> None:
        """`message` is for this machine's player."""
        state, payload = self._state, b""
        if isinstance(state, Ended):
            return
        if isinstance(state, Hosting):
            payload = state.host.close(reason, for_others or f"the host has left ({reason})", self._me.signer)
        elif isinstance(state, Electing):
            payload = state.election.handover()
        if isinstance(state, Joining):
            state.dialled.link.close(reason, for_others)
        else:
            peer = state.peer
            for link in [*(other.link for other in peer.mesh), peer.follower.link]:
                link.close(reason, for_others, payload)
        self._conclude(state, reason, message)

    def _conclude(self, state: LiveState, reason: EndReason, message: str) -> None:
        result = None
        if peer := self._peer:
            peer.drop_diagnoses()
            peer.examiner.stop_watching()
            peer.finish_recording(reason)
            if reason is EndReason.finished:
                result = peer.result()
        self.events.append(ended := events.Ended(reason, message, result))
        self._move(Ended(ended, state))

    @property
    def _playing_peer(self) -> Peer | None:
        peer = self._peer
        return peer if peer and peer.can_play and not self.ended else None

    def _move(self, state: State) -> None:
        assert isinstance(state, MOVES[type(self._state)]), f"{self._state} cannot become {state}"
        self._state = state

    def _await_welcome(self, state: Joining) -> None:
        dialled = state.dialled
        dialled.read(None)
        self._me.keyring.password = state.attempt.proven_password if state.attempt else None
        if welcome := dialled.welcome:
            peer = Peer(self._me, dialled.link, welcome)
            self._move(Following(peer))
            peer.read(dialled.unread)
        elif dialled.vacated:
            self._move(vacating.take_seat(self._me, dialled.vacated))
            dialled.link.close(EndReason.closed)
        elif dialled.link.closure and state.successor and self._me.clock.awake < state.deadline:
            self._move(Joining.at_successor(self._me, state.successor, state.deadline))
        elif closure := dialled.link.closure:
            self.end(closure.reason, closure.message)

    def _admit_joiners(self, peer: Peer) -> None:
        seats = self._host.membership.seats if self._host else peer
        for request in peer.admission.poll((self._host.membership if self._host else peer).is_known):
            try:
                self._admit(peer, request, seats.player_with(request.connection.remote_key))
            except RefusalError as refusal:
                request.refuse(refusal.reason, str(refusal))
            except ProtocolError:
                request.refuse(EndReason.protocol, "the host could not read the request to join")

    def _admit(self, peer: Peer, request: JoinRequest, player: int | None) -> None:
        link, keys, asked = request.connection, self.keyring.keys, m.read_request(request.payload)
        joiner = Joiner(
            link,
            link.remote_key,
            request.name,
            request.authenticated,
            asked,
            keys.kicks if keys else 0,
            request.is_invited,
        )
        if joiner.request.migrating:
            joiner.require_latest_session(player, peer.follower.player_list.session_numbers)
            request.admit()
            peer.mesh.accept(link, joiner, player, peer.follower.config.timeout)
        elif self._host and vacating.must_vacate(self._host, self._me, joiner, player):
            request.admit()
            vacating.vacate(self._host, joiner, self.save)
        elif self._host:
            request.admit()
            self._host.admit(joiner)
        else:
            raise RefusalError(
                EndReason.unreachable, "that is a player's address. Ask for the host's, or an invite."
            )

    def _play(self, peer: Peer) -> None:
        state = self._state
        peer.send_input(urgent=False)
        if isinstance(state, Hosting):
            state.host.poll(peer.result_capture)
            if not state.host.router.started:
                state.host.start_once_in(state.players, build=state.build)
        peer.play()
        if isinstance(state, Hosting):
            # What the host's own game just said reaches the others in this update, not the next.
            state.host.poll(peer.result_capture)
        finish, playout = peer.finish, peer.playout
        if finish and (finish.reason not in _ORDERLY or playout is None or playout.has_run_all):
            if playout and playout.has_ended and finish.reason is not EndReason.desync:
                self.end(EndReason.finished, "the game has ended")
            else:
                self.end(finish.reason, finish.message)
        elif isinstance(state, Hosting) and vacating.has_vacated(state.host):
            self.end(EndReason.refused, OWNER_MESSAGE, "the host has left its seat to its owner. Join again.")

    def _update_election(self, peer: Peer) -> None:
        follower, mesh = peer.follower, peer.mesh
        mesh.read(None if follower.player is None else peer.tail)
        if isinstance(self._state, Hosting):
            migration.admit_migrating(self._state.host, mesh)
            self._state.calls.poll()
            if successor := migration.find_successor(peer, self._state.host):
                self._state.host.step_down()
                self._follow(peer, successor, took_part=False)
            elif migration.is_taken_over(peer):
                self._state.host.step_down()
                self.end(EndReason.refused, TAKEN_OVER_MESSAGE)
        elif peer.playout is None or not Election.is_needed(follower, mesh):
            if isinstance(self._state, Electing):
                self._move(Following(peer))
            mesh.close_dialled()
            mesh.tell(Election.status_at_rest(follower))
        elif not peer.finish:
            if isinstance(self._state, Following):
                self._move(Electing(peer, Election(follower, mesh, self._me.signer, self._me.clock.awake)))
            assert isinstance(self._state, Electing)
            self._elect(peer, self._state.election)

    def _elect(self, peer: Peer, election: Election) -> None:
        match election.poll(self._me.clock.awake, has_game=peer.has_game):
            case Won() as won:
                host = migration.become_host(peer, won)
                self._move(Hosting(peer, host, migration.SpectatorCalls(peer, host)))
            case MeshLink() as new_host:
                self._follow(peer, new_host, took_part=election.is_committed)
            case Failed(message, reason):
                self.end(reason, message)

    def _follow(self, peer: Peer, new_host: MeshLink, *, took_part: bool) -> None:
        assert new_host.welcome is not None
        self._move(Following(peer))
        if not migration.can_follow(peer, new_host.welcome, took_part=took_part):
            self.end(EndReason.timeout, "the match went on without this player. Join again with seat=.")
            return
        peer.mesh.close_dialled(keep=new_host)
        peer.change_host(new_host.link, new_host.welcome)
        peer.read(new_host.unread)
