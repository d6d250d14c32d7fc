"""The one table of seats: which id a joiner gets, and who is refused.

In a resumed save, whoever has the invite or the password can take a seat by giving its name. The holder of the seat's
secret takes it back, and the other gets `Ended(refused)`.

- If the claimant leaves or is kicked, the place is kept for the owner, unless `hold_seats=False`. A second kick of
  that id ends the seat and frees the place.
- If the claimant has become the host, it leaves and the next player takes over, or the owner does if there is none.
  The owner is refused as `full` if only one of it and that next player came through a relay, or if the save is too big
  to send. It can join once that host has closed.
- Whoever resumes a save takes the saver's seat, and keeps it for as long as they host.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from tickwire.base.decoding import Count, Packed
from tickwire.base.errors import EndReason

OWNER_MESSAGE = "the holder of this seat's secret has come for it"
TAKEN_OVER_MESSAGE = "this seat was taken over by a new connection"
ASK_FOR_INVITE = "the host has removed a player. To watch, ask the host for the new invite."
# A seat keeps its first key and those of its latest claims.
MAX_SEAT_KEYS = 8
KICKED_MESSAGE = "the host removed this player from the match"
_KEPT_SEATS_CURE = (
    ". Its empty seats are kept for the players of its save. If one is yours, join with seat= or identity=, "
    "or with the invite and the name that you had."
)


class Seat(Packed, frozen=True):
    """`key` is the public half of the seat's secret. A `claimable` seat is one of a save, open to its name.

    One who claims it brings another key, which yields to the `senior_keys` that the seat had before, oldest first.
    """

    name: str
    key: bytes
    left: EndReason | None = None
    left_tick: Count = 0
    claimable: bool = False
    senior_keys: tuple[bytes, ...] = ()

    @property
    def awaits_owner(self) -> bool:
        """Whether one who came by name has left it, and nobody has come since."""
        return self.left is not None and bool(self.senior_keys)

    def keys_with(self, holder: bytes) -> tuple[bytes, ...]:
        """The keys that open it once `holder` has come, which is the last of them."""
        keys = *self.senior_keys, self.key
        return (
            keys[: keys.index(holder) + 1]
            if holder in keys
            else (keys[0], *keys[1:][2 - MAX_SEAT_KEYS :], holder)
        )


class Applicant(NamedTuple):
    """One who asks for a seat: `authenticated` by the password or the invite, and `returning` if with `seat=`."""

    key: bytes
    name: str
    authenticated: bool
    is_invited: bool
    returning: bool
    has_identity: bool


class RefusalError(Exception):
    def __init__(self, reason: EndReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class SeatTable:
    """`recorded` is a live view of the seats that the game knows. Ids handed out since are kept beside it."""

    def __init__(self, recorded: Mapping[int, Seat], max_players: int, max_ids: float = math.inf) -> None:
        self.accepting = True
        self.next_id = max(recorded, default=-1) + 1
        removed = {player: seat for player, seat in recorded.items() if seat.left is EndReason.kicked}
        self.kicked = {player for player, seat in removed.items() if not seat.senior_keys}
        # The keys of those who were kicked from a seat that has an earlier owner.
        self.revoked = {seat.key for seat in removed.values() if seat.senior_keys}
        self.max_players = max_players
        self._recorded = recorded
        self._max_ids = max_ids
        self._assigned: dict[int, bytes] = {}

    def __contains__(self, player: int) -> bool:
        return player in self._recorded or player in self._assigned

    @property
    def kicks(self) -> int:
        return len(self.kicked) + len(self.revoked)

    def kick(self, player: int) -> bool:
        """Whether that ends the seat. One that was claimed by name stays its owner's, until it is kicked again."""
        self.next_id = max(self.next_id, player + 1)
        if seat := self._recorded.get(player):
            *earlier, holder = seat.keys_with(self._assigned.get(player, seat.key))
            has_come = player in self._assigned or not seat.claimable
            if earlier and has_come and holder not in self.revoked and player not in self.kicked:
                self.revoked.add(holder)
                return False
            if seat.senior_keys:
                # As a table that is built from the log will have it, or that one would count another kick.
                self.revoked.add(seat.key)
        self.kicked.add(player)
        return True

    def player_with(self, key: bytes) -> int | None:
        for player, seat in self._recorded.items():
            if key in seat.keys_with(self._assigned.get(player, seat.key)):
                return player
        return next((player for player, known in self._assigned.items() if known == key), None)

    def is_known(self, key: bytes) -> bool:
        """Raises RefusalError for the key of a kicked player, whatever else that player can prove."""
        player = self.player_with(key)
        if player in self.kicked or key in self.revoked:
            raise RefusalError(EndReason.kicked, KICKED_MESSAGE)
        return player is not None

    def _claim(self, name: str, connected: Collection[int]) -> int | None:
        """The open seat of that name, among those not `connected`. Raises RefusalError if there are several.

        One who gives no name gets the only seat that is kept for a player who gave none.
        """
        free = [
            player
            for player, seat in self._open_seats().items()
            if seat.name == (name or default_name(player))
            and (name or seat.left is None or seat.awaits_owner)
            and player not in connected
        ]
        if len(free) > 1 and not name:
            return None
        if len(free) > 1:
            message = (
                f"{len(free)} seats of this save have that name. Join with seat=, or under another name."
            )
            raise RefusalError(EndReason.refused, message)
        return next(iter(free), None)

    def require_room_to_watch(self, watching: int, limit: int, is_invited: bool) -> None:
        if self._is_suspect(is_invited):
            raise RefusalError(EndReason.refused, ASK_FOR_INVITE)
        if watching >= limit:
            raise RefusalError(EndReason.full, f"the match has room for {limit} spectators (spectators=)")

    def choose(
        self, applicant: Applicant, connected: Collection[int], taken: Collection[int], host: int = -1
    ) -> int:
        """The applicant's id, while the seats in `taken` are in use or held. Raises RefusalError."""
        own = self.player_with(applicant.key)
        if own is None and applicant.returning:
            raise RefusalError(EndReason.password, "that seat is not one of this match. Join without seat=.")
        is_newcomer = applicant.has_identity and self.accepting and len(taken) < self.max_players
        if (
            own is None
            and applicant.authenticated
            and not (is_newcomer or self._is_suspect(applicant.is_invited))
        ):
            own = self._claim(applicant.name, connected)
        if own == host:
            raise RefusalError(EndReason.full, "that seat is the host's, who is still playing")
        # A save may hold more seats than `max_players` now allows.
        return self._id_for(own, connected if len(connected) >= self.max_players else taken)

    def _is_suspect(self, is_invited: bool) -> bool:
        """A kicked player still has the password and its place on the network, but not the invite."""
        return bool(self.kicks) and not (self.accepting or is_invited)

    def _id_for(self, own: int | None, taken: Collection[int]) -> int:
        if own is None and not self.accepting:
            raise RefusalError(EndReason.full, "the host is not accepting new players")
        if own not in taken and len(taken) >= self.max_players:
            is_kept = any(player in taken for player in self._open_seats())
            cure = _KEPT_SEATS_CURE * is_kept
            raise RefusalError(EndReason.full, f"the match is full (max_players={self.max_players}){cure}")
        if own is None and self.next_id >= self._max_ids:
            raise RefusalError(
                EndReason.full, f"the match has used all its {self._max_ids} ids. Host a new one."
            )
        return self.next_id if own is None else own

    def assign(self, player: int, key: bytes) -> None:
        self._assigned[player] = key
        self.next_id = max(self.next_id, player + 1)

    def forget(self, player: int) -> None:
        """For a seat that nobody can return to."""
        self._assigned.pop(player, None)

    def _open_seats(self) -> dict[int, Seat]:
        return {
            player: seat
            for player, seat in self._recorded.items()
            if (seat.awaits_owner or (seat.claimable and player not in self._assigned))
            and player not in self.kicked
            and seat.left is not EndReason.kicked
        }


def default_name(player: int) -> str:
    return f"Player {player}"
