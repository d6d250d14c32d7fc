"""What a dedicated server or a worker has done so far, for its metrics."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tickwire.model.events import Ended, Event, PlayerJoined
from tickwire.session.server import Server


@dataclass
class Totals:
    rooms: int = 0
    players: int = 0
    ticks: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    drops: Counter[str] = field(default_factory=Counter)


class Meter:
    """The loop replaces `totals` as a whole, so that the thread that answers Prometheus never reads a room."""

    def __init__(self, saved_ticks: int = 0) -> None:
        """`saved_ticks` are those of a resumed world, which an earlier process ran."""
        self.totals = Totals()
        self.joins = 0
        self.busy_seconds = 0.0
        self.endings: Counter[str] = Counter()
        self._closed = Totals(ticks=-saved_ticks)

    def count(self, server: Server[Any], events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, PlayerJoined):
                self.joins += 1
            elif isinstance(event, Ended):
                self.endings[event.reason] += 1
                _add(self._closed, server)

    def count_drops(self, drops: Counter[str]) -> None:
        """Those of a socket that is no room's. It empties `drops`."""
        self._closed.drops += drops
        drops.clear()

    def read(self, servers: Iterable[Server[Any]]) -> None:
        closed = self._closed
        totals = Totals(0, 0, closed.ticks, closed.bytes_sent, closed.bytes_received, closed.drops.copy())
        for server in servers:
            if server.active:
                totals.rooms += 1
                totals.players += len(server.roster)
                _add(totals, server)
        self.totals = totals


def _add(totals: Totals, server: Server[Any]) -> None:
    stats = server.stats
    totals.ticks += server.tick
    totals.bytes_sent += stats.bytes_sent
    totals.bytes_received += stats.bytes_received
    totals.drops += stats.drops
