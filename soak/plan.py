"""What a seed decides before the match begins.

- The match: Lockstep, rollback or snapshots; 2 to 8 players and some spectators; tick rate, frame rate, state size,
  timeout, `absent_after` and check interval.
- Each link: Latency, jitter that reorders, loss up to 30% and in bursts, duplication, corruption, a bandwidth cap.
  They change during play.
- Each machine: A clock that is up to 2% off, slow steps and frames, frozen loops, a changed address, a crash,
  `close()`.
- The network: Partitions, which overlap and may outlast the timeout.
- The players: Commands up to 40 kB, bursts of more than a tick takes, held input, late joins, rejoins, kicks, pauses,
  an early `tick.end`.
- The host: A crash, or `close()`.
- The game: Planted desyncs, which either reproduce themselves or happen once.

Joins, repairs and changes of host are often followed by a second fault, timed to land in the middle of them.

A quarter of the seeds are gentle: loss is at most 15%, and outages are short and come one at a time. In those, nobody
may lose the match unless there is none left to be in.
"""

import random
from dataclasses import dataclass, replace

import tickwire as tw

MODES = ("lockstep", "rollback", "snapshot")
# Snapshots have no repair and no succession, so they get the fewest seeds.
_ROTATION = ("lockstep", "rollback", "snapshot", "lockstep", "rollback")
# Rooms cost the most, since each is a server.
_SEEDS_TO_ONE_OF_ROOMS = 20
# Scenes vary far less than the chaos does, so some seeds are enough for them. Every match also plays `blame`.
_SCENE_SHARE = 0.35
MAX_PLAYERS = 8


@dataclass(frozen=True)
class Plan:
    """A `gentle` plan has only faults that a match must survive whole, so in it nobody may time out."""

    mode: str
    has_rooms: bool
    gentle: bool
    players: int
    founders: int
    spectators: int
    sync: tw.Lockstep | tw.Rollback | None
    tick_rate: int
    frame_rate: int
    check_every: int
    ballast_bytes: int
    timeout_seconds: float
    absent_after_seconds: float | None
    latency_seconds: float
    chaos_seconds: float
    faults_per_second: float
    # With a relay, every machine is behind a home router.
    relays: int
    punch: bool
    hold_seats: bool
    autosaves: bool
    # The name of a function in scenes.py.
    scene: str | None = None

    @classmethod
    def of(cls, seed):
        rng = random.Random(f"plan {seed}")
        has_rooms = (seed + 1) % _SEEDS_TO_ONE_OF_ROOMS == 0
        mode = "snapshot" if has_rooms else _ROTATION[seed % len(_ROTATION)]
        gentle = rng.random() < 0.25 and not has_rooms
        players = rng.choice((2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, MAX_PLAYERS))
        syncs = {
            "lockstep": tw.Lockstep(rng.choice((None, None, 0, 4))),
            "rollback": tw.Rollback(rng.choice((2, 8, 12)), rng.choice((0, 2, 3))),
        }
        timeout_seconds = 3.0 if gentle else rng.choice((1.5, 2.0, 3.0))
        relays = rng.choice((1, 1, 2) if has_rooms else (0, 0, 0, 1, 1, 2))
        plan = cls(
            mode=mode,
            has_rooms=has_rooms,
            gentle=gentle,
            players=players,
            founders=rng.choice((players, players, rng.randint(1, players))),
            spectators=rng.choice((0, 0, 1, 2)),
            sync=syncs.get(mode),
            tick_rate=rng.choice((10, 15) if has_rooms else (10, 10, 15, 20, 30)),
            frame_rate=rng.choice((20, 30) if has_rooms else (20, 20, 30, 30, 60)),
            check_every=rng.choice((1, 4, 7, 20)),
            ballast_bytes=rng.choice((0, 0, 3000, 20_000)),
            timeout_seconds=timeout_seconds,
            absent_after_seconds=rng.choice((None, timeout_seconds / 3, timeout_seconds / 2)),
            latency_seconds=rng.choice((0.0, 0.01, 0.03, 0.06)),
            chaos_seconds=rng.choice((4.0, 6.0, 9.0)),
            faults_per_second=rng.choice((1.5, 2.5, 4.0)),
            relays=relays,
            punch=bool(relays) and rng.random() < 0.6,
            hold_seats=rng.random() < 0.5,
            autosaves=rng.random() < 0.5,
        )
        scenes = {
            "save_and_resume": 2,
            "leave_and_return": 1,
            "sleep": bool(plan.absent_after_seconds),
            "slow_computer": 1,
            "move_path": 5 * plan.punch,
            # A shorter timeout may pass before the players have missed the relay.
            "lose_relay": 3 * bool(relays and timeout_seconds >= 3),
        }
        (scene,) = rng.choices(list(scenes), list(scenes.values()))
        return replace(plan, scene=scene) if rng.random() < _SCENE_SHARE and not has_rooms else plan


def draw_link_conditions(rng, *, gentle):
    """Conditions for one machine's link."""
    return {
        "latency": rng.choice((0.0, 0.02, 0.05, 0.08 if gentle else 0.2)),
        "jitter": rng.choice((0.0, 0.01, 0.04)),
        "loss": rng.choice((0.0, 0.02, 0.05, 0.15 if gentle else 0.3)),
        "burst": rng.choice((0.0, 0.0, 0.1, 0.1 if gentle else 0.3)),
        "duplicate": rng.choice((0.0, 0.0, 0.1)),
        "corrupt": rng.choice((0.0, 0.0, 0.03)),
        "bandwidth": rng.choice((None, None, 200_000, 200_000 if gentle else 15_000)),
    }


HEALED_LINK = {
    "latency": 0.02,
    "jitter": 0.0,
    "loss": 0.0,
    "burst": 0.0,
    "duplicate": 0.0,
    "corrupt": 0.0,
    "bandwidth": None,
}
