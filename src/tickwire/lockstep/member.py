"""What the router knows of one connected peer."""

from dataclasses import dataclass, field

from tickwire.lockstep.link import Link


@dataclass(eq=False)
class Member:
    """A player, or with `player` None a spectator. It passes through these stages in order:

    `following`: it is sent the log. `loaded`: it has the game, by its own word. `counts`: it is a player and
    has caught up, so the router waits for it and it votes. A repair takes it back to `following`.
    """

    link: Link
    player: int | None
    name: str
    key: bytes
    following: bool = False
    loaded: bool = False
    counts: bool = False
    # It has had a game at some time, and a checkpoint is on its way to it.
    has_game: bool = False
    downloading: bool = False
    # Ticks it has run, ticks it holds, and the tick before which it will stamp no more commands.
    tick: int = 0
    held: int = 0
    promise: int = 0
    resends: int = 0
    notes: list[bytes] = field(default_factory=list)

    @property
    def connected(self) -> bool:
        return self.link.closure is None

    def seconds_behind(self, sealed: int, tick_rate: int) -> float:
        """How far it trails the router, beyond the round trip that makes any report look old."""
        return max(0.0, (sealed - self.tick) / tick_rate - self.link.rtt)
