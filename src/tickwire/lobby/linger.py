"""How long a machine that has closed stays to deliver its last commands."""

from collections.abc import Iterable

from tickwire.transport import Clock, Connection

# Enough for the largest command on a slow uplink.
MAX_LINGER_SECONDS = 10.0
# It gives up on a peer that is silent for this long, beyond the round trips of a handshake.
PATIENCE_SECONDS = 0.5


class Linger:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._began_at = clock.awake

    def is_over(self, links: Iterable[Connection]) -> bool:
        elapsed = self._clock.awake - self._began_at
        # Silence from before the close may have been this machine's own, so everyone gets the whole wait.
        is_heard = any(min(link.silence, elapsed) < PATIENCE_SECONDS + 4 * link.rtt for link in links)
        return not is_heard or elapsed > MAX_LINGER_SECONDS
