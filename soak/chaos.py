"""The faults, and the players' ordinary commands and input between them."""

import heapq
import itertools

from soak.game import Keys
from soak.plan import HEALED_LINK, MAX_PLAYERS, draw_link_conditions

ORDERS_PER_SECOND = 3
PRESSES_PER_SECOND = 2
# How often a join, a repair or an election is hit by a second fault, timed to land in the middle of it.
SECOND_FAULT_SHARE = 0.6
RESUMES_PER_SECOND = 1
# The lowest of any plan, since a run costs in proportion to its frames.
HEALED_FRAME_RATE = 20


class Chaos:
    """Each fault is a method that is given a peer which is alive and not frozen. It may decline."""

    def __init__(self, simulation):
        self.simulation = simulation
        self.plan, self.rng = simulation.plan, simulation.rng
        self.internet = simulation.internet
        self._partitions = []
        # A heap of what is to happen later: the time, a number that breaks ties, and a function.
        self._agenda = []
        self._numbers = itertools.count()
        # Gentle plans let the match recover from one outage or departure before the next.
        self._recovered_at = 1.0
        # Leaving some faults out of a run lets the others pile up in ways that an even mix seldom does.
        self._weights = {
            fault: weight * self.rng.choice((0.01, 1, 1, 3)) for fault, weight in self.weights().items()
        }

    @property
    def is_over(self):
        return self.simulation.now >= self.plan.chaos_seconds and not self._agenda

    def common_weights(self):
        """How often each fault comes, of those that need no host."""
        links = {self.impair_link: 3, self.partition: 3, self.rebind: 1}
        machines = {self.freeze: 3, self.slow_down: 1.5, self.crash: 1, self.close: 1}
        players = {self.big_command: 3, self.command_burst: 0.5, self.join: 2, self.rejoin: 4, self.end: 0.1}
        relays = {self.restart_relay: 1.5, self.cut_direct_paths: 4 * self.plan.punch}
        return links | machines | players | (relays if self.plan.relays else {})

    def weights(self):
        weights = self.common_weights() | {self.kick: 0.3, self.spectate: 1, self.save: 2, self.resume: 0.5}
        if self.plan.mode == "snapshot":
            return weights | {self.crash_host: 0.5, self.close_host: 0.5}
        return weights | {
            self.crash_host: 2,
            self.close_host: 2,
            self.pause: 1.5,
            self.unpause: 4,
            self.desync: 3,
        }

    def begin(self):
        simulation = self.simulation
        host = simulation.open(self.plan.founders)
        for _ in range(self.plan.players - (host.role == "host")):
            simulation.join(host)
        for _ in range(self.plan.spectators):
            simulation.join(host, spectate=True)
        for peer in simulation.peers:
            if self.rng.random() < 0.5:
                self.impair_link(peer)

    def frame(self):
        simulation, rng = self.simulation, self.rng
        if any(until <= simulation.now for until, _ in self._partitions):
            self._set_partitions([each for each in self._partitions if each[0] > simulation.now])
            simulation.log("reconnect")
        awake = self._awake()
        for peer in awake:
            if peer.is_playing and self.happens(ORDERS_PER_SECOND):
                peer.send(rng.choice((0, 0, 20, 900)))
            if peer.is_playing and self.happens(PRESSES_PER_SECOND):
                peer.press(Keys(rng.random() < 0.5, rng.randint(-3, 3)))
        if (
            awake
            and 0.3 < simulation.now < self.plan.chaos_seconds
            and self.happens(self.plan.faults_per_second)
        ):
            (fault,) = rng.choices(list(self._weights), list(self._weights.values()))
            fault(rng.choice(awake))
        while self._agenda and self._agenda[0][0] <= simulation.now:
            heapq.heappop(self._agenda)[-1]()
        # With no session left, the rest of the time would test nothing.
        if not simulation.alive and simulation.saved and self.happens(RESUMES_PER_SECOND):
            self._resume()

    def heal(self):
        simulation = self.simulation
        self._set_partitions([])
        for peer in simulation.peers:
            self.internet.set_conditions(peer.line, HEALED_LINK)
            simulation.net.slow(peer.session)
            peer.frozen_until, peer.machine.bad_tick = 0.0, None
        simulation.checker.healed_at, simulation.frame_rate = simulation.now, HEALED_FRAME_RATE
        simulation.log("heal")

    def impair_link(self, peer):
        conditions = draw_link_conditions(self.rng, gentle=self.plan.gentle)
        self.internet.set_conditions(peer.line, conditions)
        described = ", ".join(f"{name} {value}" for name, value in conditions.items() if value)
        self.simulation.log("link conditions", f"at {peer}: {described}")

    def partition(self, peer):
        seconds, simulation = self.outage_seconds(), self.simulation
        if self._may_disrupt(seconds + 1.5):
            share = self.rng.choice((0, 0.5))
            side = [other for other in simulation.alive if other is peer or self.rng.random() < share]
            relays = [ip for ip in self.internet.relay_ips if self.rng.random() < share]
            cut = simulation.now + seconds, ([other.line for other in side], relays)
            self._set_partitions([*self._partitions, cut])
            simulation.log("partition", f"of {', '.join(map(str, side + relays))} for {seconds:.2f} s")

    def freeze(self, peer):
        seconds = self.outage_seconds()
        if self._may_disrupt(seconds + 1.5):
            peer.frozen_until = self.simulation.now + seconds
            self.simulation.log("freeze", f"{peer} for {seconds:.2f} s")

    def slow_down(self, peer):
        """At worst the computer manages a quarter of the ticks."""
        load = self.rng.choice((0, 0.3) if self.plan.gentle else (0, 0.6, 1.2, 4))
        frame_seconds = self.rng.choice((0, 0, 0.125))
        self.simulation.net.slow(peer.session, step=load / self.plan.tick_rate, frame=frame_seconds)
        peer.is_slow = True
        self.simulation.log("slow computer", f"at {peer}: load {load}, frames of {frame_seconds} s")

    def rebind(self, peer):
        """Only through a relay can a host be found at a new address."""
        if (
            peer.started
            and (self.plan.relays or not peer.is_host)
            and self._may_disrupt(self.plan.timeout_seconds)
        ):
            self.internet.rebind(peer.line, same_ip=self.rng.random() < 0.5)
            self.simulation.log("rebind", peer)

    def restart_relay(self, _):
        ip, seconds = self.rng.choice(self.internet.relay_ips), self.outage_seconds() / 2
        if ip in self.internet.relays and self._may_disrupt(seconds + self.plan.timeout_seconds):
            is_crash = self.rng.random() < 0.5
            self.internet.stop_relay(ip, is_crash=is_crash)
            self.simulation.checker.has_restarted_relay = True
            self.after(seconds, lambda: self.internet.start_relay(ip))
            self.simulation.log("relay restart", f"of {ip} in {seconds:.2f} s, crash={is_crash}")

    def cut_direct_paths(self, peer):
        """The relay still works, so even in a gentle plan this may last longer than the timeout."""
        ip, seconds = peer.line.router.ip, self.rng.uniform(0.3, 3.5)
        if self._may_disrupt(1.5):
            self.internet.relayed_only.add(ip)
            self.after(seconds, lambda: self.internet.relayed_only.discard(ip))
            self.simulation.log("direct paths cut", f"at {peer} for {seconds:.2f} s")

    def save(self, peer):
        if self.plan.mode == "snapshot":
            peer = self.simulation.checker.peers[0]
        if peer.is_alive and peer.entry and peer.role != "spectator":
            self.simulation.save(peer)

    def resume(self, peer):
        """Somebody saves in the thick of it, and they all start again from there."""
        self.save(peer)
        if self.simulation.saved and self._may_disrupt(self.plan.timeout_seconds):
            self._resume()

    def big_command(self, peer):
        if peer.is_playing and self.simulation.now >= peer.frozen_until:
            size_bytes = self.rng.choice((1000, 5000, 40_000))
            peer.send(size_bytes)
            self.simulation.log("big command", f"of {size_bytes} bytes from {peer}")

    def command_burst(self, peer):
        """More commands than one tick takes."""
        if peer.is_playing:
            for _ in range(270):
                peer.send()
            self.simulation.log("command burst", f"from {peer}")

    def join(self, _):
        if host := self._host_with_room():
            self.arrive(self.simulation.join(host))

    def spectate(self, _):
        if host := self._host_with_room():
            self.arrive(self.simulation.join(host, spectate=True))

    def rejoin(self, _):
        absentees = self.simulation.absentees()
        if absentees and (host := self._host_with_room()):
            self.arrive(self.simulation.rejoin(host, self.rng.choice(absentees)))

    def crash(self, peer):
        if not peer.is_host and self._may_disrupt(self.plan.timeout_seconds + 1):
            peer.crashed = True
            self.simulation.log("crash", peer)

    def close(self, peer):
        if not peer.is_host and self._may_disrupt(self.plan.timeout_seconds + 1):
            self._close(peer, "close")

    def crash_host(self, _):
        voters = [peer for peer in self.simulation.alive if peer.is_playing and not peer.is_host]
        is_survivable = len(voters) >= 2 and all(peer.entry for peer in self.simulation.alive)
        if (is_survivable or not self.plan.gentle) and (host := self._host_to_lose()):
            host.crashed = True
            self.simulation.log("host crash", host)
            self._schedule_second_fault(self.plan.timeout_seconds - 0.3, self.plan.timeout_seconds + 0.8)

    def close_host(self, _):
        if host := self._host_to_lose():
            self._close(host, "host close")
            self._schedule_second_fault(0.0, 0.6)

    def kick(self, peer):
        for host in self.simulation.hosts[:1]:
            if not peer.is_host and peer.player in host.session.roster and peer.player != host.player:
                self.simulation.checker.has_kicked = True
                # After a split or a save, the id may be another person's there.
                for other in self.simulation.peers:
                    other.person.is_kicked |= other.player == peer.player
                host.session.kick(peer.player)
                self._recovered_at = max(self._recovered_at, self.simulation.now + 1.5)
                self.simulation.log("kick", f"{peer} by {host}")

    def pause(self, peer):
        if peer.is_playing:
            peer.session.pause()
            self.simulation.log("pause", f"by {peer}")

    def unpause(self, peer):
        if peer.is_playing:
            peer.session.unpause()
            self.simulation.log("unpause", f"by {peer}")

    def desync(self, peer):
        if peer.started:
            machine = peer.machine
            machine.plant(
                peer.session.tick + self.rng.randint(0, 5), self.rng, is_flaky=self.rng.random() < 0.5
            )
            self.simulation.checker.has_planted_desync = True
            self._schedule_second_fault(0.3, 1.5)
            self.simulation.log(
                "planted desync", f"at {peer}, tick {machine.bad_tick}, flaky={machine.is_flaky}"
            )

    def end(self, peer):
        if peer.is_playing and not self.plan.gentle:
            self.simulation.is_ending = True
            peer.send(ends=True)
            self.simulation.log("end", f"by {peer}")

    def _close(self, peer, what):
        self.simulation.log(what, peer)
        self.simulation.quit(peer)

    def _resume(self):
        simulation = self.simulation
        host = simulation.open(saved=simulation.saved)
        for gone in simulation.absentees()[-MAX_PLAYERS + 1 :]:
            if self.rng.random() < 0.7:
                simulation.rejoin(host, gone)
        self._schedule_second_fault(0.1, 1.0)

    def _awake(self):
        return [peer for peer in self.simulation.alive if self.simulation.now >= peer.frozen_until]

    def after(self, seconds, action):
        heapq.heappush(self._agenda, (self.simulation.now + seconds, next(self._numbers), action))

    def _second_fault(self):
        faults = [self.partition, self.freeze, self.crash, self.close]
        faults += [self.crash_host, self.close_host, self.pause] if self.plan.mode != "snapshot" else []
        if awake := self._awake():
            self.rng.choice(faults)(self.rng.choice(awake))

    def _host_to_lose(self):
        hosts = [host for host in self.simulation.hosts if host.entry]
        if not (hosts and self._may_disrupt(2 * self.plan.timeout_seconds)):
            return None
        self.simulation.checker.has_lost_host = True
        return self.rng.choice(hosts)

    def _host_with_room(self):
        hosts = self.simulation.hosts
        return self.rng.choice(hosts) if hosts and len(self.simulation.alive) < MAX_PLAYERS else None

    def _schedule_second_fault(self, earliest_seconds, latest_seconds):
        now, rng = self.simulation.now, self.rng
        if now < self.plan.chaos_seconds and rng.random() < SECOND_FAULT_SHARE:
            self.after(rng.uniform(earliest_seconds, latest_seconds), self._second_fault)

    def arrive(self, peer):
        """A big command that is on its way as a peer joins must reach that peer too."""
        self._schedule_second_fault(0.1, 1.0)
        if self.rng.random() < 0.5:
            self.big_command(self.rng.choice(self.simulation.alive))
        if self.rng.random() < 0.5:
            self.impair_link(peer)

    def happens(self, per_second):
        return self.rng.random() < per_second / self.plan.frame_rate

    def outage_seconds(self):
        return self.plan.timeout_seconds * self.rng.uniform(0.05, 0.4 if self.plan.gentle else 1.8)

    def _may_disrupt(self, recovery_seconds):
        if self.plan.gentle and self.simulation.now < self._recovered_at:
            return False
        self._recovered_at = self.simulation.now + recovery_seconds
        return True

    def _set_partitions(self, partitions):
        self._partitions = partitions
        self.internet.split([side for _, side in partitions])
