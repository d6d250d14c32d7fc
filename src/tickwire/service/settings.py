"""What the operator of a service may choose, besides the settings of `tw.serve`."""

from dataclasses import dataclass

# A room has a socket for each of IPv4 and IPv6, and no core runs this many.
MAX_ROOMS = 10_000
# Half of what a game's loop does, which halves the cost of a bot. Its times are as fine as this.
BOT_FRAMES_PER_SECOND = 30


@dataclass(frozen=True)
class WorkerLimits:
    """`address_rooms` bounds the rooms opened for one global address, and the roomfuls of seats kept for it."""

    rooms: int = 100
    address_rooms: int = 16
    # Time for a player who has closed the game to come back by the code.
    empty_seconds: float = 5.0
    drain_seconds: float = 600.0
