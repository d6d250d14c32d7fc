"""Home routers on the virtual network, which behave as Linux's do. Their addresses are only labels."""

import itertools

# How the kinds differ: whether a probe that comes too early takes the port, whether each destination gets a port of its
# own, and whether everything is passed on.
KINDS = "firewalled", "bare", "random", "open"
MAPPING_SECONDS = 30.0


def can_punch(one, other):
    return "random" not in (one, other) or "open" in (one, other)


class Router:
    """`hops` is the number of routers that a datagram passes up to the internet: 2 behind a carrier's NAT."""

    def __init__(self, net, number, kind, hops=1):
        self.net, self.kind, self.hops = net, kind, hops
        self.ip = f"198.51.100.{number}"
        self._machines = (f"192.168.{number}.{machine}" for machine in itertools.count(2))
        self.lan = set()

    def machine(self):
        """Pass it as `network=`."""
        medium = self.net.drifting(1)
        medium.open = lambda bind, port: _Inside(self, self.net.open(next(self._machines), port))
        medium.claim = lambda owner, socket: None
        return medium

    def restart(self):
        """Forgets every mapping."""
        for socket in self.lan:
            socket.unmap()


class _Inside:
    system_sockets = ()

    def __init__(self, router, local):
        self._router, self._local = router, local
        self.addresses = local.addresses
        self._outside, self._flows, self._strays = [], {}, {}
        self._usual = None
        router.lan.add(self)

    def unmap(self):
        for socket in self._outside:
            socket.close()
        self._outside, self._flows, self._strays, self._usual = [], {}, {}, None

    def send(self, data, to):
        self.send_near(data, to, 64)

    def send_near(self, data, to, hops):
        router, now = self._router, self._router.net.now
        if any(to in each.addresses for each in router.lan):
            self._local.send(data, to)
        # It does not hairpin, and the internet carries nothing to a private address.
        elif to[0] != router.ip and not to[0].startswith("192.168.") and hops > router.hops:
            outside, used_at = self._flows.get(to, (None, 0.0))
            if outside is None or now - used_at > MAPPING_SECONDS:
                is_taken = now < self._strays.get(to, 0.0)
                if self._usual is None or router.kind == "random" or is_taken:
                    self._usual = router.net.open(router.ip, 0)
                    self._outside.append(self._usual)
                outside = self._usual
            self._flows[to] = outside, now
            if hops > router.hops + 1:
                outside.send(data, to)

    def receive(self):
        now, arrived = self._router.net.now, self._local.receive()
        for outside in self._outside:
            for data, source in outside.receive():
                mapped, used_at = self._flows.get(source, (None, 0.0))
                if self._router.kind == "open" or (mapped is outside and now - used_at <= MAPPING_SECONDS):
                    arrived.append((data, source))
                elif self._router.kind == "bare":
                    self._strays[source] = now + MAPPING_SECONDS
        return arrived

    def close(self):
        self.unmap()
        self._local.close()
