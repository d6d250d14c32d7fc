"""A relay on a socket: the loop of `tickwire relay`, and its log."""

from collections import Counter
from collections.abc import Callable

from tickwire.net import Medium, Socket
from tickwire.relay.fairness import WINDOWS_PER_SECOND
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.packets import CLOSE_COPIES
from tickwire.relay.rooms import log

# Requests that wait for their turn get it in the next window, even if nothing else arrives.
_WAKE_SECONDS = 1 / WINDOWS_PER_SECOND
_REPORT_SECONDS = 60.0


class RelayServer:
    def __init__(self, medium: Medium, socket: Socket, forwarder: Forwarder) -> None:
        medium.claim(self, socket)
        self.address = socket.addresses[0]
        self.forwarder = forwarder
        self._medium = medium
        self._socket = socket
        self._report_at = medium.now + _REPORT_SECONDS
        self._reported: Counter[str] = Counter()

    def update(self) -> None:
        now, send = self._medium.now, self._socket.send
        for datagram, destination in self.forwarder.handle(self._socket.receive(), now):
            send(datagram, destination)
        if now >= self._report_at:
            self._report_at = now + _REPORT_SECONDS
            self._report()

    def run(self, should_stop: Callable[[], bool]) -> None:
        while not should_stop():
            self._medium.wait(self._socket, _WAKE_SECONDS)
            self.update()

    def close(self) -> None:
        self.update()
        stop_notices = self.forwarder.stop_notices()
        for datagram, destination in stop_notices * CLOSE_COPIES:
            self._socket.send(datagram, destination)
        self._socket.close()
        log.info("stopped; told %d peers in %d rooms to move", len(stop_notices), len(self.forwarder.rooms))

    def _report(self) -> None:
        """One line for a minute in which anything happened, so that no flood can fill the log."""
        forwarder = self.forwarder
        totals = Counter({"forwarded": forwarder.forwarded, "unknown_codes": forwarder.board.wrong_codes})
        totals.update({f"dropped_{reason}": count for reason, count in forwarder.drops.items()})
        totals.update({f"refused_{reason}": count for reason, count in forwarder.refusals.items()})
        changes, self._reported = totals - self._reported, totals
        if changes:
            counts = " ".join(f"{name}={count}" for name, count in changes.items())
            log.info("rooms=%d peers=%d %s", len(forwarder.rooms), len(forwarder.rooms.by_address), counts)
