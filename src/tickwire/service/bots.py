"""Many clients in one process, each played by a bot, and what they have felt."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tickwire.base.errors import EndReason
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Ended, Stalled
from tickwire.net import Medium, NoSocket
from tickwire.portable import Random
from tickwire.service.settings import BOT_FRAMES_PER_SECOND
from tickwire.session.base import hang_up
from tickwire.session.client import Client
from tickwire.testing.bots import Bot, RandomBot, moves_in

# How often a bot is asked what to do.
TURNS_PER_SECOND = 10


@dataclass(frozen=True)
class Spread:
    """The median of some figures, the value under which 99% of them lie, and the worst."""

    median: float
    p99: float
    worst: float

    @classmethod
    def of(cls, values: Iterable[float], *, low_is_bad: bool = False) -> "Spread | None":
        ranked = sorted(values, reverse=low_is_bad)
        if not ranked:
            return None
        figures = statistics.median(ranked), ranked[math.ceil(0.99 * len(ranked)) - 1], ranked[-1]
        return cls(*(round(each, 2) for each in figures))


@dataclass(frozen=True)
class Failure:
    reason: EndReason
    message: str
    bots: int


@dataclass(frozen=True)
class Experience:
    """Each spread is over the bots. `busy_share` is how much of the time this process worked."""

    bots: int
    joined: int
    failures: list[Failure]
    rooms: int
    fullest_room: int
    commands_sent: int
    stalls: int
    first_frame_ms: Spread | None
    rtt_ms: Spread | None
    longest_pause_ms: Spread | None
    ticks_per_second: Spread | None
    loss_percent: Spread | None
    received_bytes_per_second: Spread | None
    sent_bytes_per_second: Spread | None
    busy_share: float


class _Player:
    def __init__(self, client: Client, bot: Bot, rng: Random, now: float) -> None:
        self.client = client
        self.connected_at = self.due_at = now
        # The time and the tick of a frame.
        self.first: tuple[float, int] | None = None
        self.last = now, -1
        self.longest_pause = 0.0
        self.commands_sent = self.stalls = self.most_players = 0
        self.ending: Ended | None = None
        self._bot, self._rng = bot, rng
        self._turn_at = now

    def update(self, now: float, input_kinds: list[type], frame_seconds: float) -> None:
        client = self.client
        # It keeps its own phase, so that the bots do not all send at once.
        self.due_at += (1 + int((now - self.due_at) / frame_seconds)) * frame_seconds
        if client.latest and client.player is not None and now >= self._turn_at:
            self._turn_at = max(now, self._turn_at + 1 / TURNS_PER_SECOND)
            self.most_players = max(self.most_players, len(client.roster))
            for move in moves_in(self._bot(client.latest.entities, client.player, self._rng)):
                if type(move) in input_kinds:
                    client.set_input(move)
                else:
                    self.commands_sent += client.send(move)
        for event in client.update():
            self.stalls += isinstance(event, Stalled)
            self.ending = event if isinstance(event, Ended) else self.ending
        if self.first:
            self.longest_pause = max(self.longest_pause, now - self.last[0])
        if client.latest and client.latest.tick != self.last[1]:
            self.last = now, client.latest.tick
            self.first = self.first or self.last


class Crowd:
    """`connect` makes the client with that number. Without a `bot`, each makes up commands and input."""

    def __init__(
        self,
        spec: GameSpec,
        connect: Callable[[int], Client],
        medium: Medium,
        *,
        count: int,
        joins_per_second: float,
        bot: Bot | None = None,
        seed: int = 0,
        frames_per_second: int = BOT_FRAMES_PER_SECOND,
    ) -> None:
        self._spec, self._connect, self._medium = spec, connect, medium
        self._count, self._joins_per_second, self._bot, self._seed = count, joins_per_second, bot, seed
        self._input_kinds = [record.kind for record in spec.input.records]
        self._frame_seconds = 1 / frames_per_second
        self._players: list[_Player] = []
        self._began_at = medium.now
        self._busy_seconds = 0.0

    @property
    def has_arrived(self) -> bool:
        """Whether each bot is in, or has failed."""
        return len(self._players) == self._count and all(each.first or each.ending for each in self._players)

    @property
    def active(self) -> bool:
        return len(self._players) < self._count or any(each.client.active for each in self._players)

    def update(self) -> None:
        medium = self._medium
        began_at = medium.stopwatch()
        while len(self._players) < self._count and medium.now >= self._next_join_at:
            number = len(self._players)
            client, bot = self._connect(number), self._bot or self._random_bot()
            self._players.append(_Player(client, bot, Random(self._seed + number), medium.now))
        for player in self._players:
            if player.client.active and (now := medium.now) + 1e-9 >= player.due_at:
                player.update(now, self._input_kinds, self._frame_seconds)
        self._busy_seconds += medium.stopwatch() - began_at

    def wait(self) -> None:
        due = [player.due_at for player in self._players if player.client.active]
        if len(self._players) < self._count:
            due.append(self._next_join_at)
        self._medium.wait(NoSocket(), max(0.0, min(due, default=0.0) - self._medium.now))

    def close(self) -> None:
        for player in self._players:
            hang_up(player.client)

    def experience(self) -> Experience:
        """Call it before `close`."""
        players, now = self._players, self._medium.now
        joined = [(each, each.first) for each in players if each.first]
        stats = [(each.client.stats, max(each.last[0] - each.connected_at, 1e-3)) for each, _ in joined]
        failures = Counter(
            (each.ending.reason, each.ending.message)
            for each in players
            if each.ending and not (each.first and each.ending.reason is EndReason.finished)
        )
        return Experience(
            bots=len(players),
            joined=len(joined),
            failures=[Failure(*ending, count) for ending, count in failures.most_common()],
            rooms=len({each.client.code for each, _ in joined} - {None}) or int(bool(joined)),
            fullest_room=max((each.most_players for each in players), default=0),
            commands_sent=sum(each.commands_sent for each in players),
            stalls=sum(each.stalls for each in players),
            first_frame_ms=Spread.of(1000 * (first[0] - each.connected_at) for each, first in joined),
            rtt_ms=Spread.of(1000 * each.rtt for each, _ in stats),
            longest_pause_ms=Spread.of(1000 * each.longest_pause for each, _ in joined),
            ticks_per_second=Spread.of(
                (
                    (each.last[1] - first[1]) / (each.last[0] - first[0])
                    for each, first in joined
                    if each.last[0] > first[0]
                ),
                low_is_bad=True,
            ),
            loss_percent=Spread.of(100 * each.loss for each, _ in stats),
            received_bytes_per_second=Spread.of(each.bytes_received / seconds for each, seconds in stats),
            sent_bytes_per_second=Spread.of(each.bytes_sent / seconds for each, seconds in stats),
            busy_share=round(self._busy_seconds / max(now - self._began_at, 1e-3), 2),
        )

    @property
    def _next_join_at(self) -> float:
        return self._began_at + len(self._players) / self._joins_per_second

    def _random_bot(self) -> Bot:
        bot = RandomBot(self._spec)
        # It counts turns by those of player 0.
        return lambda entities, _, rng: bot(entities, 0, rng)
