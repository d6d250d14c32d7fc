"""Two real RTS matches, sent through tickwire command by command.

The input is what people sent in two matches of C&C Generals. Each player sends its own commands when its
session reaches their tick. The game keeps, for each sender, a count and a chained hash of the commands it ran;
these equal the input's only if every command ran exactly once and in its sender's order. A second chain takes
in the tick of each command, so it is equal on all machines only if each ran on the same tick everywhere. Repair
is off, so that none can hide a fault. The chains never forget a difference, so every 15th tick is checked.

- Six players: six processes over loopback UDP, each losing 5% of what it sends, at a raised tick rate.
- Seven players: the virtual network at 50 +/- 10 ms, 20% loss, 5% duplicates and 1% corruption, also at a
  raised tick rate.
- Replay size: the six-player match once more, on the virtual network at its own 30 ticks a second, since a
  faster match writes fewer blocks, and with a checksum for every tick. The replay is then played back.
  Generals' file holds the same commands, and its own checksums.

Memory is the size of all objects reachable from a session, sampled 120 times. The figure is the median of the
second half of the match over that of the first, on the worst machine; a steady leak takes it towards 3. Peaks
would measure the scheduler, since a machine that lags holds more ticks for a moment.
"""

import gc
import json
import lzma
import multiprocessing
import sys
import tempfile
import time
import types
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import xxhash

import tickwire as tw
from bench.figures import SHARED_DATA, Figure, Skipped
from tickwire.net.impaired import ImpairedMedium

TRAFFIC = SHARED_DATA / "rts-traffic"
GENERALS_REPLAY_BYTES = 383_520
LOOPBACK_TICK_RATE = 400
LOSSY_TICK_RATE = 120
MEMORY_SAMPLES = 120
# The medians wander with what is in flight. A leak of one pointer a tick, or a command, would exceed this.
MAX_MEMORY_GROWTH = 1.25
# How long the game waits for a command that is missing when the input is over.
GRACE_SECONDS = 10


@dataclass(frozen=True)
class Order:
    """`layout` has a letter for each argument, which says its type and so which tuple holds it."""

    kind: int
    layout: str
    whole: tuple[int, ...]
    real: tuple[float, ...]

    @classmethod
    def of(cls, kind, arguments):
        return cls(
            kind,
            "".join(type(value).__name__[0] for value in arguments),
            tuple(int(value) for value in arguments if not isinstance(value, float)),
            tuple(value for value in arguments if isinstance(value, float)),
        )


@dataclass(frozen=True)
class Length:
    ticks: int = 0
    commands: int = 0


def chain(link, *values):
    return xxhash.xxh3_64_intdigest(repr(values).encode(), seed=link)


@tw.game(commands=(Order,), options=Length)
class Hashing:
    def __init__(self, setup):
        self.ticks, self.commands_left = setup.options.ticks, setup.options.commands
        self.counts = [0] * len(setup.players)
        self.chains = [0] * len(setup.players)
        self.timeline = 0

    def step(self, tick):
        for player, order in tick.commands:
            self.counts[player] += 1
            self.chains[player] = chain(self.chains[player], order)
            self.timeline = chain(self.timeline, tick.number, player, order)
            self.commands_left -= 1
        if tick.number >= self.ticks + (GRACE_SECONDS / tick.dt if self.commands_left > 0 else 0):
            tick.end()

    @property
    def by_sender(self):
        return list(zip(self.counts, self.chains, strict=True))


class Traffic:
    def __init__(self, name, max_ticks):
        with lzma.open(TRAFFIC / f"{name}-players.jsonl.xz") as lines:
            rows = list(map(json.loads, lines))
        self.scripts = [[] for _ in range(max(row["player"] for row in rows) + 1)]
        ticks = min(rows[-1]["tick"], max_ticks)
        for row in rows:
            if row["tick"] <= ticks:
                self.scripts[row["player"]].append((row["tick"], Order.of(row["kind"], row["args"])))
        self.length = Length(ticks, sum(map(len, self.scripts)))

    def host(self, check_every=15, **arguments):
        check = tw.SyncCheck(every=check_every, repair=False)
        return tw.host(
            Hashing, players=len(self.scripts), port=0, seed=1, options=self.length, check=check, **arguments
        )

    def by_sender(self):
        expected = []
        for script in self.scripts:
            link = 0
            for _, order in script:
                link = chain(link, order)
            expected.append((len(script), link))
        return expected


@dataclass(frozen=True)
class Outcome:
    ended: tw.Ended
    ticks: int
    by_sender: list
    timeline: int
    checksum: int
    memory_growth: float


