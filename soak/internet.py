"""The virtual network with its relays and home routers, and the ways to break it."""

import zlib

import tickwire as tw
from tests.relay.nats import Router
from tests.relay.rig import virtual_relay

# Long enough to need no scrypt.
TOKEN = "soak" * 8


class Line:
    """One machine's way to the internet. Its `sockets` are those that face it, of which a router opens more in time."""

    def __init__(self, medium):
        self.medium = medium
        self.router = None
        self.sockets = []
        self.conditions = {}


class Internet:
    """`traffic` is a checksum of every datagram so far. The routers in `relayed_only` reach nothing but the relays."""

    def __init__(self, seed, plan):
        self.net = tw.testing.Network(seed=seed, latency=plan.latency_seconds)
        self.traffic = 0
        self.relayed_only = set()
        self.relay_ips = [f"192.0.2.{1 + number}" for number in range(plan.relays)]
        self.relay_names = [f"{TOKEN}@{ip}" for ip in self.relay_ips]
        # By IP address, those that are running.
        self.relays = {}
        self._lines = []
        self._sides = []
        self.net.tap(self._watch)
        self.start_relays()

    def add_line(self, clock_rate, router_kind):
        """Pass its `medium` as `network=`. With no `router_kind`, the machine has a public address."""
        line = Line(self.net.drifting(clock_rate))
        self._lines.append(line)

        def open_outside(bind, port):
            line.sockets.append(socket := self.net.open(bind, port))
            self.net.link(socket, **line.conditions)
            self.split(self._sides)
            return socket

        line.medium.open = open_outside
        if router_kind:
            line.router = Router(_Uplink(self.net, open_outside), len(self._lines), router_kind)
            line.medium.open = line.router.machine().open
        return line

    def set_conditions(self, line, conditions):
        line.conditions = conditions
        for socket in line.sockets:
            self.net.link(socket, **conditions)

    def split(self, sides):
        """Each side is some lines and the IP addresses of some relays, which reach only each other."""
        self._sides = sides
        self.net.heal()
        for lines, relay_ips in sides:
            relays = [self.relays[ip] for ip in relay_ips if ip in self.relays]
            self.net.partition([*relays, *(socket for line in lines for socket in line.sockets)])

    def rebind(self, line, *, same_ip):
        line.router.restart() if line.router else self.net.rebind(line.sockets[0], same_ip=same_ip)

    def start_relays(self):
        for ip in self.relay_ips:
            self.start_relay(ip)

    def start_relay(self, ip):
        if ip not in self.relays:
            self.relays[ip] = virtual_relay(self.net, ip, token=TOKEN)
            self.split(self._sides)

    def stop_relay(self, ip, *, is_crash):
        """One that crashes tells nobody."""
        relay = self.relays.pop(ip)
        if is_crash:
            self.net.isolate(relay)
        relay.close()

    def update(self):
        for relay in self.relays.values():
            relay.update()

    def _watch(self, data, source, destination):
        self.traffic = zlib.crc32(data, self.traffic)
        if self.relayed_only and (source[0] in self.relayed_only or destination[0] in self.relayed_only):
            return source[0] in self.relay_ips or destination[0] in self.relay_ips
        return True


class _Uplink:
    """The network as a router uses it."""

    def __init__(self, net, open_outside):
        self._net = net
        self.open, self.drifting = open_outside, net.drifting

    @property
    def now(self):
        return self._net.now
