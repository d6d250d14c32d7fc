"""The faults, and the players' ordinary doings between them."""

import heapq

from soak.game import Keys
from soak.plan import FAIR_WEATHER, MAX_PLAYERS, draw_weather

ORDERS_PER_SECOND = 3
PRESSES_PER_SECOND = 2
# How often a join, a repair or an election is hit by a second fault, timed to land in the middle of it.
AFTERSHOCK_SHARE = 0.6


class Chaos:
    """Each fault is a method that is given a peer which is alive and not frozen. It may decline."""

    def __init__(self, stage):
        self._stage = stage
        self._plan, self._chance = stage.plan, stage.chance
        self._cuts = []
        self._aftershocks = []
        # Gentle plans let the match recover from one outage or departure before the next.
        self._recovered_at = 1.0
        weights = {self.weather: 3, self.partition: 3, self.freeze: 3, self.rebind: 1, self.big_command: 3}
        weights |= {
            self.flurry: 0.5,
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
            fault: weight * self._chance.choice((0.01, 1, 1, 3)) for fault, weight in weights.items()
        }

    @property
    def is_over(self):
        return self._stage.now >= self._plan.chaos_seconds and not self._aftershocks

    def begin(self):
        stage = self._stage
        host = stage.open()
        for _ in range(self._plan.players - (host.role == "host")):
            stage.join(host)
        for _ in range(self._plan.spectators):
            stage.join(host, spectate=True)
        for peer in stage.peers:
            if self._chance.random() < 0.5:
                self.weather(peer)

    def frame(self):
        stage, chance = self._stage, self._chance
        if any(until <= stage.now for until, _ in self._cuts):
            self._keep_cuts([cut for cut in self._cuts if cut[0] > stage.now])
            stage.note("reconnect")
        awake = [peer for peer in stage.alive if stage.now >= peer.frozen_until]
        for peer in awake:
            if peer.is_playing and self._happens(ORDERS_PER_SECOND):
                peer.send(chance.choice((0, 0, 20, 900)))
            if peer.is_playing and self._happens(PRESSES_PER_SECOND):
                peer.press(Keys(chance.random() < 0.5, chance.randint(-3, 3)))
        if awake and stage.now > 0.3 and self._happens(self._plan.faults_per_second):
            (fault,) = chance.choices(list(self._weights), list(self._weights.values()))
            fault(chance.choice(awake))
        if self._aftershocks and self._aftershocks[0] <= stage.now:
            heapq.heappop(self._aftershocks)
            blows = [self.partition, self.freeze, self.crash, self.close]
            blows += [self.crash_host, self.close_host, self.pause] if self._plan.mode != "snapshot" else []
            if awake := [peer for peer in awake if peer.is_alive]:
                chance.choice(blows)(chance.choice(awake))

    def heal(self):
        self._keep_cuts([])
        for peer in self._stage.peers:
            self._stage.net.link(peer.session, **FAIR_WEATHER)
            peer.frozen_until, peer.machine.bad_tick = 0.0, None
        self._stage.healed_at = self._stage.now
        self._stage.note("heal")

    def weather(self, peer):
        conditions = draw_weather(self._chance, gentle=self._plan.gentle)
        self._stage.net.link(peer.session, **conditions)
        self._stage.note("weather", f"at {peer}: {', '.join(f'{k} {v}' for k, v in conditions.items() if v)}")

    def partition(self, peer):
        seconds, stage = self._outage_seconds(), self._stage
        if self._may_disrupt(seconds + 1.5):
            share = self._chance.choice((0, 0.5))
            side = [other for other in stage.alive if other is peer or self._chance.random() < share]
            self._keep_cuts([*self._cuts, (stage.now + seconds, side)])
            stage.note("partition", f"of {', '.join(map(str, side))} for {seconds:.2f} s")

    def freeze(self, peer):
        seconds = self._outage_seconds()
        if self._may_disrupt(seconds + 1.5):
            peer.frozen_until = self._stage.now + seconds
            self._stage.note("freeze", f"{peer} for {seconds:.2f} s")

    def rebind(self, peer):
        if peer.started and not peer.is_host and self._may_disrupt(1.5):
            self._stage.net.rebind(peer.session, same_ip=self._chance.random() < 0.5)
            self._stage.note("rebind", peer)

    def big_command(self, peer):
        if peer.is_playing and self._stage.now >= peer.frozen_until:
            size_bytes = self._chance.choice((1000, 5000, 40_000))
            peer.send(size_bytes)
            self._stage.note("big command", f"of {size_bytes} bytes from {peer}")

    def flurry(self, peer):
        """More commands than one tick takes."""
        if peer.is_playing:
            for _ in range(270):
                peer.send()
            self._stage.note("flurry", f"from {peer}")

    def join(self, _):
        if host := self._host_with_room():
            self._arrive(self._stage.join(host))

    def spectate(self, _):
        if host := self._host_with_room():
            self._arrive(self._stage.join(host, spectate=True))

    def rejoin(self, _):
        absentees = self._stage.absentees()
        if absentees and (host := self._host_with_room()):
            self._arrive(self._stage.rejoin(host, self._chance.choice(absentees)))

    def crash(self, peer):
        if not peer.is_host and self._may_disrupt(self._plan.timeout_seconds + 1):
            peer.crashed = True
            self._stage.note("crash", peer)

    def close(self, peer):
        if not peer.is_host and self._may_disrupt(self._plan.timeout_seconds + 1):
            self._close(peer, "close")

    def crash_host(self, _):
        voters = [peer for peer in self._stage.alive if peer.is_playing and not peer.is_host]
        is_survivable = len(voters) >= 2 and all(peer.entry for peer in self._stage.alive)
        if (is_survivable or not self._plan.gentle) and (host := self._host_to_lose()):
            host.crashed = True
            self._stage.note("host crash", host)
            self._plan_aftershock(self._plan.timeout_seconds - 0.3, self._plan.timeout_seconds + 0.8)

    def close_host(self, _):
        if host := self._host_to_lose():
            self._close(host, "host close")
            self._plan_aftershock(0.0, 0.6)

    def kick(self, peer):
        for host in self._stage.hosts[:1]:
            if not peer.is_host and peer.player in host.session.roster and peer.player != host.player:
                self._stage.checker.kicked.add(peer.player)
                host.session.kick(peer.player)
                self._recovered_at = max(self._recovered_at, self._stage.now + 1.5)
                self._stage.note("kick", f"{peer} by {host}")

    def pause(self, peer):
        if peer.is_playing:
            peer.session.pause()
            self._stage.note("pause", f"by {peer}")

    def unpause(self, peer):
        if peer.is_playing:
            peer.session.unpause()
            self._stage.note("unpause", f"by {peer}")

    def desync(self, peer):
        """A flaky machine errs once. Any other errs whenever it runs that tick, and so reproduces itself."""
        if peer.started:
            machine = peer.machine
            machine.bad_tick = peer.session.tick + self._chance.randint(0, 5)
            machine.bonus, machine.is_flaky = self._chance.randint(1, 2**30), self._chance.random() < 0.5
            self._stage.checker.has_planted_desync = True
            self._plan_aftershock(0.3, 1.5)
            self._stage.note(
                "planted desync", f"at {peer}, tick {machine.bad_tick}, flaky={machine.is_flaky}"
            )

    def end(self, peer):
        if peer.is_playing and not self._plan.gentle:
            peer.send(ends=True)
            self._stage.note("end", f"by {peer}")

    def _close(self, peer, what):
        peer.closed = True
        peer.session.close()
        self._stage.note(what, peer)

    def _host_to_lose(self):
        hosts = [host for host in self._stage.hosts if host.entry]
        if not (hosts and self._may_disrupt(2 * self._plan.timeout_seconds)):
            return None
        self._stage.checker.has_lost_host = True
        return self._chance.choice(hosts)

    def _host_with_room(self):
        hosts = self._stage.hosts
        return self._chance.choice(hosts) if hosts and len(self._stage.alive) < MAX_PLAYERS else None

    def _plan_aftershock(self, earliest_seconds, latest_seconds):
        now, chance = self._stage.now, self._chance
        if now < self._plan.chaos_seconds and chance.random() < AFTERSHOCK_SHARE:
            heapq.heappush(self._aftershocks, now + chance.uniform(earliest_seconds, latest_seconds))

    def _arrive(self, peer):
        """A big command that is on its way as a peer joins must reach that peer too."""
        self._plan_aftershock(0.1, 1.0)
        if self._chance.random() < 0.5:
            self.big_command(self._chance.choice(self._stage.alive))
        if self._chance.random() < 0.5:
            self.weather(peer)

    def _happens(self, per_second):
        return self._chance.random() < per_second / self._plan.frame_rate

    def _outage_seconds(self):
        return self._plan.timeout_seconds * self._chance.uniform(0.05, 0.4 if self._plan.gentle else 1.8)

    def _may_disrupt(self, recovery_seconds):
        if self._plan.gentle and self._stage.now < self._recovered_at:
            return False
        self._recovered_at = self._stage.now + recovery_seconds
        return True

    def _keep_cuts(self, cuts):
        self._cuts = cuts
        self._stage.net.heal()
        for _, side in cuts:
            self._stage.net.partition([peer.session for peer in side])
