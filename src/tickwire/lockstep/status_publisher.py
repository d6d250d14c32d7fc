"""What the router tells the peers besides the log: who is connected, who lags, and its clock."""

import math

from tickwire.lockstep import messages as m
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member
from tickwire.lockstep.pacer import Pacer

LAG_REPORT_INTERVAL_SECONDS = 1.0
BEAT_INTERVAL_SECONDS = 1 / 30 - 1e-6


class StatusPublisher:
    def __init__(self, config: m.MatchConfig, members: list[Member]) -> None:
        self._config = config
        self._members = members
        self._player_list = m.PlayerList()
        self._waiting = m.Waiting((), 0.0)
        self._lag_report_at = self._beat_at = -math.inf
        self._was_running = False
        self._sealed = -1

    def greet(self, member: Member) -> None:
        member.link.send(m.encode(self._player_list))
        if self._waiting.players:
            member.link.send(m.encode(self._waiting))

    def publish_player_list(self, player_list: m.PlayerList) -> None:
        if player_list != self._player_list:
            self._player_list = player_list
            self._send(player_list)

    def publish(self, now: float, log: Log, pacer: Pacer, awaited: list[Member]) -> None:
        self._publish_waiting(pacer)
        if self._config.window and (
            now - self._beat_at >= BEAT_INTERVAL_SECONDS or pacer.running != self._was_running
        ):
            self._beat_at, self._was_running = now, pacer.running
            self._send(m.ClockSync(pacer.position, pacer.running, _ids(awaited)), reliable=False)
        # Sent with a seal where there is one soon, since a packet of its own costs more than it does.
        overdue_seconds = now - self._lag_report_at - LAG_REPORT_INTERVAL_SECONDS
        if overdue_seconds >= (0 if log.end != self._sealed else 0.1):
            self._lag_report_at = now
            self._send(self._lag_report(log), reliable=False)
        self._sealed = log.end

    def _publish_waiting(self, pacer: Pacer) -> None:
        waiting_for = pacer.long_holdups()
        if _ids(waiting_for) != self._waiting.players:
            self._waiting = m.Waiting(
                _ids(waiting_for), min(map(pacer.seconds_left, waiting_for), default=0.0)
            )
            self._send(self._waiting)

    def _lag_report(self, log: Log) -> m.LagReport:
        lags = {}
        for member in self._members:
            if member.player is not None:
                behind = member.seconds_behind(log.end, self._config.tick_rate) if member.following else 0.0
                lags[member.player] = round(1000 * member.link.rtt), round(1000 * behind)
        return m.LagReport(log.start, lags)

    def _send(self, message: m.FromRouter, *, reliable: bool = True) -> None:
        data = m.encode(message)
        for member in self._members:
            (member.link.send if reliable else member.link.send_unreliable)(data)


def _ids(members: list[Member]) -> tuple[int, ...]:
    return tuple(sorted(member.player for member in members if member.player is not None))
