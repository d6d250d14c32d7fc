"""Transfers share a narrow uplink with play, and the players hardly notice."""

import random
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import tickwire as tw

MBIT = 125_000
MODES = {"lockstep": tw.Lockstep(), "rollback": tw.Rollback(), "snapshots": None}
fault = SimpleNamespace(is_due=False)


@dataclass(frozen=True)
class Ping:
    frame: int


@dataclass(frozen=True)
class Upload:
    data: bytes


@dataclass(frozen=True)
class Stick:
    frame: int = 0


@dataclass(frozen=True)
class Size:
    map_bytes: int = 0


@dataclass(frozen=True)
class Board:
    ping: int = 0
    stick: int = 0
    uploads: int = 0


@dataclass(frozen=True)
class Tile:
    data: bytes = b""


@tw.game(commands=(Ping, Upload), input=Stick, options=Size, replicated=(Board, Tile))
class Mapped:
    def __init__(self, setup):
        chance = random.Random(0)
        self.tiles = {1 + n: Tile(chance.randbytes(1000)) for n in range(setup.options.map_bytes // 1000)}
        self.board = Board()
        self.faults = 0

    def step(self, tick):
        commands = [command for _, command in tick.commands]
        self.board = Board(
            max([self.board.ping, *(each.frame for each in commands if isinstance(each, Ping))]),
            max([0, *(stick.frame for stick in tick.inputs.values())]),
            self.board.uploads + sum(isinstance(each, Upload) for each in commands),
        )
        self.faults += fault.is_due

    def entities(self):
        return {0: self.board, **self.tiles}


class Room:
    """A host and two guests. The first guest's pings are timed until the second sees them."""

    def __init__(self, mode, map_bytes=0, *, latency=0.025, seed=0, **conditions):
        self.net = tw.testing.Network(seed, latency, latency / 10, **conditions)
        self.is_served = mode == "snapshots"
        settings = {"options": Size(map_bytes), "max_players": 8, "network": self.net}
        if self.is_served:
            self.host = tw.serve(Mapped, **settings)
        else:
            self.host = tw.host(Mapped, players=3, sync=MODES[mode], check=tw.SyncCheck(every=30), **settings)
        self.sessions, self.events = [self.host], {self.host: []}
        self.sender, self.watcher = self.join(), self.join()
        self.frame, self.ages, self.by_stick, self.faulty = 0, [], False, None
        self.until(lambda: self.has(self.sender, tw.Started) and self.has(self.watcher, tw.Started), 10)
        self.run(3)

    def join(self):
        guest = (tw.connect if self.is_served else tw.join)(Mapped, self.host.address, network=self.net)
        self.sessions.append(guest)
        self.events[guest] = []
        return guest

    def has(self, session, kind):
        return any(isinstance(event, kind) for event in self.events[session])

    @property
    def board(self):
        if self.is_served:
            return self.watcher.latest.entities[0] if self.watcher.latest else Board()
        return self.watcher.game.board if self.watcher.game else Board()

    def run(self, seconds):
        end = self.frame + round(60 * seconds)
        self.until(lambda: self.frame >= end, seconds + 1)

    def until(self, done, seconds):
        end = self.frame + 60 * seconds
        while not done():
            assert self.frame < end, f"not done in {seconds:.1f} s"
            self.frame += 1
            self.net.advance(1 / 60)
            if self.frame % 2 and self.by_stick:
                self.sender.set_input(Stick(self.frame))
            elif self.frame % 2:
                self.sender.send(Ping(self.frame))
            for session in self.sessions:
                fault.is_due = session is self.faulty
                self.events[session] += session.update()
            fault.is_due = False
            self.ages.append(self.frame - (self.board.stick if self.by_stick else self.board.ping))

    def delay(self):
        """How old the watcher's picture was at most, in nine of ten frames since the last call."""
        ages, self.ages = sorted(self.ages), []
        return ages[len(ages) * 9 // 10]

    def quiet_delay(self):
        self.run(1)
        self.delay()
        self.run(2)
        return self.delay()


@pytest.mark.parametrize(
    ("mode", "mbit", "map_bytes", "joiners", "apart", "latency"),
    [
        ("lockstep", 1, 200_000, 1, 0, 0.025),
        ("lockstep", 1, 100_000, 3, 0, 0.025),
        ("lockstep", 1, 150_000, 3, 1, 0.025),
        ("lockstep", 0.5, 100_000, 1, 0, 0.025),
        ("lockstep", 2, 40_000, 1, 0, 0.005),
        ("lockstep", 10, 1_000_000, 2, 0, 0.025),
        ("rollback", 1, 200_000, 2, 0.5, 0.025),
        ("rollback", 4, 500_000, 1, 0, 0.1),
        ("snapshots", 1, 100_000, 1, 0, 0.025),
        ("snapshots", 2, 100_000, 3, 0, 0.05),
    ],
)
def test_joiners_load_at_a_good_share_of_the_uplink_and_add_little_delay(
    mode, mbit, map_bytes, joiners, apart, latency
):
    room = Room(mode, map_bytes, latency=latency)
    room.net.uplink(room.host, mbit * MBIT, queue=3)
    quiet, late = room.quiet_delay(), []
    for _ in range(joiners):
        late.append(room.join())
        room.run(apart)
    seconds = 0.5 + 30 * latency + 1.6 * joiners * map_bytes / (mbit * MBIT) - joiners * apart
    room.until(lambda: all(room.has(guest, tw.Started) for guest in late), seconds)
    assert room.delay() <= 1.5 * quiet


@pytest.mark.parametrize("mode", ["lockstep", "rollback"])
def test_a_repair_adds_little_delay(mode):
    room = Room(mode, 150_000)
    wrong = room.join()
    room.until(lambda: room.has(wrong, tw.Started), 5)
    room.run(3)
    room.net.uplink(room.host, MBIT, queue=3)
    room.net.uplink(wrong, MBIT, queue=3)
    quiet = room.quiet_delay()
    room.faulty = wrong
    room.run(0.1)
    room.faulty = None
    room.until(lambda: room.has(wrong, tw.Repaired), 10)
    assert room.delay() <= 1.5 * quiet


@pytest.mark.parametrize("mode", ["lockstep", "rollback"])
def test_a_big_command_that_the_host_passes_on_adds_little_delay(mode):
    room = Room(mode)
    room.net.uplink(room.host, MBIT, queue=3)
    quiet = room.quiet_delay()
    room.host.send(Upload(random.Random(0).randbytes(100_000)))
    room.until(lambda: room.board.uploads, 3)
    assert room.delay() <= 1.5 * quiet


@pytest.mark.parametrize("mode", MODES)
def test_a_big_command_does_not_fill_the_queue_of_its_senders_uplink(mode):
    room = Room(mode)
    room.net.uplink(room.sender, MBIT, queue=3)
    room.run(1)
    quiet, rtts = room.sender.stats.rtt, []
    room.sender.send(Upload(random.Random(0).randbytes(200_000)))
    room.until(lambda: rtts.append(room.sender.stats.rtt) or room.board.uploads, 4)
    assert max(rtts) <= 1.5 * quiet


def test_a_big_command_does_not_delay_a_clients_held_input():
    room = Room("snapshots")
    room.by_stick = True
    room.net.uplink(room.sender, MBIT, queue=3)
    quiet = room.quiet_delay()
    room.sender.send(Upload(random.Random(0).randbytes(200_000)))
    room.until(lambda: room.board.uploads, 3)
    assert room.delay() <= 1.5 * quiet


@pytest.mark.parametrize("trouble", ["narrow", "gone"])
def test_one_joiners_own_trouble_does_not_hold_up_another(trouble):
    room = Room("lockstep", 1_000_000)
    unlucky = room.join()
    room.net.link(unlucky, bandwidth=30_000)
    room.run(2)
    if trouble == "gone":
        room.net.isolate(unlucky)
    lucky = room.join()
    room.until(lambda: room.has(lucky, tw.Started), 4)
    assert not room.has(unlucky, tw.Started)


def test_a_download_keeps_its_speed_when_every_path_gets_longer():
    room = Room("lockstep", 500_000)
    room.net.uplink(room.host, MBIT, queue=3)
    late = room.join()
    room.run(2)
    room.net.link(room.host, latency=0.1)
    room.until(lambda: room.has(late, tw.Started), 9)


def test_loss_does_not_slow_a_download_on_a_narrow_uplink():
    room = Room("lockstep", 300_000, loss=0.1)
    room.net.uplink(room.host, MBIT, queue=3)
    quiet, late = room.quiet_delay(), room.join()
    room.until(lambda: room.has(late, tw.Started), 5.5)
    assert room.delay() <= 1.5 * quiet
