"""A replay that drawing code can take for a session."""

import bisect
import math
import os
from typing import Any

import tickwire as tw
from tickwire.replay.reader import Recording


class RecordedSession:
    """`position` is in ticks, and `update` moves the game there. It takes no commands."""

    active = True
    address = invite = code = seat = None
    stats = tw.Stats(0.0, 0.0, 0, 0, {})

    def __init__(self, path: str | os.PathLike[str], game_class: type) -> None:
        self._replay: tw.Replay[Any] = tw.Replay(path, game_class)
        recording = Recording.read(path)
        self.tick_rate, self.last_tick = self._replay.tick_rate, self._replay.ticks
        # A live match is first drawn with its founders in it, and a game learns of them on tick 0.
        self.first_tick = min(max(self._replay.first_tick, 1), self.last_tick)
        self._rosters = [(0, dict(recording.first.players))]
        for tick, change in recording.busy_ticks():
            if change.joined or change.left:
                staying = {
                    player: name for player, name in self._rosters[-1][1].items() if player not in change.left
                }
                self._rosters.append((tick + 1, dict(sorted((staying | dict(change.joined)).items()))))
        self.position: float = self.first_tick
        self.tick, self.game = self.first_tick, self._replay.seek(self.first_tick)
        self._followed = -1

    @property
    def confirmed_tick(self) -> int:
        return self.tick

    @property
    def alpha(self) -> float:
        return 1 - (self.tick - self.position)

    @property
    def roster(self) -> dict[int, tw.RosterEntry]:
        _, names = self._rosters[bisect.bisect_right(self._rosters, self.tick, key=lambda each: each[0]) - 1]
        return {player: tw.RosterEntry(name, 0.0, 0.0) for player, name in names.items()}

    @property
    def player(self) -> int | None:
        """The one through whose eyes the match is drawn, who is always one that is in it."""
        roster = self.roster
        return self._followed if self._followed in roster else next(iter(roster), None)

    @property
    def player_name(self) -> str:
        return "Nobody" if self.player is None else self.roster[self.player].name

    def next_player(self) -> None:
        self._followed = next((player for player in self.roster if player > (self.player or 0)), -1)

    def update(self) -> list[tw.Event]:
        tick = math.ceil(self.position)
        self.game, self.tick = self._replay.seek(tick), tick
        return []

    def send(self, command: object) -> bool:
        return False

    def set_input(self, value: object) -> None:
        pass
