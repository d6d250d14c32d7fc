"""What a session, a server or a client tells of its links and its players."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stats:
    """How the network is doing.

    `rtt` is the round trip in seconds, and `loss` the share of datagrams lost, from 0 to 1. Both are those of the
    worst link. `bytes_sent` and `bytes_received` count UDP payload since the start. `drops` counts the datagrams
    that were thrown away, by reason. `rollbacks` counts the wrong guesses under `tw.Rollback`.
    """

    rtt: float
    loss: float
    bytes_sent: int
    bytes_received: int
    drops: dict[str, int]
    rollbacks: int = 0


@dataclass(frozen=True)
class RosterEntry:
    """The player called `name`, as the host sees it.

    `rtt` is the round trip of its link, and `behind` is how far its computer trails beyond that, both in seconds.
    """

    name: str
    rtt: float
    behind: float
