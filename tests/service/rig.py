"""Relays, workers and players on the virtual network."""

import tickwire as tw
from tests.lobby.parties import run
from tests.relay.rig import Process, virtual_relay
from tests.service import games
from tests.service.games import Parlour
from tickwire.service.settings import WorkerLimits
from tickwire.service.worker import State, Worker

GAMES = games.__file__


class WorkerProcess(Process):
    """`tickwire serve --relay`, once the relay has taken it."""

    def __init__(self, relay, *flags, game=GAMES):
        super().__init__("serve", game, "--bind", "127.0.0.1", "--relay", relay, *flags)
        self.await_log("takes rooms")


class Player:
    def __init__(self, client):
        self.client = client
        self.ended = None

    def update(self):
        for event in self.client.update():
            self.ended = event if isinstance(event, tw.Ended) else self.ended

    @property
    def is_settled(self):
        return bool(self.ended or (self.client.latest and self.client.code))

    @property
    def company(self):
        return sorted(guest.name for guest in self.client.latest.entities.values())

    @property
    def ending(self):
        return self.ended and f"{self.ended.reason}: {self.ended.message}"


class Service:
    """With no `relays` it has one, whose token is "key". Whatever is taken out of `parties` has been killed."""

    def __init__(self, net=None, relays=None, **relay_settings):
        self.net = net or tw.testing.Network(latency=0.01)
        self.relays = relays or [virtual_relay(self.net, **{"token": "key"} | relay_settings)]
        self.relay = self.relays[0]
        self.parties = list(self.relays)

    def add(self, party):
        self.parties.append(party)
        return party

    def kill(self, party):
        self.parties.remove(party)

    def worker(self, relay=None, token="key", game=Parlour, limits=None, **settings):
        settings = {"max_players": 2, "limits": WorkerLimits(**limits or {})} | settings
        worker = self.add(Worker(game, f"{token}@{(relay or self.relay).name}", network=self.net, **settings))
        self.run(3, lambda: worker.state is State.SERVING)
        return worker

    def connect(self, address=None, game=Parlour, **settings):
        settings = {"relay": self.relay.name, "network": self.net} | settings
        return self.add(Player(tw.connect(game, address or tw.Room(), **settings)))

    def join(self, address=None, **settings):
        """Returns once the player is in or out."""
        return self.settle([self.connect(address, **settings)])[0]

    def settle(self, players):
        self.run(15, lambda: all(player.is_settled for player in players))
        return players

    def listed(self):
        with tw.discover(Parlour, relay=self.relay.name, network=self.net) as found:
            run(self.net, [*self.parties, found], 0.5)
            return found.matches

    def run(self, seconds, until=None):
        return run(self.net, self.parties, seconds, until)
