"""The seeds in which workers open rooms for whoever asks, and are drained, frozen and killed meanwhile."""

from dataclasses import dataclass

import tickwire as tw
from soak import recovery
from soak.chaos import Chaos
from soak.checker import require
from soak.game import Chronicle, Machine, Options
from soak.internet import Line
from soak.plan import HEALED_LINK, MAX_PLAYERS, draw_link_conditions
from soak.simulation import Simulation
from tickwire.service.worker import State, Worker

ROOM_SEATS = 3


@dataclass(eq=False)
class Rack:
    """A worker on its machine. A killed one is never updated."""

    worker: Worker
    line: Line
    is_killed: bool = False
    frozen_until: float = 0.0
    drained_at: float | None = None

    def __str__(self):
        return f"the worker at {self.line.sockets[0].addresses[0][0]}"


class Service(Simulation):
    """The peers are all clients. A room is known by the `term` of its entries."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.racks = []
        # What each stranger asked for and when, and the worker that has each room.
        self.requests = {}
        self.rack_of = {}
        self._machine = Machine(self.checker.golds)

    @property
    def running(self):
        return [rack for rack in self.racks if rack.worker.active and not rack.is_killed]

    @property
    def serving(self):
        return [rack for rack in self.running if rack.drained_at is None]

    def start_worker(self):
        line, ip = self.internet.add_line(1, None), f"203.0.113.{1 + len(self.racks)}"
        settings = self.settings | {"max_players": ROOM_SEATS, "send_rate": 10, "punch": self.plan.punch}
        worker = Worker(Chronicle, self.internet.relay_names, bind=ip, network=line.medium, **settings)
        self.racks.append(Rack(worker, line))
        self.log("worker", self.racks[-1])

    def drain(self, rack):
        rack.drained_at = self.now
        rack.worker.drain()
        self.log("drain", rack)

    def ask(self, person=None):
        room = tw.Room(Options(self.rng.choice((0, 0, 1))), private=self.rng.random() < 0.2)
        peer = self.dial("player", person or self.new_person(), room)
        self.requests[peer] = room, self.now
        return peer

    def come_back(self, gone):
        """To the old seat, by the code of a player who is still in that room, if there is one and it has space."""
        term = gone.entry and gone.entry.term
        mates = [peer for peer in self.alive if peer.entry and peer.entry.term == term and peer.session.code]
        arriving = [peer for peer in self.alive if peer.role == "returner" and not peer.entry]
        if mates and len(mates[0].entry.keys) + len(arriving) < ROOM_SEATS:
            seat = None if gone.person.identity else gone.person.seat
            self.dial("returner", gone.person, mates[0].session.code, seat=seat)

    def frame(self):
        super().frame()
        Machine.current = self._machine
        for rack in self.running:
            if self.now >= rack.frozen_until:
                rack.worker.update()
            for server in (room.server for room in rack.worker.rooms if room.server.game):
                self.rack_of[server.game.term] = rack
                self.frames.record(server.tick, server.game)

    def close(self):
        super().close()
        for rack in self.racks:
            rack.worker.close()


class ServiceChaos(Chaos):
    def weights(self):
        service = {self.drain: 1.5, self.kill_worker: 1, self.freeze_worker: 1, self.impair_worker: 1}
        return self.common_weights() | service | {self.join: 5}

    def begin(self):
        service = self.simulation
        for _ in range(self.rng.randint(1, 2)):
            service.start_worker()
        _await_workers(service)
        for _ in range(min(self.plan.players, ROOM_SEATS + 1)):
            self.join(None)

    def frame(self):
        super().frame()
        if not self.simulation.alive and self.happens(2):
            self.join(None)

    def heal(self):
        super().heal()
        for rack in self.simulation.racks:
            self.internet.set_conditions(rack.line, HEALED_LINK)
            rack.frozen_until = 0.0

    def join(self, _):
        if len(self.simulation.alive) < MAX_PLAYERS:
            self.arrive(self.simulation.ask())

    def rejoin(self, _):
        if absentees := self.simulation.absentees():
            self.simulation.come_back(self.rng.choice(absentees))

    def drain(self, _):
        if serving := self.simulation.serving:
            self.simulation.drain(self.rng.choice(serving))
            self._replace_worker()

    def kill_worker(self, _):
        if running := self.simulation.running:
            rack = self.rng.choice(running)
            rack.is_killed = True
            self.simulation.log("worker killed", rack)
            self._replace_worker()

    def freeze_worker(self, _):
        if running := self.simulation.running:
            rack, seconds = self.rng.choice(running), self.outage_seconds()
            rack.frozen_until = self.simulation.now + seconds
            self.simulation.log("worker frozen", f"{rack} for {seconds:.2f} s")

    def impair_worker(self, _):
        rack, conditions = (
            self.rng.choice(self.simulation.racks),
            draw_link_conditions(self.rng, gentle=False),
        )
        self.internet.set_conditions(rack.line, conditions)
        self.simulation.log("link conditions", f"at {rack}: {conditions}")

    def _replace_worker(self):
        """As a container platform would."""
        self.after(self.rng.uniform(0, 1), self.simulation.start_worker)


def recover(service):
    """Everyone gets a room again. Then a worker is drained: its players play on, and it exits after their games."""
    recovery.settle(service)
    service.checker.is_settled = True
    service.log("settled")
    _await_workers(service)
    # Before the strangers, who might take their seats.
    for gone in service.absentees():
        service.come_back(gone)
    recovery.settle(service)
    for gone in service.absentees():
        if not gone.person.identity:
            # A quick match shows no seat's secret, so even the old room gives a new id, which needs a new name.
            gone.person.name += " again"
        service.ask(gone.person)
    recovery.settle(service)

    rack = service.rack_of[service.rng.choice(service.alive).entry.term]
    if service.serving == [rack]:
        service.start_worker()
        _await_workers(service)
    if rack.drained_at is None:
        service.drain(rack)
    service.ask()
    recovery.finish(service)
    recovery.run_until(service, "drain", _lingering)
    _check_placements(service)


def _await_workers(service):
    def complaints(_):
        return (
            f"{rack} does not serve" for rack in service.serving if rack.worker.state is not State.SERVING
        )

    recovery.run_until(service, "progress", complaints)


def _lingering(service):
    return (
        f"{rack} was drained, and has not exited" for rack in service.running if rack.drained_at is not None
    )


def _check_placements(service):
    strangers = {peer: request for peer, request in service.requests.items() if peer.entry}
    for peer, (room, asked_at) in strangers.items():
        rack = service.rack_of[peer.entry.term]
        is_late = rack.drained_at is not None and asked_at >= rack.drained_at
        require(not is_late, "drain", f"{peer} was placed on {rack}, which was draining")
        require(peer.session.options == room.options, "placement", f"{peer} has {peer.session.options}")
        company = sum(other.entry.term == peer.entry.term for other in strangers)
        require(company == 1 or not room.private, "placement", f"{peer} has strangers in its private room")
