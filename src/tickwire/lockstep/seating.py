"""Who gets which seat, and who is refused."""

from dataclasses import dataclass

from tickwire.base.errors import EndReason
from tickwire.lobby import MatchKeys
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_SEATS, SEAT_HOLD_SECONDS
from tickwire.lockstep.link import Link
from tickwire.lockstep.log import Left, Seat
from tickwire.lockstep.member import Member
from tickwire.lockstep.router import Router


@dataclass(frozen=True)
class Joiner:
    """A peer that has passed the lobby. It is `authenticated` for if it proved the password or the invite."""

    link: Link
    key: bytes
    name: str
    authenticated: bool
    request: m.Request


class RefusalError(Exception):
    def __init__(self, reason: EndReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Seating:
    def __init__(self, router: Router, keys: MatchKeys) -> None:
        self._router = router
        self._keys = keys
        # Ids handed out by this router, which the log may not know yet.
        self._promised: dict[bytes, int] = {}

    def inherit(self, player_list: m.PlayerList, leavers: dict[int, EndReason]) -> None:
        """Takes over what the last router had decided, and those who left during the search for this one."""
        router = self._router
        router.accepting, router.next_id = player_list.accepting, max(router.next_id, player_list.next_id)
        router.kicked |= player_list.kicked
        self._promised = {entry.key: player for player, entry in player_list.players.items()}
        for player, reason in (player_list.departures | leavers).items():
            if router.log.state.is_present(player):
                router.departures[player] = reason

    def player_with(self, key: bytes) -> int | None:
        seated = (player for player, seat in self._router.log.state.seats.items() if seat.key == key)
        return next(seated, self._promised.get(key))

    def choose(self, joiner: Joiner) -> int | None:
        """The arrival's id, or None for a spectator. Raises RefusalError."""
        router = self._router
        if joiner.request.spectate:
            if sum(member.player is None for member in router.members) >= router.config.spectators:
                raise RefusalError(
                    EndReason.full,
                    f"the match has room for {router.config.spectators} spectators (spectators=)",
                )
            return None
        player = self.player_with(joiner.key)
        if player is None and joiner.request.returning:
            raise RefusalError(EndReason.password, "that seat is not one of this match. Join without seat=.")
        if player is None and joiner.authenticated:
            player = self._claim(joiner.name)
        if player is None:
            return self._new_seat()
        if player in router.kicked:
            raise RefusalError(EndReason.kicked, "the host removed this player from the match")
        if player == router.host:
            raise RefusalError(EndReason.full, "that seat is the host's, who is still playing")
        if player not in self._taken():
            self._require_room()
        return player

    def seat(self, joiner: Joiner, player: int | None, *, resumes: bool = False) -> Member:
        """Welcomes the arrival as `player`, in place of any older connection of that player."""
        router, name, next_sequence = self._router, joiner.name, 0
        if player is not None:
            for older in [member for member in router.members if member.player == player]:
                router.drop(older, EndReason.closed, "this seat was taken over by a new connection")
            seat = router.log.state.seats.get(player)
            name = seat.name if seat else name or f"Player {player}"
            next_sequence = router.sequencer.restart(player)
            self._promised = {key: known for key, known in self._promised.items() if known != player}
            self._promised[joiner.key] = player
        keys = None if player is None else self._keys
        welcome = m.Welcome(
            player, router.host, router.epoch, router.config, self._keys.token, keys, next_sequence, resumes
        )
        joiner.link.send(m.encode(welcome))
        member = Member(joiner.link, player, name, joiner.key)
        router.add(member)
        return member

    def kick(self, player: int) -> bool:
        """Removes a player, or frees the seat held for one who is gone. False if there is no such player."""
        router = self._router
        if player not in router.log.state.seats and player not in self._promised.values():
            return False
        for member in [member for member in router.members if member.player == player]:
            router.drop(member, EndReason.kicked, "the host removed this player from the match")
        if router.log.state.is_present(player):
            router.departures[player] = EndReason.kicked
        elif player not in router.kicked:
            router.announce(Left(player, EndReason.kicked))
        router.kicked.add(player)
        return True

    def seat_founders(self) -> None:
        """Writes the players who are in before the first tick into the standing that the match starts from."""
        seats = self._router.log.state.seats
        for member in self._router.members:
            if member.player is not None:
                seats[member.player] = Seat(member.name, member.key)

    def _claim(self, name: str) -> int | None:
        seats = self._router.log.state.seats
        unclaimed = (player for player, seat in seats.items() if seat.claimable and seat.name == name)
        return next((player for player in unclaimed if player not in self._promised.values()), None)

    def _new_seat(self) -> int:
        if not self._router.accepting:
            raise RefusalError(EndReason.full, "the host is not accepting new players")
        self._require_room()
        player = self._router.next_id
        if player >= MAX_SEATS:
            raise RefusalError(EndReason.full, f"the match has used all its {MAX_SEATS} ids. Host a new one.")
        return player

    def _require_room(self) -> None:
        limit = self._router.config.max_players
        if len(self._taken()) >= limit:
            raise RefusalError(EndReason.full, f"the match is full: it has {limit} seats (max_players=)")

    def _taken(self) -> set[int]:
        """Seats in use, and those held for players who timed out and may return."""
        router = self._router
        held_since = router.log.end - SEAT_HOLD_SECONDS * router.config.tick_rate
        taken = {member.player for member in router.members if member.player is not None}
        for player, seat in router.log.state.seats.items():
            if seat.left is None:
                held = router.departures.get(player, EndReason.timeout) is EndReason.timeout
            else:
                held = seat.left is EndReason.timeout and seat.left_tick >= held_since
            if held and player not in router.kicked:
                taken.add(player)
        return taken
