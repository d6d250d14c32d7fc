"""What a session, a server or a client tells of its links and its players."""

from dataclasses import dataclass
from typing import Literal

from tickwire.base.pacing import LagCause

_LAGS: dict[LagCause, Literal["link", "computer"]] = {LagCause.link: "link", LagCause.computer: "computer"}


@dataclass(frozen=True)
class Stats:
    """How the network is doing.

    `rtt` is the round trip in seconds, and `loss` the share of datagrams lost, from 0 to 1. Both are those of the
    worst link. `bytes_sent` and `bytes_received` count UDP payload since the start. `drops` counts the datagrams
    that were thrown away, by reason. `rollbacks` counts the wrong guesses under `tw.Rollback`. `route` is
    "relay" while any link goes through a relay, and otherwise "direct".
    """

    rtt: float
    loss: float
    bytes_sent: int
    bytes_received: int
    drops: dict[str, int]
    rollbacks: int = 0
    route: Literal["direct", "relay"] = "direct"


@dataclass(frozen=True)
class RosterEntry:
    """The player called `name`, as the host sees it.

    `rtt` is the round trip of its link, and `behind` is how far its computer trails beyond that, both in seconds.
    `lag` is None while all is well, "link" for a slow or silent connection, and "computer" for a machine that cannot
    keep up.
    """

    name: str
    rtt: float
    behind: float
    lag: Literal["link", "computer"] | None = None


def roster_of(entries: dict[int, tuple[str, float, float, LagCause]]) -> dict[int, RosterEntry]:
    return {
        player: RosterEntry(name, rtt, behind, _LAGS.get(cause))
        for player, (name, rtt, behind, cause) in entries.items()
    }
