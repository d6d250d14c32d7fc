"""A room's seats: who has which id, and may come back to it."""

from collections.abc import Collection

import msgspec

from tickwire.base.errors import EndReason
from tickwire.lobby import Seat, SeatTable
from tickwire.lobby.seats import default_name

# Seats that are kept for players who have left. Past it the longest unused goes, and those with an identity last.
MAX_KEPT_SEATS = 16_384


class RoomSeats(SeatTable):
    """A server sees far more players than a match does, so it finds a seat by its key, and forgets old ones."""

    def __init__(self, seats: dict[int, Seat], lasting: Collection[int], max_players: int) -> None:
        super().__init__(seats, max_players)
        self.seats = seats
        # Those whose key is an identity.
        self.lasting = set(lasting)
        self._by_key = {key: player for player, seat in seats.items() for key in seat.keys_with(seat.key)}
        # In the order of leaving, for those without an identity and for those with one.
        self._unused: tuple[dict[int, None], ...] = {}, {}
        for player in sorted(seats, key=lambda each: seats[each].left_tick):
            if seats[player].left:
                self._unused[player in self.lasting][player] = None

    def player_with(self, key: bytes) -> int | None:
        return self._by_key.get(key)

    def occupy(self, player: int, key: bytes, name: str, *, has_identity: bool) -> str:
        """Returns the player's name."""
        seat = self.seats.get(player) or Seat(default_name(player), key)
        self._remove(player)
        *senior_keys, _ = keys = seat.keys_with(key)
        self.seats[player] = Seat(name or seat.name, key, senior_keys=tuple(senior_keys))
        self._by_key.update(dict.fromkeys(keys, player))
        self.assign(player, key)
        if has_identity:
            self.lasting.add(player)
        return self.seats[player].name

    def vacate(self, player: int, reason: EndReason, tick: int) -> None:
        self.seats[player] = msgspec.structs.replace(self.seats[player], left=reason, left_tick=tick)
        self._unused[player in self.lasting][player] = None
        if sum(map(len, self._unused)) > MAX_KEPT_SEATS:
            oldest = next(iter(self._unused[0] or self._unused[1]))
            self.revoked.discard(self.seats[oldest].key)
            self.kicked.discard(oldest)
            self.lasting.discard(oldest)
            self._remove(oldest)

    def _remove(self, player: int) -> None:
        if seat := self.seats.pop(player, None):
            for key in seat.keys_with(seat.key):
                self._by_key.pop(key, None)
        for unused in self._unused:
            unused.pop(player, None)
        self.forget(player)
