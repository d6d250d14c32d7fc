"""Decides when to tell the player that the match is waiting, and for whom."""

import math

from tickwire.lockstep.follower import Follower
from tickwire.model.events import Event, Resumed, Stalled

# Under rollback a stall lasts this long past its last held tick, so that stop-and-go play is one stall.
LINGER_SECONDS = 0.25
# Under rollback the router speaks thirty times a second. After this much silence it is the one that is missing.
ROUTER_SILENCE_SECONDS = 0.15
# An idle link is heard from at least this often, so shorter silence means nothing.
MIN_SILENCE_SECONDS = 0.75


class StallWatch:
    def __init__(self) -> None:
        self._players: tuple[int, ...] = ()
        self._held_for: set[int] = set()
        self._held_at = -math.inf
        self._sealed = -1
        self._sealed_at = self._closed_at = 0.0

    def observe(self, follower: Follower, is_held_by_window: bool, now: float) -> Event | None:
        link, config, host = follower.link, follower.config, follower.host
        if follower.log.end != self._sealed or follower.log.state.paused_by is not None:
            self._sealed, self._sealed_at = follower.log.end, now
        if link.closure is None:
            self._closed_at = now - link.silence
        silence = now - self._closed_at
        if is_held_by_window:
            others = set(follower.awaited) - {follower.player}
            if silence > ROUTER_SILENCE_SECONDS or not (others or self._held_for or follower.is_host):
                self._held_for = {host}
            else:
                self._held_for |= others
            self._held_at = now
        elif now - self._held_at > LINGER_SECONDS:
            self._held_for = set()
        if silence > max(config.max_lag, MIN_SILENCE_SECONDS):
            return self._change((host,), config.timeout - silence)
        if follower.waiting.players:
            return self._change(follower.waiting.players, follower.waiting.seconds_left)
        return self._change(tuple(sorted(self._held_for)), config.timeout - (now - self._sealed_at))

    def _change(self, players: tuple[int, ...], seconds_left: float) -> Event | None:
        if players == self._players:
            return None
        self._players = players
        return Stalled(players, max(0.0, seconds_left)) if players else Resumed()
