"""One process of a demo: a bot, or the snapshot server. It reports to its parent on standard output."""

import os
import signal
import sys
import threading
import time
from statistics import median
from typing import Any

import msgspec

import tickwire as tw
from tickwire.cli.demo import ascii_art, messages
from tickwire.cli.demo.frame_checksum import entity_checksum, frame_checksum
from tickwire.cli.demo.messages import LOOPBACK, Done, Job, Message, Plan, Scene, Status, View
from tickwire.demos import fault
from tickwire.demos.catalog import DEMOS
from tickwire.demos.link import Link
from tickwire.demos.meter import Meter
from tickwire.net.impaired import ImpairedMedium

UPDATE_SECONDS, STATUS_SECONDS = 1 / 120, 1 / 10
FAULT_AT_SHARE_OF_MATCH = 0.3
# A client's last frame is at most a few round trips old, and a demo's round trip is at most a second.
MAX_REMEMBERED_VIEWS = 300


def send_to_parent(message: Message) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


def network_for(plan: Plan, index: int) -> ImpairedMedium:
    return ImpairedMedium(plan.loss, plan.delay_seconds, plan.seed + index)


def status_of(meter: Meter, player: int | None, colour: int | None, tick: int) -> Status:
    if not meter.readings:
        return Status(player, colour, tick, None, 0, 0, 0, 0, 0)
    last = meter.readings[-1]
    delays = [reading.delay for reading in meter.readings if reading.delay is not None]
    up, down = meter.rate("bytes_sent"), meter.rate("bytes_received")
    delay = median(delays) if delays else None
    return Status(player, colour, tick, delay, last.rtt, last.loss, up, down, last.rollbacks)


class Bot:
    def __init__(self, job: Job) -> None:
        self.plan = plan = job.plan
        demo, network = DEMOS[plan.demo], network_for(plan, job.index)
        self.options = plan.options(demo.tick_rate)
        self.rng = tw.Random(plan.seed + job.index)
        self.fault_is_pending = plan.desync
        if job.address:
            name = f"Bot {job.index}" if plan.seconds is None else "Bot"
            self.link = Link(demo, demo.join(job.address, name=name, network=network))
            return
        session = demo.host(
            max_players=plan.players,
            name="Bot",
            players=plan.players,
            bind=LOOPBACK,
            port=0,
            seed=plan.seed,
            options=self.options,
            check=tw.SyncCheck(repair=plan.repair),
            network=network,
        )
        self.link = Link(demo, session)
        send_to_parent(messages.Listening(address_of(session)))

    @property
    def game(self) -> Any:
        return self.link.session.game if self.link.session else None

    def update(self, now: float) -> Done | None:
        self.link.let_bot_play(self.rng)
        self._plant_fault()
        for event in self.link.update(now):
            match event:
                case tw.Desync(tick, players, report):
                    send_to_parent(messages.Desynced(tick, players, str(report)))
                case tw.Repaired(tick, players):
                    send_to_parent(messages.Repaired(tick, players))
                case tw.Ended(reason, message):
                    return Done(
                        self.status(), reason, message, self._checksum(), entity_ids=self._entity_ids()
                    )
        return None

    def status(self) -> Status:
        link, player = self.link, self.link.endpoint.player
        seat = None if link.world is None or player is None else link.scoreboard()[1].get(player)
        return status_of(link.meter, player, seat.colour if seat else None, link.tick)

    def close(self) -> None:
        self.link.close()

    def _plant_fault(self) -> None:
        last_player = self.plan.players - 1
        if self.fault_is_pending and self.game and self.link.endpoint.player == last_player:
            assert self.options.match_ticks is not None
            due = self.game.rounds.ticks_played >= self.options.match_ticks * FAULT_AT_SHARE_OF_MATCH
            if due and self.game.rounds.fighting:
                self.fault_is_pending = False
                fault.plant(self.link.tick)
                send_to_parent(messages.Planted(self.link.tick, last_player))

    def _entity_ids(self) -> list[int]:
        endpoint = self.link.endpoint
        return list(endpoint.latest.entities) if isinstance(endpoint, tw.Client) and endpoint.latest else []

    def _checksum(self) -> str | None:
        endpoint = self.link.endpoint
        if isinstance(endpoint, tw.Session):
            return None if endpoint.game is None else f"{tw.checksum(endpoint.game):016x}"
        return frame_checksum(endpoint.latest.entities) if endpoint.latest else None


class ArenaServer:
    """The snapshot server, which notes what each player should be seeing."""

    def __init__(self, job: Job) -> None:
        plan, demo = job.plan, DEMOS[job.plan.demo]
        self.server = demo.serve(
            max_players=plan.players,
            bind=LOOPBACK,
            port=0,
            seed=plan.seed,
            options=plan.options(demo.tick_rate),
            network=network_for(plan, job.index),
        )
        self.meter = Meter()
        self.views: dict[int, View] = {}
        send_to_parent(messages.Listening(address_of(self.server)))

    @property
    def game(self) -> Any:
        return self.server.game

    def update(self, now: float) -> Done | None:
        events = self.server.update()
        self.meter.read(now, self.server)
        if self.game and self.server.tick not in self.views:
            self.views[self.server.tick] = View(
                {key: entity_checksum(entity) for key, entity in self.game.entities().items()},
                {player: list(self.game.visible(player).also) for player in self.game.rounds.seats},
            )
            if len(self.views) > MAX_REMEMBERED_VIEWS:
                del self.views[min(self.views)]
        for event in events:
            if isinstance(event, tw.Ended):
                return Done(self.status(), event.reason, event.message, None, self.views)
        return None

    def status(self) -> Status:
        return status_of(self.meter, None, None, self.server.tick)

    def close(self) -> None:
        self.server.close()


def address_of(host: tw.Session[Any] | tw.Server[Any]) -> str:
    assert host.address is not None
    return f"{LOOPBACK}:{host.address[1]}"


def stop_when_input_closes() -> threading.Event:
    stop = threading.Event()

    def wait() -> None:
        os.read(0, 1)
        stop.set()

    threading.Thread(target=wait, daemon=True).start()
    return stop


def run(job: Job) -> None:
    serves = job.address is None and DEMOS[job.plan.demo].sync is None
    role = ArenaServer(job) if serves else Bot(job)
    # Only now: on Windows, loading NumPy hangs while another thread waits on standard input.
    stop = stop_when_input_closes()
    watched, next_status_at = job.plan.seconds is not None, 0.0
    try:
        while not stop.wait(UPDATE_SECONDS):
            now = time.monotonic()
            if done := role.update(now):
                watched = False
                send_to_parent(done)
            if watched and now >= next_status_at:
                next_status_at = now + STATUS_SECONDS
                send_to_parent(role.status())
                if job.index == 0 and role.game:
                    send_to_parent(Scene(role.game.rounds.ticks_played, ascii_art.marks(role.game)))
    finally:
        role.close()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to every process of the console
    run(msgspec.json.decode(sys.argv[1], type=Job))


if __name__ == "__main__":
    main()
