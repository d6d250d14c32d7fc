"""What a session may read of its match, in any state. Nothing here changes it."""

from tickwire.base.errors import Error
from tickwire.lobby import Listing, clean_name
from tickwire.match.host.host import Host
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.peer import Peer
from tickwire.match.peer.playout import Playout
from tickwire.match.save import Save, SavedSeat
from tickwire.match.states import Ended, Hosting, Joining, LiveState, State
from tickwire.sim.world import World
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
    def position(self) -> float | None:
        """This machine's clock in ticks, while ticks are being shown."""
        peer = self._peer
        return (
            peer.follower.clock.position(self._me.clock.now)
            if peer and peer.shown and not self.ended
            else None
        )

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
    def roster(self) -> dict[int, tuple[str, float, float]]:
        """Each connected player's name, round trip and lag."""
        if self._peer is None:
            return {}
        follower, roster = self._peer.follower, {}
        for player, entry in sorted(follower.player_list.players.items()):
            rtt_ms, behind_ms = follower.lag_report.lags.get(player, (0, 0))
            roster[player] = clean_name(entry.name), rtt_ms / 1000, behind_ms / 1000
        return roster

    @property
    def connections(self) -> list[Connection]:
        holders = self._host.router.members if self._host else [self._peer.follower] if self._peer else []
        return [holder.link for holder in holders if isinstance(holder.link, Connection)]

    @property
    def rollbacks(self) -> int:
        return self._shown.runner.prediction.rollbacks if self._shown and self._shown.runner.prediction else 0

    def listing(self) -> Listing:
        assert self._peer is not None
        roster, max_players = self.roster, self._peer.follower.config.max_players
        name = roster[self.player or 0][0]
        return Listing(self._me.spec.identity(), name, len(roster), max_players, self.keyring.locked)

    def save(self) -> bytes:
        peer, shown = self._peer, self._shown
        if not (peer and shown and shown.world):
            raise Error("there is nothing to save before the match has started. Wait for Started.")
        if not shown.is_between_ticks:
            raise Error("the game is in the middle of a step, or raised in one, so it cannot be saved")
        kicked = self._host.membership.seats.kicked if self._host else peer.follower.player_list.kicked
        identity = self._me.spec.identity()
        return Save(
            game=identity.game,
            version=identity.version,
            declarations=identity.declarations,
            checkpoint=shown.world.checkpoint().encode(),
            seats={player: SavedSeat.of(seat) for player, seat in shown.state.seats.items()},
            paused_by=shown.state.paused_by,
            max_players=peer.follower.config.max_players,
            player=self.player,
            seat_secret=None if self.player is None else self.key.secret,
            keys=self.keyring.keys,
            locked=self.keyring.locked,
            accepting=self.accepting,
            kicked=tuple(sorted(kicked)),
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
