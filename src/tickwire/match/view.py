"""What a session may read of its match, in any state. Nothing here changes it."""

import math

from tickwire.base.errors import EndReason, Error
from tickwire.base.pacing import LAGGING_SILENCE_SECONDS, LagCause
from tickwire.desync.stray_writes import StrayWatch
from tickwire.lobby import Listing, clean_name
from tickwire.lockstep.link import LocalLink
from tickwire.match.host.host import Host
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.peer import Peer
from tickwire.match.peer.playout import Playout
from tickwire.match.save import Save, SavedSeat
from tickwire.match.settings import GameConfig, read_game_config
from tickwire.match.states import Ended, Hosting, Joining, LiveState, State
from tickwire.model.schema import Schema
from tickwire.sim.world import World
from tickwire.state.stored import definitions_of
from tickwire.transport import Address, Connection


class MatchView:
    def __init__(self, me: LocalPlayer, state: State) -> None:
        self.events, self.keyring, self.key, self.recorder = me.events, me.keyring, me.key, me.recorder
        self._me = me
        self._state = state

    @property
    def ended(self) -> bool:
        return isinstance(self._state, Ended)

    @property
    def is_host(self) -> bool:
        return self._host is not None

    @property
    def player(self) -> int | None:
        return self._peer.follower.player if self._peer else None

    @property
    def has_loaded(self) -> bool:
        """Whether this machine has ever had the game."""
        return self._peer is not None and (self._peer.started or self._peer.has_game)

    @property
    def confirmed_world(self) -> World | None:
        return self._shown.world if self._shown else None

    @property
    def shown_world(self) -> World | None:
        shown = self._shown
        prediction = shown and shown.runner.prediction
        return prediction.world if prediction and not self.ended else self.confirmed_world

    @property
    def stray_watch(self) -> StrayWatch | None:
        """Set for a while after the game has changed between ticks."""
        return self._peer.examiner.watch if self._peer else None

    @property
    def position(self) -> float | None:
        """This machine's clock in ticks, while ticks are being shown."""
        peer = self._peer
        return peer.follower.position(self._me.clock.now) if peer and peer.shown and not self.ended else None

    @property
    def host_address(self) -> Address | None:
        """None on the host itself."""
        state = self._last_live_state
        return (state.dialled.link if isinstance(state, Joining) else state.peer.follower.link).address

    @property
    def accepting(self) -> bool:
        if self._host:
            return self._host.membership.seats.accepting
        return self._peer is not None and self._peer.follower.player_list.accepting

    @property
    def roster(self) -> dict[int, tuple[str, float, float, LagCause]]:
        """Each connected player's name, round trip, how far it is behind, and why."""
        if self._peer is None:
            return {}
        follower, roster = self._peer.follower, {}
        for player, entry in sorted(follower.player_list.players.items()):
            rtt_ms, behind_ms, cause = follower.lag_report.lags.get(player, (0, 0, LagCause.none))
            if player == follower.host and follower.link.silence > LAGGING_SILENCE_SECONDS:
                cause = LagCause.link
            roster[player] = clean_name(entry.name), rtt_ms / 1000, behind_ms / 1000, cause
        return roster

    @property
    def connections(self) -> list[Connection]:
        holders = self._host.router.members if self._host else [self._peer.follower] if self._peer else []
        return [holder.link for holder in holders if isinstance(holder.link, Connection)]

    @property
    def rollbacks(self) -> int:
        return self._shown.runner.prediction.rollbacks if self._shown and self._shown.runner.prediction else 0

    @property
    def is_worth_saving(self) -> bool:
        """A game that has ended or gone wrong must not replace the last save from which play can go on."""
        state, world = self._state, self.confirmed_world
        is_sound = not isinstance(state, Ended) or state.event.reason in (
            EndReason.closed,
            EndReason.timeout,
            EndReason.unreachable,
        )
        return is_sound and world is not None and not world.ended

    @property
    def game_config(self) -> GameConfig | None:
        return read_game_config(self._peer.follower.config.setup) if self._peer else None

    @property
    def due_at(self) -> float:
        """When `update` next has something to do, unless a datagram comes first."""
        peer, host = self._peer, self._host
        if peer is None:
            return math.inf
        if isinstance(state := self._state, Hosting) and not state.host.router.started and state.players == 1:
            return -math.inf
        if host and isinstance(peer.follower.link, LocalLink) and peer.follower.link.has_unread:
            return -math.inf
        sealing_seconds = host.router.seconds_to_next_tick() if host else math.inf
        return self._me.clock.now + min(sealing_seconds, peer.seconds_to_next_tick())

    def listing(self) -> Listing:
        assert self._peer is not None
        roster, max_players = self.roster, self._peer.follower.config.max_players
        name = roster[self.player or 0][0]
        accepting = self.accepting and not (self.keyring.screened and self.keyring.admit is None)
        return Listing(
            self._me.spec.identity(), name, len(roster), max_players, self.keyring.locked, accepting
        )

    def save(self) -> bytes:
        peer, shown = self._peer, self._shown
        if not (peer and shown and shown.world):
            raise Error("there is nothing to save before the match has started. Wait for Started.")
        was_interrupted = isinstance(self._state, Ended) and self._state.event.reason is EndReason.closed
        if not (whole := (shown.world.is_whole or was_interrupted) and shown.last_whole()):
            raise Error("the game is in the middle of a step, or raised in one, so it cannot be saved")
        world, state = whole
        seats = self._host.membership.seats if self._host else peer.follower.player_list
        spec, checkpoint = self._me.spec, world.checkpoint()
        identity = spec.identity()
        # One who has joined in a pause is not in the game yet, and may have sent commands all the same.
        arriving = self._host.router.sequencer.arriving if self._host else {}
        newcomers = peer.follower.player_list.senders() | arriving
        saved_seats = {
            player: SavedSeat(each.name, each.key, EndReason.closed) for player, each in newcomers.items()
        }
        saved_seats |= {player: SavedSeat.of(seat) for player, seat in state.seats.items()}
        return Save(
            game=identity.game,
            version=identity.version,
            declarations=identity.declarations,
            checkpoint=checkpoint.encode(),
            seats=saved_seats,
            paused_by=state.paused_by,
            max_players=peer.follower.config.max_players,
            player=self.player,
            seat_secret=None if self.player is None or self._me.has_identity else self.key.secret,
            keys=self.keyring.keys,
            locked=self.keyring.locked,
            accepting=self.accepting,
            kicked=tuple(sorted(seats.kicked)),
            revoked=tuple(sorted(seats.revoked)),
            commands=tuple(each for each in peer.commands_after(world) if each[0] in saved_seats),
            schema=Schema.of(spec).encode(),
            definitions=definitions_of(spec.game_class, checkpoint.names()),
        ).encode()

    @property
    def _last_live_state(self) -> LiveState:
        return self._state.last if isinstance(self._state, Ended) else self._state

    @property
    def _peer(self) -> Peer | None:
        state = self._last_live_state
        return None if isinstance(state, Joining) else state.peer

    @property
    def _host(self) -> Host | None:
        state = self._last_live_state
        return state.host if isinstance(state, Hosting) else None

    @property
    def _shown(self) -> Playout | None:
        peer = self._peer
        return peer.shown if peer else None
