"""The sessions on the network, the ways in which people open them, and the loop that updates them."""

from collections import Counter

import tickwire as tw
from soak import queues
from soak.checker import Checker
from soak.frames import Frames, check_drops
from soak.game import Chronicle, Machine, Options
from soak.internet import Internet
from soak.peer import Peer, Person, Saved
from tickwire.lobby import seat_text
from tickwire.transport import KeyPair

# More than a run brings, so that nobody is refused as `full`, even with seats held for those who crashed.
SEATS = 64
_ROUTERS = "firewalled", "firewalled", "bare", "open", "random"


class Simulation:
    """`counts` counts faults and events by name. `saved` is the latest save that anybody has made."""

    def __init__(self, seed, plan, rng, folder):
        self.plan = plan
        self.rng = rng
        self.internet = Internet(seed, plan)
        self.net = self.internet.net
        self.peers = []
        self.checker = Checker(plan, self.peers)
        self.trace = []
        self.counts = Counter()
        self.queues_seen = set()
        self.frame_rate = plan.frame_rate
        self.saved = None
        # Once `tick.end` has been asked for, a save may hold nothing but that end.
        self.is_ending = False
        self._folder = folder
        self._frames_run = 0
        self.frames = Frames()

    @property
    def now(self):
        return self.net.now

    @property
    def alive(self):
        return [peer for peer in self.peers if peer.is_alive]

    @property
    def hosts(self):
        return [peer for peer in self.alive if peer.is_host]

    @property
    def settings(self):
        plan = self.plan
        return {
            "tick_rate": plan.tick_rate,
            "timeout": plan.timeout_seconds,
            "absent_after": plan.absent_after_seconds,
        }

    def log(self, what, detail=""):
        self.counts[what] += 1
        self.trace.append(f"{self.now:7.3f}  {what} {detail}".rstrip())

    def open(self, players=1, saved=None):
        """Hosts a new match or resumes a save. Whoever is still in the last one closes it first."""
        for peer in self.alive:
            self.quit(peer)
        plan, person = self.plan, saved.person if saved else self.new_person()
        self.checker.begin_match()
        self.frames, self.is_ending = Frames(), False
        settings = self.settings | {
            "max_players": SEATS,
            "spectators": SEATS,
            "options": Options(plan.ballast_bytes),
            "hold_seats": plan.hold_seats,
            "relay": self.internet.relay_names or None,
            "resume": saved and saved.data,
            "autosave": self.autosave_of(len(self.peers)) if plan.autosaves else None,
        }
        if plan.mode == "snapshot":
            host = self._add("server", person, tw.serve, send_rate=10, **settings)
        else:
            settings |= {
                "players": players,
                "sync": plan.sync,
                "name": person.name,
                "identity": person.identity,
            }
            check = tw.SyncCheck(every=plan.check_every, max_repairs=20)
            host = self._add("host", person, tw.host, check=check, **settings)
        host.resumed, self.saved = saved, saved
        if saved:
            self.log("resume", f"at tick {saved.tick}")
        return host

    def join(self, host, *, spectate=False, router=None):
        person = Person("watcher", None) if spectate else self.new_person()
        role = "spectator" if spectate else "player"
        return self.dial(role, person, self._way_to(host), spectate=spectate, router=router)

    def rejoin(self, host, gone, address=None, *, by_name=False):
        """With the person's identity or seat. One who has neither, or whose seat was refused, comes as a newcomer."""
        gone.replaced, person = True, gone.person
        is_refused = gone.ended and gone.ended.reason is tw.EndReason.password
        if not person.identity and (is_refused or not person.seat):
            return self.join(host, spectate=gone.role == "spectator")
        seat = None if person.identity or by_name else person.seat
        peer = self.dial("returner", person, address or self._way_to(host), seat=seat)
        peer.is_known_to_host = bool(host.session.game) and person.name in host.session.game.names.values()
        return peer

    def dial(self, role, person, address, **options):
        start = tw.connect if self.plan.mode == "snapshot" else tw.join
        options |= {
            "name": person.name,
            "identity": person.identity,
            "relay": self.internet.relay_names or None,
        }
        return self._add(role, person, start, address, **options)

    def new_person(self):
        """Half have a key file. It is made here, since tickwire would make one that the seed has no part in."""
        name = f"person {len(self.peers)}"
        if self.rng.random() < 0.5:
            return Person(name, None)
        identity = self._folder / f"{name}.key"
        identity.write_text(seat_text(KeyPair.generate(self.net.entropy)))
        return Person(name, identity)

    def absentees(self):
        """The last session of each person who is gone."""
        return [peer for peer in self.peers if not (peer.is_alive or peer.replaced or peer.role == "server")]

    def quit(self, peer):
        peer.closed = True
        peer.session.close()
        self._update(peer)

    def save(self, peer):
        if not self.is_ending:
            self.saved = Saved.by(peer)
            self.log("save", f"by {peer} at tick {self.saved.tick}")

    def frame(self):
        self.net.advance(1 / self.frame_rate)
        self.internet.update()
        now = self.now
        for peer in self.peers:
            if not (peer.ended or peer.crashed) and now >= peer.frozen_until:
                self._update(peer)
        self._frames_run += 1
        if self._frames_run % self.frame_rate == 0 and self.alive:
            self.queues_seen.update(queues.check_limits(self.rng.choice(self.alive)))
        if self._frames_run % (self.frame_rate // 5) == 0:
            for host in (host for host in self.hosts if host.entry):
                self.checker.note_roster(host)
            if self.plan.punch:
                self._log_routes()

    def replay_of(self, number):
        return self._folder / f"{number}.replay"

    def autosave_of(self, number):
        return self._folder / f"{number}.save"

    def check_drops(self):
        for peer in self.peers if self.plan.mode == "snapshot" else ():
            check_drops(peer)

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
        if peer.is_host and peer.entry and self.saved is None:
            self.save(peer)
        if peer.role == "server" and peer.started:
            self.frames.record(peer.session.tick, peer.session.game)
        elif self.plan.mode == "snapshot" and peer.is_alive:
            self.frames.check(peer)

    def _log_routes(self):
        for peer in self.alive:
            if peer.started and not peer.is_host and (route := peer.session.stats.route) != peer.route:
                if peer.route or route == "direct":
                    self.log(f"move to {route}", peer)
                peer.route = route

    def _way_to(self, host):
        session = host.session
        other_way = session.code if self.plan.relays else session.address
        return self.rng.choice((session.invite, other_way or session.invite))

    def _add(self, role, person, start, *arguments, router=None, **options):
        plan, rng = self.plan, self.rng
        drift = rng.uniform(-1, 1) * rng.choice((0, 0.001, 0.005 if plan.gentle else 0.02))
        router = (router or rng.choice(_ROUTERS)) if plan.relays else None
        line = self.internet.add_line(1 + drift, router)
        if plan.mode != "snapshot":
            options["record"] = self.replay_of(len(self.peers))
        session = start(Chronicle, *arguments, network=line.medium, punch=plan.punch, **options)
        for earlier in self.peers:
            earlier.replaced |= earlier.person is person
        peer = Peer(len(self.peers), role, person, session, Machine(self.checker.golds), line)
        self.peers.append(peer)
        place = "".join(f", to {str(each)[:24]}" for each in arguments)
        self.log(role, f"{peer} opens as {person.name}, clock off by {drift:+.2%}, router {router}{place}")
        return peer


def _fields_of(event):
    return " ".join(f"{name}={value}" for name, value in vars(event).items() if name != "report")
