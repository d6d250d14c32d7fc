"""What the router tells the peers besides the log: who is connected, who is waited for, and who lags."""

import math

from tickwire.lockstep import messages as m
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member, broadcast, player_ids
from tickwire.lockstep.sealing import Sealing

LAG_REPORT_INTERVAL_SECONDS = 1.0


class StatusPublisher:
    def __init__(self, tick_rate: int, members: list[Member]) -> None:
        self._tick_rate = tick_rate
        self._members = members
        self._player_list = m.PlayerList()
        self._waiting = m.Waiting((), 0.0)
        self._lag_report_at = -math.inf
        self._sealed = -1

    def greet(self, member: Member) -> None:
        member.link.send(m.encode(self._player_list))
        if self._waiting.players:
            member.link.send(m.encode(self._waiting))

    def publish_player_list(self, player_list: m.PlayerList) -> None:
        if player_list != self._player_list:
            self._player_list = player_list
            broadcast(self._members, player_list)

    def publish_lag(self, now: float, log: Log, sealing: Sealing) -> None:
        stalled_by = sealing.stalled_by()
        if player_ids(stalled_by) != self._waiting.players:
            self._waiting = m.Waiting(
                player_ids(stalled_by), min(map(sealing.seconds_left, stalled_by), default=0.0)
            )
            broadcast(self._members, self._waiting)
        # Sent with a seal where there is one soon, since a packet of its own costs more than it does.
        overdue_seconds = now - self._lag_report_at - LAG_REPORT_INTERVAL_SECONDS
        if overdue_seconds >= (0 if log.end != self._sealed else 0.1):
            self._lag_report_at = now
            broadcast(self._members, self._lag_report(log), reliable=False)
        self._sealed = log.end

    def _lag_report(self, log: Log) -> m.LagReport:
        lags = {}
        for member in self._members:
            if member.player is not None:
                behind = member.seconds_behind(log.end, self._tick_rate) if member.gets_log else 0.0
                lags[member.player] = round(1000 * member.link.rtt), round(1000 * behind)
        return m.LagReport(log.start, lags)
