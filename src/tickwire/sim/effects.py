"""Rollback runs a tick many times, and may move what happens in it. Each effect is still delivered once."""

from collections import Counter, defaultdict

from tickwire.model.tick import Emission

# An equal effect this near to one that was delivered and then undone is the same one, moved.
MAX_MOVE_SECONDS = 0.15
MIN_MOVE_TICKS = 2


class DeliveredEffects:
    """The effects of guessed ticks that the player has had, counted by tick and by captured value."""

    def __init__(self, player: int | None, tick_rate: int) -> None:
        self._player = player
        self._move_ticks = max(MIN_MOVE_TICKS, int(MAX_MOVE_SECONDS * tick_rate))
        self._nearest_first = sorted(range(-self._move_ticks, self._move_ticks + 1), key=abs)
        self._standing: defaultdict[int, Counter[bytes]] = defaultdict(Counter)
        self._undone: defaultdict[int, Counter[bytes]] = defaultdict(Counter)

    def undo(self) -> None:
        """The guessed ticks are taken back."""
        for tick, values in self._standing.items():
            self._undone[tick] += values
        self._standing.clear()

    def guessed(self, tick: int, emissions: list[Emission]) -> list[Emission]:
        """Those of a guessed tick that are to be delivered."""
        mine = [each for each in emissions if each.reaches(self._player) and not each.confirmed]
        self._standing[tick].update(each.captured for each in mine)
        return [each for each in mine if not self._take_undone(tick, each.captured)]

    def confirmed(self, tick: int, emissions: list[Emission]) -> list[Emission]:
        """Those of a confirmed tick that are to be delivered."""
        if tick in self._standing:
            self._undone[tick] += self._standing.pop(tick)
        mine = (each for each in emissions if each.reaches(self._player))
        new = [each for each in mine if each.confirmed or not self._take_undone(tick, each.captured)]
        for old in [old for old in self._undone if old <= tick - self._move_ticks]:
            del self._undone[old]
        return new

    def _take_undone(self, tick: int, value: bytes) -> bool:
        for offset in self._nearest_first if self._undone else ():
            if (values := self._undone.get(tick + offset)) and values[value]:
                values[value] -= 1
                return True
        return False
