"""Players of a demo on the virtual network."""

import tickwire as tw
from tickwire.demos.link import Link
from tickwire.demos.rounds import Options, Ready

FRAME_SECONDS = 1 / 60


class Table:
    def __init__(self, demo, players=2, options=None, **conditions):
        self.demo = demo
        self.network = tw.testing.Network(seed=1, **conditions)
        self.rng = tw.Random(1)
        options = options or Options(min_players=players, countdown_seconds=0)
        settings = {"max_players": demo.max_players, "seed": 1, "options": options, "advertise": True}
        if demo.sync:
            self.links = [Link(demo, demo.host(name="Host", network=self.network, **settings))]
        else:
            server = demo.serve(network=self.network, **settings)
            self.links = [Link(demo, demo.join(server.address, name="Host", network=self.network), server)]
        self.host = self.links[0]
        self.bots = []
        self.events = []
        self.run_until(lambda: self.host.world is not None)
        for _ in range(players - 1):
            self.add_guest()

    @property
    def game(self):
        return self.host.host.game

    def add_guest(self, name="Guest"):
        link = Link(self.demo, self.demo.join(self.host.host.address, name=name, network=self.network))
        self.links.append(link)
        self.run_until(lambda: link.world is not None and link.endpoint.player in link.scoreboard()[1])
        return link

    def run(self, seconds=FRAME_SECONDS):
        for _ in range(round(seconds / FRAME_SECONDS)):
            self.network.advance(FRAME_SECONDS)
            self.update()

    def update(self):
        for link in self.bots:
            link.let_bot_play(self.rng)
        for link in self.links:
            self.events += link.update(self.network.now)

    def run_until(self, condition, seconds=10):
        deadline = self.network.now + seconds
        while not condition():
            assert self.network.now < deadline, "it did not happen in time"
            self.run()


def fighting(demo, players=2, **conditions):
    table = Table(demo, players, **conditions)
    for link in table.links:
        link.act([Ready()])
    table.run_until(lambda: table.game.rounds.fighting)
    return table
