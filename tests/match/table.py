"""Several sessions on one virtual network, updated in turn at 60 Hz."""

import tickwire as tw
from tests.match.games import Diary, Machine

FRAME_SECONDS = 1 / 60


class Table:
    def __init__(self, game=Diary, *, seed=0, latency=0.03, **conditions):
        self.net = tw.testing.Network(seed=seed, latency=latency, **conditions)
        self.game = game
        self.sessions = []
        self.frozen = set()
        self.faults = {}
        self._events = {}

    def host(self, **arguments):
        return self.add(tw.host(self.game, **{"seed": 1, "name": "host", "network": self.net, **arguments}))

    def join(self, address=None, game=None, **arguments):
        address = address or next(s for s in self.sessions if s.active and s not in self.frozen).address
        return self.add(tw.join(game or self.game, address, **{"network": self.net, **arguments}))

    def start(self, players, **arguments):
        """A running match. The sessions come in the order of their ids."""
        host = self.host(players=players, **arguments)
        guests = [self.join(name=f"guest{number}") for number in range(1, players)]
        self.until(lambda: all(session.confirmed_tick for session in [host, *guests]))
        return sorted([host, *guests], key=lambda session: session.player)

    def crash(self, session):
        self.frozen.add(session)
        self.net.isolate(session)

    def frame(self):
        self.net.advance(FRAME_SECONDS)
        for session in self.sessions:
            if session not in self.frozen:
                self.update(session)

    def update(self, session):
        Machine.faults = self.faults.get(session, frozenset())
        try:
            self._events[session] += [(self.net.now, event) for event in session.update()]
        finally:
            Machine.faults = frozenset()

    def run(self, seconds, each_frame=lambda: None):
        for _ in range(round(seconds / FRAME_SECONDS)):
            each_frame()
            self.frame()

    def until(self, condition, within=20):
        """Returns the seconds that it took."""
        began = self.net.now
        while not condition():
            assert self.net.now - began < within, [self.events(session)[-4:] for session in self.sessions]
            self.frame()
        return self.net.now - began

    def events(self, session, kind=object):
        return [event for _, event in self._events[session] if isinstance(event, kind)]

    def ending(self, session, within=20):
        self.until(lambda: self.events(session, tw.Ended), within)
        (ended,) = self.events(session, tw.Ended)
        return ended

    def settle(self, *sessions):
        """Pauses the match, checks that the sessions hold the same game, and returns it."""
        self.run(1)
        next(session for session in sessions if session.player is not None).pause()
        self.until(lambda: all(self.is_paused(session) for session in sessions))
        assert len({(s.tick, s.confirmed_tick, tw.checksum(s.game)) for s in sessions}) == 1
        return sessions[0].game

    def is_paused(self, session):
        changes = self.events(session, tw.Paused | tw.Unpaused)
        return bool(changes) and isinstance(changes[-1], tw.Paused)

    def add(self, session):
        self.sessions.append(session)
        self._events[session] = []
        return session
