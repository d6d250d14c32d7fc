"""What the router tells the peers besides the log: who is connected, who is waited for, who lags, and the speed."""

import math

from msgspec.structs import replace

from tickwire.base.pacing import FULL_SPEED_PERCENT
from tickwire.lockstep import messages as m
from tickwire.lockstep.lag import LagMonitor
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member, broadcast, player_ids
from tickwire.lockstep.sealing import Sealing
from tickwire.transport import Address, is_relayed

LAG_REPORT_INTERVAL_SECONDS = 1.0


class StatusPublisher:
    def __init__(self, tick_rate: int, members: list[Member], lag: LagMonitor) -> None:
        self._lag = lag
        self._speed = m.Speed(FULL_SPEED_PERCENT)
        self._tick_rate = tick_rate
        self._members = members
        self._player_list: m.PlayerList | None = None
        self._told: dict[Member, m.PlayerList] = {}
        self._waiting = m.Waiting((), 0.0)
        self._lag_report_at = -math.inf
        self._sealed = -1

    def greet(self, member: Member) -> None:
        self._player_list = None
        if self._waiting.players:
            member.link.send(m.encode(self._waiting))
        if self._speed.percent < FULL_SPEED_PERCENT:
            member.link.send(m.encode(self._speed))

    def publish_speed(self, percent: int) -> None:
        self._speed = m.Speed(percent)
        broadcast(self._members, self._speed)

    def publish_player_list(self, player_list: m.PlayerList) -> None:
        if player_list != self._player_list:
            told, self._told, self._player_list = self._told, {}, player_list
            common = {
                kind: _part_for(member, player_list)
                for kind, member in {_kind_of(member): member for member in self._members}.items()
            }
            for member in self._members:
                part = self._told[member] = _without_own_tag_key(common[_kind_of(member)], member.player)
                for message in _changes(told.get(member), part):
                    member.link.send(m.encode(message))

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
                lags[member.player] = (
                    round(1000 * member.link.rtt),
                    round(1000 * behind),
                    self._lag.cause(member),
                )
        return m.LagReport(log.start, lags)


def _changes(old: m.PlayerList | None, new: m.PlayerList) -> list[m.PlayerList] | list[m.SpectatorChange]:
    """The whole list is too long for the transport to repeat, so its loss holds up the seals for a round trip.

    Spectators come and go too often for that.
    """
    if old is None or replace(old, spectators=new.spectators) != new:
        return [new]
    gone = [m.SpectatorChange(key, False, None) for key in old.spectators if key not in new.spectators]
    return gone + [
        m.SpectatorChange(key, True, at)
        for key, at in new.spectators.items()
        if (key, at) not in old.spectators.items()
    ]


def _kind_of(member: Member) -> tuple[bool, bool]:
    return member.player is None, is_relayed(member.link.address)


def _without_own_tag_key(part: m.PlayerList, player: int | None) -> m.PlayerList:
    if player is None:
        return part
    return replace(part, players=part.players | {player: replace(part.players[player], tag_key=b"")})


def _part_for(member: Member, whole: m.PlayerList) -> m.PlayerList:
    """A player may have to take over, or to find who has. A spectator is called by the new host, so needs no more."""
    if member.player is None:
        players = {
            player: replace(entry, address=None, tag_key=b"") for player, entry in whole.players.items()
        }
        return replace(whole, players=players, spectators={}, keys=None)

    def shown(address: Address | None) -> Address | None:
        """Those on a relay could not dial a real address, and came that way so that none is seen."""
        return address if is_relayed(address) or not is_relayed(member.link.address) else None

    players = {
        player: replace(entry, address=shown(entry.address)) for player, entry in whole.players.items()
    }
    return replace(
        whole, players=players, spectators={key: shown(at) for key, at in whole.spectators.items()}
    )
