"""The faults, and the players' ordinary commands and input between them."""

import heapq

from soak.game import Keys
from soak.plan import HEALED_LINK, MAX_PLAYERS, draw_link_conditions

ORDERS_PER_SECOND = 3
PRESSES_PER_SECOND = 2
# How often a join, a repair or an election is hit by a second fault, timed to land in the middle of it.
SECOND_FAULT_SHARE = 0.6


class Chaos:
    """Each fault is a method that is given a peer which is alive and not frozen. It may decline."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._plan, self._rng = simulation.plan, simulation.rng
        self._partitions = []
        self._second_fault_times = []
        # Gentle plans let the match recover from one outage or departure before the next.
        self._recovered_at = 1.0
        weights = {
            self.impair_link: 3,
            self.partition: 3,
            self.freeze: 3,
            self.slow_down: 1.5,
            self.rebind: 1,
            self.big_command: 3,
        }
        weights |= {
            self.command_burst: 0.5,
            self.join: 2,
            self.crash: 1,
            self.close: 1,
            self.kick: 0.3,
            self.end: 0.1,
        }
        if self._plan.mode == "snapshot":
            weights |= {self.crash_host: 0.2, self.close_host: 0.2}
        else:
            weights |= {self.crash_host: 2, self.close_host: 2, self.spectate: 1, self.rejoin: 4}
            weights |= {self.pause: 1.5, self.unpause: 4, self.desync: 3}
        # Leaving some faults out of a run lets the others pile up in ways that an even mix seldom does.
        self._weights = {
            fault: weight * self._rng.choice((0.01, 1, 1, 3)) for fault, weight in weights.items()
        }

    @property
    def is_over(self):
        return self._simulation.now >= self._plan.chaos_seconds and not self._second_fault_times

    def begin(self):
        simulation = self._simulation
        host = simulation.open()
        for _ in range(self._plan.players - (host.role == "host")):
            simulation.join(host)
        for _ in range(self._plan.spectators):
            simulation.join(host, spectate=True)
        for peer in simulation.peers:
            if self._rng.random() < 0.5:
                self.impair_link(peer)

    def frame(self):
        simulation, rng = self._simulation, self._rng
        if any(until <= simulation.now for until, _ in self._partitions):
            self._set_partitions([each for each in self._partitions if each[0] > simulation.now])
            simulation.log("reconnect")
        awake = [peer for peer in simulation.alive if simulation.now >= peer.frozen_until]
        for peer in awake:
            if peer.is_playing and self._happens(ORDERS_PER_SECOND):
                peer.send(rng.choice((0, 0, 20, 900)))
            if peer.is_playing and self._happens(PRESSES_PER_SECOND):
                peer.press(Keys(rng.random() < 0.5, rng.randint(-3, 3)))
        if awake and simulation.now > 0.3 and self._happens(self._plan.faults_per_second):
            (fault,) = rng.choices(list(self._weights), list(self._weights.values()))
            fault(rng.choice(awake))
        if self._second_fault_times and self._second_fault_times[0] <= simulation.now:
            heapq.heappop(self._second_fault_times)
            faults = [self.partition, self.freeze, self.crash, self.close]
            faults += [self.crash_host, self.close_host, self.pause] if self._plan.mode != "snapshot" else []
            if awake := [peer for peer in awake if peer.is_alive]:
                rng.choice(faults)(rng.choice(awake))

    def heal(self):
        self._set_partitions([])
        for peer in self._simulation.peers:
            self._simulation.net.link(peer.session, **HEALED_LINK)
            self._simulation.net.slow(peer.session)
            peer.frozen_until, peer.machine.bad_tick = 0.0, None
        self._simulation.healed_at = self._simulation.now
        self._simulation.log("heal")

    def impair_link(self, peer):
        conditions = draw_link_conditions(self._rng, gentle=self._plan.gentle)
        self._simulation.net.link(peer.session, **conditions)
        described = ", ".join(f"{name} {value}" for name, value in conditions.items() if value)
        self._simulation.log("link conditions", f"at {peer}: {described}")

    def partition(self, peer):
        seconds, simulation = self._outage_seconds(), self._simulation
        if self._may_disrupt(seconds + 1.5):
            share = self._rng.choice((0, 0.5))
            side = [other for other in simulation.alive if other is peer or self._rng.random() < share]
            self._set_partitions([*self._partitions, (simulation.now + seconds, side)])
            simulation.log("partition", f"of {', '.join(map(str, side))} for {seconds:.2f} s")

    def freeze(self, peer):
        seconds = self._outage_seconds()
        if self._may_disrupt(seconds + 1.5):
            peer.frozen_until = self._simulation.now + seconds
            self._simulation.log("freeze", f"{peer} for {seconds:.2f} s")

    def slow_down(self, peer):
        """At worst the computer manages a quarter of the ticks."""
        load = self._rng.choice((0, 0.3) if self._plan.gentle else (0, 0.6, 1.2, 4))
        frame_seconds = self._rng.choice((0, 0, 0.125))
        self._simulation.net.slow(peer.session, step=load / self._plan.tick_rate, frame=frame_seconds)
        peer.is_slow = True
        self._simulation.log("slow computer", f"at {peer}: load {load}, frames of {frame_seconds} s")

    def rebind(self, peer):
        if peer.started and not peer.is_host and self._may_disrupt(1.5):
            self._simulation.net.rebind(peer.session, same_ip=self._rng.random() < 0.5)
            self._simulation.log("rebind", peer)

    def big_command(self, peer):
        if peer.is_playing and self._simulation.now >= peer.frozen_until:
            size_bytes = self._rng.choice((1000, 5000, 40_000))
            peer.send(size_bytes)
            self._simulation.log("big command", f"of {size_bytes} bytes from {peer}")

    def command_burst(self, peer):
        """More commands than one tick takes."""
        if peer.is_playing:
            for _ in range(270):
                peer.send()
            self._simulation.log("command burst", f"from {peer}")

    def join(self, _):
        if host := self._host_with_room():
            self._arrive(self._simulation.join(host))

    def spectate(self, _):
        if host := self._host_with_room():
            self._arrive(self._simulation.join(host, spectate=True))

    def rejoin(self, _):
        absentees = self._simulation.absentees()
        if absentees and (host := self._host_with_room()):
            self._arrive(self._simulation.rejoin(host, self._rng.choice(absentees)))

    def crash(self, peer):
        if not peer.is_host and self._may_disrupt(self._plan.timeout_seconds + 1):
            peer.crashed = True
            self._simulation.log("crash", peer)

    def close(self, peer):
        if not peer.is_host and self._may_disrupt(self._plan.timeout_seconds + 1):
            self._close(peer, "close")

    def crash_host(self, _):
        voters = [peer for peer in self._simulation.alive if peer.is_playing and not peer.is_host]
        is_survivable = len(voters) >= 2 and all(peer.entry for peer in self._simulation.alive)
        if (is_survivable or not self._plan.gentle) and (host := self._host_to_lose()):
            host.crashed = True
            self._simulation.log("host crash", host)
            self._schedule_second_fault(self._plan.timeout_seconds - 0.3, self._plan.timeout_seconds + 0.8)

    def close_host(self, _):
        if host := self._host_to_lose():
            self._close(host, "host close")
            self._schedule_second_fault(0.0, 0.6)

    def kick(self, peer):
        for host in self._simulation.hosts[:1]:
            if not peer.is_host and peer.player in host.session.roster and peer.player != host.player:
                self._simulation.checker.kicked.add(peer.player)
                host.session.kick(peer.player)
                self._recovered_at = max(self._recovered_at, self._simulation.now + 1.5)
                self._simulation.log("kick", f"{peer} by {host}")

    def pause(self, peer):
        if peer.is_playing:
            peer.session.pause()
            self._simulation.log("pause", f"by {peer}")

    def unpause(self, peer):
        if peer.is_playing:
            peer.session.unpause()
            self._simulation.log("unpause", f"by {peer}")

    def desync(self, peer):
        """A flaky machine errs once. Any other errs whenever it runs that tick, and so reproduces itself."""
        if peer.started:
            machine = peer.machine
            machine.bad_tick = peer.session.tick + self._rng.randint(0, 5)
            machine.bonus, machine.is_flaky = self._rng.randint(1, 2**30), self._rng.random() < 0.5
            self._simulation.checker.has_planted_desync = True
            self._schedule_second_fault(0.3, 1.5)
            self._simulation.log(
                "planted desync", f"at {peer}, tick {machine.bad_tick}, flaky={machine.is_flaky}"
            )

    def end(self, peer):
        if peer.is_playing and not self._plan.gentle:
            peer.send(ends=True)
            self._simulation.log("end", f"by {peer}")

    def _close(self, peer, what):
        peer.closed = True
        peer.session.close()
        self._simulation.log(what, peer)

    def _host_to_lose(self):
        hosts = [host for host in self._simulation.hosts if host.entry]
        if not (hosts and self._may_disrupt(2 * self._plan.timeout_seconds)):
            return None
        self._simulation.checker.has_lost_host = True
        return self._rng.choice(hosts)

    def _host_with_room(self):
        hosts = self._simulation.hosts
        return self._rng.choice(hosts) if hosts and len(self._simulation.alive) < MAX_PLAYERS else None

    def _schedule_second_fault(self, earliest_seconds, latest_seconds):
        now, rng = self._simulation.now, self._rng
        if now < self._plan.chaos_seconds and rng.random() < SECOND_FAULT_SHARE:
            heapq.heappush(self._second_fault_times, now + rng.uniform(earliest_seconds, latest_seconds))

    def _arrive(self, peer):
        """A big command that is on its way as a peer joins must reach that peer too."""
        self._schedule_second_fault(0.1, 1.0)
        if self._rng.random() < 0.5:
            self.big_command(self._rng.choice(self._simulation.alive))
        if self._rng.random() < 0.5:
            self.impair_link(peer)

    def _happens(self, per_second):
        return self._rng.random() < per_second / self._plan.frame_rate

    def _outage_seconds(self):
        return self._plan.timeout_seconds * self._rng.uniform(0.05, 0.4 if self._plan.gentle else 1.8)

    def _may_disrupt(self, recovery_seconds):
        if self._plan.gentle and self._simulation.now < self._recovered_at:
            return False
        self._recovered_at = self._simulation.now + recovery_seconds
        return True

    def _set_partitions(self, partitions):
        self._partitions = partitions
        self._simulation.net.heal()
        for _, side in partitions:
            self._simulation.net.partition([peer.session for peer in side])
