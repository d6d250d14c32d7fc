"""Recordings that drawing code can take for a session, or for a snapshot client."""

import bisect
import math
import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import tickwire as tw
from tickwire.model.declaration import spec_of
from tickwire.replay.reader import Recording

FilePath = str | os.PathLike[str]


class Recorded:
    """`position` is in ticks, and `update` moves `game` there. It takes no commands."""

    active = True
    address = invite = code = seat = None
    stats = tw.Stats(0.0, 0.0, 0, 0, {})

    def __init__(self, source: Any, tick_rate: int) -> None:
        self._source, self.tick_rate, self.last_tick = source, tick_rate, int(source.ticks)
        # A live match is first drawn with its founders in it, and a game learns of them on tick 0.
        self.first_tick: int = min(max(source.first_tick, 1), self.last_tick)
        self.position: float = self.first_tick
        self.tick, self.game = self.first_tick, source.seek(self.first_tick)
        self._followed = -1

    @property
    def confirmed_tick(self) -> int:
        return self.tick

    @property
    def alpha(self) -> float:
        return 1 - (self.tick - self.position)

    @property
    def roster(self) -> dict[int, tw.RosterEntry]:
        raise NotImplementedError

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
        self.game, self.tick = self._source.seek(tick), tick
        return []

    def send(self, command: object, show: object = None) -> bool:
        return False

    def set_input(self, value: object) -> None:
        pass


class RecordedSession(Recorded):
    def __init__(self, path: FilePath, game_class: type) -> None:
        replay: tw.Replay[Any] = tw.Replay(path, game_class)
        super().__init__(replay, replay.tick_rate)
        recording = Recording.read(path)
        self._rosters = [(0, dict(recording.first.players))]
        for tick, change in recording.busy_ticks():
            if change.joined or change.left:
                staying = {
                    player: name for player, name in self._rosters[-1][1].items() if player not in change.left
                }
                self._rosters.append((tick + 1, dict(sorted((staying | dict(change.joined)).items()))))

    @property
    def roster(self) -> dict[int, tw.RosterEntry]:
        _, names = self._rosters[bisect.bisect_right(self._rosters, self.tick, key=lambda each: each[0]) - 1]
        return {player: tw.RosterEntry(name, 0.0, 0.0) for player, name in names.items()}


class RecordedClient(Recorded):
    """A server records only entities, so the rest comes from the game's `settings`."""

    def __init__(self, path: FilePath, game_class: type, settings: Mapping[str, Any]) -> None:
        super().__init__(tw.Playback(path, game_class), settings.get("tick_rate", 30))
        spec = spec_of(game_class)
        self.options = spec.decode_options(spec.encode_options(settings.get("options")))
        self._players = settings.get("max_players") or 16

    @property
    def entities(self) -> Any:
        return self.game

    @property
    def latest(self) -> Any:
        return SimpleNamespace(tick=self.tick, entities=self.game)

    @property
    def roster(self) -> dict[int, tw.RosterEntry]:
        return {player: tw.RosterEntry(f"Player {player}", 0.0, 0.0) for player in range(self._players)}

    def update(self) -> list[tw.Event]:
        return super().update() if math.ceil(self.position) != self.tick else []


def open_recorded(path: FilePath, game_class: type, settings: Mapping[str, Any]) -> Recorded:
    if spec_of(game_class).replicated:
        return RecordedClient(path, game_class, settings)
    return RecordedSession(path, game_class)
