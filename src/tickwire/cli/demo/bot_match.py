"""Plays a match between bots and judges it: did every process end with the same state?"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tickwire.base.errors import EndReason, Error
from tickwire.cli.demo.frame_checksum import combined
from tickwire.cli.demo.messages import Desynced, Done, Job, Listening, Plan, Planted, Repaired, Scene, Status
from tickwire.cli.demo.processes import ChildProcesses
from tickwire.demos.catalog import DEMOS

POLL_SECONDS = 0.1
# Twice the time after which a session gives up on a silent peer.
MAX_OVERTIME_SECONDS = 60.0

Incident = Planted | Desynced | Repaired


@dataclass
class MatchProgress:
    """What the processes have said so far. `incidents` has each once, with the seconds since the first."""

    plan: Plan
    scene: Scene = field(default_factory=lambda: Scene(0, []))
    statuses: dict[int, Status] = field(default_factory=dict)
    endings: dict[int, Done] = field(default_factory=dict)
    incidents: list[tuple[float, Incident]] = field(default_factory=list)
    first_incident_at: float | None = None

    @property
    def has_server(self) -> bool:
        return DEMOS[self.plan.demo].sync is None

    @property
    def process_count(self) -> int:
        return self.plan.players + self.has_server

    def note(self, incident: Incident, now: float) -> None:
        if self.first_incident_at is None:
            self.first_incident_at = now
        if not any(type(seen) is type(incident) and seen.tick == incident.tick for _, seen in self.incidents):
            self.incidents.append((now - self.first_incident_at, incident))

    def rows(self) -> list[tuple[int, Status]]:
        """The server, if there is one, and then the players who are in."""
        known = [row for row in self.statuses.items() if row[0] == 0 or row[1].player is not None]
        return sorted(known, key=lambda row: -1 if row[1].player is None else row[1].player)

    def expected_checksum(self, index: int) -> str | None:
        """The host's, or what the server had for that player on the tick of its latest frame."""
        host, status = self.endings[0], self.endings[index].status
        if not self.has_server:
            return host.checksum
        view = host.views.get(status.tick)
        if view is None or status.player not in view.due:
            return None
        # Entities linger at the edge of an Area, so only the client can say which of those it holds.
        ids = *view.due[status.player], *self.endings[index].entity_ids
        return combined({key: view.checksums.get(key) for key in ids})

    def agrees(self, index: int) -> bool:
        checksum = self.endings[index].checksum
        return checksum is not None and checksum == self.expected_checksum(index)

    @property
    def in_sync(self) -> bool:
        return all(map(self.agrees, range(self.has_server, self.process_count)))

    def summary(self) -> dict[str, Any]:
        players = [
            {
                **{key: value for key, value in msgspec.structs.asdict(status).items() if key != "colour"},
                "ended": self.endings[index].reason,
                "checksum": self.endings[index].checksum,
                "expected_checksum": self.expected_checksum(index),
            }
            for index, status in self.rows()
            if status.player is not None
        ]
        incidents = [
            {"event": type(incident).__name__.lower(), "seconds": seconds, **msgspec.structs.asdict(incident)}
            for seconds, incident in self.incidents
        ]
        settings = {"mode": DEMOS[self.plan.demo].mode, **msgspec.structs.asdict(self.plan)}
        return {"settings": settings, "in_sync": self.in_sync, "players": players, "incidents": incidents}


def play(match: MatchProgress, show: Callable[[], None]) -> None:
    plan = match.plan
    assert plan.seconds is not None
    deadline = time.monotonic() + 2 * plan.seconds + MAX_OVERTIME_SECONDS
    with ChildProcesses() as children:
        children.start(Job(plan, 0))
        while len(match.endings) < match.process_count:
            if time.monotonic() > deadline:
                raise Error(
                    "the match did not finish in time. Try fewer --players, or less --loss or --delay."
                )
            index, message = children.next_message(POLL_SECONDS) or (0, None)
            match message:
                case Listening(address):
                    for joiner in range(1, match.process_count):
                        children.start(Job(plan, joiner, address))
                case Status():
                    match.statuses[index] = message
                case Scene():
                    match.scene = message
                case Planted() | Desynced() | Repaired():
                    match.note(message, time.monotonic())
                case Done(status, reason, words):
                    if reason not in (EndReason.finished, EndReason.desync) and not match.incidents:
                        raise Error(f"a player's match broke off ({reason}): {words}")
                    match.statuses[index], match.endings[index] = status, message
            show()
