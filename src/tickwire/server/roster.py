"""Tells clients how the players' links are doing. Only marked changes go, so a steady room costs nothing."""

import math

from tickwire.base.pacing import LagCause
from tickwire.snapshot.messages import Lags

# A name, the round trip and how far behind in seconds, and why.
Roster = dict[int, tuple[str, float, float, LagCause]]

REVIEW_SECONDS = 1.0
# A time is told again once it has changed by this much, and by this share of itself.
_NOTICEABLE_MS, _NOTICEABLE_SHARE = 20, 0.25


class RosterPublisher:
    def __init__(self) -> None:
        self.due_at = -math.inf
        self._told: dict[int, tuple[int, int, LagCause] | None] = {}

    def everything(self) -> bytes:
        return Lags(self._told).encode()

    def forget(self, player: int) -> None:
        """The clients have been told that the player has joined, and assume that all is well."""
        self._told.pop(player, None)

    def changes(self, now: float, roster: Roster, playing: list[int]) -> bytes | None:
        self.due_at, changes = now + REVIEW_SECONDS, dict[int, tuple[int, int, LagCause] | None]()
        self._told = {player: self._told[player] for player in playing if player in self._told}
        for player in playing:
            entry, told = roster.get(player), self._told.get(player, ())
            lag = (round(1000 * entry[1]), round(1000 * entry[2]), entry[3]) if entry else None
            if told != lag and not (told and lag and told[2] == lag[2] and all(map(_is_near, told[:2], lag))):
                changes[player] = self._told[player] = lag
        return Lags(changes).encode() if changes else None


def _is_near(told_ms: int, now_ms: int) -> bool:
    return abs(now_ms - told_ms) < max(_NOTICEABLE_MS, _NOTICEABLE_SHARE * told_ms)
