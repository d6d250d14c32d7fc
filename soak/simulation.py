"""The network, the sessions on it, and the loop that updates them."""

import zlib
from collections import Counter

import tickwire as tw
from soak import queues
from soak.checker import Checker
from soak.game import Chronicle, Machine, Options
from soak.peer import Peer

# More than a run brings, so that nobody is refused as `full`, even with seats held for those who crashed.
SEATS = 64


class Simulation:
    """`counts` counts faults and events by name, and `traffic` is a checksum of every datagram so far."""

    def __init__(self, seed, plan, rng, folder):
        self.plan = plan
        self.rng = rng
        self.net = tw.testing.Network(seed=seed, latency=plan.latency_seconds)
        self.peers = []
        self.checker = Checker(plan, self.peers)
        self.trace = []
        self.counts = Counter()
        self.queues_seen = set()
        self.traffic = 0
        self.healed_at = None
        self._folder = folder
        self._frames = 0
        self.net.tap(self._checksum_datagram)

    @property
    def now(self):
        return self.net.now

    @property
    def alive(self):
        return [peer for peer in self.peers if peer.is_alive]

    @property
    def hosts(self):
        return [peer for peer in self.alive if peer.is_host]

    def log(self, what, detail=""):
        self.counts[what] += 1
        self.trace.append(f"{self.now:7.3f}  {what} {detail}".rstrip())

    def open(self):
        plan = self.plan
        shared = {
            "max_players": SEATS,
            "options": Options(plan.ballast_bytes),
            "tick_rate": plan.tick_rate,
            "timeout": plan.timeout_seconds,
            "absent_after": plan.absent_after_seconds,
        }
        if plan.mode == "snapshot":
            return self._add("server", tw.serve, send_rate=10, **shared)
        check = tw.SyncCheck(every=plan.check_every, max_repairs=20)
        return self._add(
            "host", tw.host, players=plan.founders, spectators=SEATS, sync=plan.sync, check=check, **shared
        )

    def join(self, host, *, spectate=False):
        if self.plan.mode == "snapshot":
            return self._add("player", tw.connect, host.session.address)
        return self._add(
            "spectator" if spectate else "player", tw.join, host.session.address, spectate=spectate
        )

    def rejoin(self, host, gone):
        gone.replaced = True
        return self._add("returner", tw.join, host.session.address, seat=gone.session.seat)

    def absentees(self):
        """Players who are gone and have a seat to return to."""
        gone = [p for p in self.peers if not (p.is_alive or p.replaced) and p.player is not None]
        return [] if self.plan.mode == "snapshot" else gone

    def frame(self):
        self.net.advance(1 / self.plan.frame_rate)
        for peer in self.peers:
            if not (peer.crashed or peer.ended) and self.now >= peer.frozen_until:
                self._update(peer)
        self._frames += 1
        if self._frames % self.plan.frame_rate == 0:
            self.queues_seen.update(queues.check_limits(self.rng.choice(self.peers)))

    def replay_of(self, number):
        return self._folder / f"{number}.replay"

    def close(self):
        """Lets go of the replay files, those of crashed sessions too."""
        for peer in self.peers:
            peer.session.close()

    def _update(self, peer):
        Machine.current = peer.machine
        for event in peer.session.update():
            if not isinstance(event, tw.Effect):
                self.log(
                    type(event).__name__,
                    f"at {peer}, tick {peer.entry and peer.entry.tick}: {_fields_of(event)}",
                )
            self.checker.observe(peer, event, self.now)
        for event in peer.session.update() if peer.ended else ():
            self.checker.observe(peer, event, self.now)
        if self.plan.mode == "snapshot" and peer.is_alive:
            self.checker.observe_frames(peer)

    def _add(self, role, start, *arguments, **options):
        drift = self.rng.uniform(-1, 1) * self.rng.choice((0, 0.001, 0.005 if self.plan.gentle else 0.02))
        if self.plan.mode != "snapshot":
            options["record"] = self.replay_of(len(self.peers))
        session = start(Chronicle, *arguments, network=self.net.drifting(1 + drift), **options)
        peer = Peer(len(self.peers), role, session, Machine(self.checker.golds))
        self.peers.append(peer)
        self.log(
            role, f"{peer} opens, with its clock off by {drift:+.2%}{''.join(f', to {a}' for a in arguments)}"
        )
        return peer

    def _checksum_datagram(self, data, source, destination):
        self.traffic = zlib.crc32(data, self.traffic)


def _fields_of(event):
    return " ".join(f"{name}={value}" for name, value in vars(event).items() if name != "report")