class Bot:
    """One machine: a session, and the player who sends that seat's commands."""

    def __init__(self, session, traffic, network):
        self.session = session
        self._network = network
        self._traffic = traffic
        self._script = None
        self._memory_bytes = []
        self._ended = None

    def update(self):
        session = self.session
        for event in session.update():
            match event:
                case tw.Started():
                    self._script = deque(self._traffic.scripts[session.player])
                case tw.Ended():
                    self._ended = event
        while self._script and self._script[0][0] <= session.tick and session.send(self._script[0][1]):
            self._script.popleft()
        sample_due = (len(self._memory_bytes) + 1) * self._traffic.length.ticks / (MEMORY_SAMPLES + 1)
        if len(self._memory_bytes) < MEMORY_SAMPLES and session.tick >= sample_due:
            self._memory_bytes.append(reachable_bytes(session, without=self._network))

    def outcome(self):
        game, half = self.session.game, len(self._memory_bytes) // 2
        if not half:
            raise RuntimeError(f"the match ended on tick {self.session.tick}: {self._ended}")
        growth = median(self._memory_bytes[half:]) / median(self._memory_bytes[:half])
        return Outcome(
            self._ended, self.session.tick, game.by_sender, game.timeline, tw.checksum(game), growth
        )


def reachable_bytes(root, without):
    seen, waiting, total = {id(without)}, [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType):
            seen.add(id(item))
            total += sys.getsizeof(item)
            is_function = isinstance(item, types.FunctionType)
            waiting += (item.__closure__ or ()) if is_function else gc.get_referents(item)
    return total


def play_over_loopback(number, traffic, addresses):
    network = ImpairedMedium(loss=0.05, seed=number)
    if number == 0:
        session = traffic.host(bind="127.0.0.1", tick_rate=LOOPBACK_TICK_RATE, network=network)
        for _ in traffic.scripts[1:]:
            addresses.put(session.address)
    else:
        session = tw.join(Hashing, addresses.get(timeout=60), network=network)
    bot, deadline = Bot(session, traffic, network), time.monotonic() + 60
    with session:
        while session.active and (session.game is not None or time.monotonic() < deadline):
            bot.update()
            time.sleep(1 / 120)
    return bot.outcome()


def play_in_processes(traffic):
    context, players = multiprocessing.get_context("spawn"), len(traffic.scripts)
    with context.Manager() as manager, ProcessPoolExecutor(players, context) as pool:
        addresses = manager.Queue()
        futures = [pool.submit(play_over_loopback, number, traffic, addresses) for number in range(players)]
        return [future.result() for future in futures]


def play_virtually(traffic, network, updates_a_second, **settings):
    host = traffic.host(network=network, **settings)
    guests = [tw.join(Hashing, host.address, network=network) for _ in traffic.scripts[1:]]
    bots = [Bot(session, traffic, network) for session in (host, *guests)]
    while any(bot.session.active for bot in bots) and (host.game is not None or network.now < 60):
        network.advance(1 / updates_a_second)
        for bot in bots:
            bot.update()
    return [bot.outcome() for bot in bots]


def judge(name, traffic, outcomes):
    def machines(claim, holds, note=""):
        count = sum(map(holds, outcomes))
        return Figure(f"{name}: {claim}", count, "machines", at_least=len(outcomes), note=note)

    expected, first = traffic.by_sender(), outcomes[0]
    unfinished = {str(each.ended) for each in outcomes if each.ended.reason != tw.EndReason.finished}
    yield machines(
        "played to the end",
        lambda each: each.ended.reason == tw.EndReason.finished,
        "; ".join(unfinished) or f"{first.ticks:,} ticks",
    )
    yield machines(
        "every command once, in its sender's order",
        lambda each: each.by_sender == expected,
        f"{traffic.length.commands:,} commands",
    )
    yield machines("every command on the same tick", lambda each: each.timeline == first.timeline)
    yield machines(
        "equal final checksums",
        lambda each: (each.ticks, each.checksum) == (first.ticks, first.checksum),
        f"{first.checksum:016x}",
    )
    growth = max(each.memory_growth for each in outcomes)
    yield Figure(f"{name}: memory, second half over first", growth, "x", at_most=MAX_MEMORY_GROWTH)


def measure_replay(traffic):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "six-players.replay"
        network = tw.testing.Network(seed=1, latency=0.05, jitter=0.01, loss=0.05)
        live = play_virtually(traffic, network, 30, tick_rate=30, check_every=1, record=path)[0]
        size_bytes = path.stat().st_size
        replay = tw.Replay(path, Hashing)
    game = replay.seek(replay.ticks)
    faithful = (
        replay.complete and game.by_sender == traffic.by_sender() and tw.checksum(game) == live.checksum
    )
    yield Figure("six players: the replay plays to the live checksum", int(faithful), "of 1", at_least=1)
    note = f"{replay.ticks:,} ticks, each with a checksum; the target is Generals' own file"
    yield Figure("six players: replay size", size_bytes, "bytes", at_most=GENERALS_REPLAY_BYTES, note=note)


def measure(max_ticks=sys.maxsize):
    """`max_ticks` cuts the matches short, for a quick trial."""
    if not TRAFFIC.is_dir():
        yield Skipped("real RTS matches", "the recordings in ../shared/data/rts-traffic are absent")
        return
    six = Traffic("six", max_ticks)
    yield from judge("six processes, 5% loss", six, play_in_processes(six))
    yield from measure_replay(six)
    seven = Traffic("seven", max_ticks)
    network = tw.testing.Network(seed=1, latency=0.05, jitter=0.01, loss=0.2, duplicate=0.05, corrupt=0.01)
    yield from judge(
        "seven players, 20% loss", seven, play_virtually(seven, network, 30, tick_rate=LOSSY_TICK_RATE)
    )
