"""What the router tells the peers besides the log: who is connected, who lags, and its clock."""

import math

from tickwire.lockstep import messages as m
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member
from tickwire.lockstep.pacer import Pacer

VITALS_INTERVAL_SECONDS = 1.0
BEAT_INTERVAL_SECONDS = 1 / 30 - 1e-6


class Bulletin:
    def __init__(self, terms: m.Terms, members: list[Member]) -> None:
        self._terms = terms
        self._members = members
        self._listed: list[tuple[Member, object]] = []
        self._directory = m.encode(m.Directory({}))
        self._waiting = m.Waiting((), 0.0)
        self._vitals_at = self._beat_at = -math.inf
        self._was_running = False
        self._sealed = -1

    def greet(self, member: Member) -> None:
        """A player's own arrival changes the directory, which then goes to all."""
        if member.player is None:
            member.link.send(self._directory)
        if self._waiting.players:
            member.link.send(m.encode(self._waiting))

    def publish(self, now: float, log: Log, pacer: Pacer, awaited: list[Member]) -> None:
        self._publish_directory()
        self._publish_waiting(now, pacer)
        if self._terms.window and (
            now - self._beat_at >= BEAT_INTERVAL_SECONDS or pacer.running != self._was_running
        ):
            self._beat_at, self._was_running = now, pacer.running
            self._send(m.Beat(pacer.position, pacer.running, _ids(awaited)), reliable=False)
        # Sent with a seal where there is one soon, since a packet of its own costs more than it does.
        overdue_seconds = now - self._vitals_at - VITALS_INTERVAL_SECONDS
        if overdue_seconds >= (0 if log.end != self._sealed else 0.1):
            self._vitals_at = now
            self._send(self._vitals(log), reliable=False)
        self._sealed = log.end

    def _publish_directory(self) -> None:
        listed: list[tuple[Member, object]] = [
            (p, p.link.address) for p in self._members if p.player is not None
        ]
        if listed != self._listed:
            self._listed = listed
            players = {
                p.player: m.Entry(p.name, p.key, p.link.address)
                for p in self._members
                if p.player is not None
            }
            self._directory = self._send(m.Directory(dict(sorted(players.items()))))

    def _publish_waiting(self, now: float, pacer: Pacer) -> None:
        # A player who is still loading at the start, or briefly late under rollback, is no news yet.
        holdups = [
            member
            for member, since in pacer.holdups.items()
            if (member.counts and not self._terms.window) or now - since > self._terms.max_lag
        ]
        if _ids(holdups) != self._waiting.players:
            self._waiting = m.Waiting(_ids(holdups), min(map(pacer.seconds_left, holdups), default=0.0))
            self._send(self._waiting)

    def _vitals(self, log: Log) -> m.Vitals:
        lags = {}
        for member in self._members:
            if member.player is not None:
                behind = member.seconds_behind(log.end, self._terms.tick_rate) if member.following else 0.0
                lags[member.player] = round(1000 * member.link.rtt), round(1000 * behind)
        return m.Vitals(log.start, lags)

    def _send(self, message: m.FromRouter, *, reliable: bool = True) -> bytes:
        data = m.encode(message)
        for member in self._members:
            (member.link.send if reliable else member.link.send_unreliable)(data)
        return data


def _ids(members: list[Member]) -> tuple[int, ...]:
    return tuple(sorted(member.player for member in members if member.player is not None))
