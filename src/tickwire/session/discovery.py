"""`tw.discover`: the matches on the local network."""

from dataclasses import dataclass
from typing import Self

from tickwire.base.identity import MATCH_MODE, SNAPSHOT_MODE
from tickwire.lobby import Listing, clean_name
from tickwire.lobby.beacon import BEACON_SECONDS, DISCOVERY_PORT, Beacon
from tickwire.model.declaration import spec_of
from tickwire.net import Medium
from tickwire.session.arguments import medium_of
from tickwire.transport import Address

# More than any LAN party has. Past it, new matches wait for an old one to go.
MAX_MATCHES = 256

# Wi-Fi does not repeat broadcasts, so several in a row may be lost.
_FORGET_SECONDS = 8 * BEACON_SECONDS


@dataclass(frozen=True)
class FoundMatch:
    """A match on the local network, hosted by `name`, with `players` in of `max_players`.

    `password` says whether it needs one. Pass `address` to `tw.join` if `mode` is "match", and to `tw.connect`
    if it is "snapshot".
    """

    address: Address
    name: str
    players: int
    max_players: int
    password: bool
    mode: str


class Discovery:
    """Listens for the hosts that advertise this version of the game. It sends nothing."""

    def __init__(self, game: type, network: Medium | None) -> None:
        spec = spec_of(game)
        self._identities = [spec.identity(mode) for mode in (MATCH_MODE, SNAPSHOT_MODE)]
        self._medium = medium_of(network)
        self._socket = self._medium.open_broadcast(DISCOVERY_PORT)
        self._medium.claim(self, self._socket)
        self._heard: dict[bytes, tuple[FoundMatch, float]] = {}

    @property
    def matches(self) -> list[FoundMatch]:
        """In the order found, so that a list on the screen keeps still."""
        return [match for match, _ in self._heard.values()]

    def update(self) -> None:
        """Never blocks. Call it every frame, or at least once a second."""
        now = self._medium.now
        for datagram, source in self._socket.receive():
            beacon = Beacon.decode(datagram)
            if beacon and beacon.listing:
                self._note(beacon.id, beacon.listing, source, now)
            elif beacon:
                self._heard.pop(beacon.id, None)
        self._heard = {key: heard for key, heard in self._heard.items() if now - heard[1] < _FORGET_SECONDS}

    def close(self) -> None:
        """Stops listening."""
        self._socket.close()
        self._heard = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _note(self, key: bytes, listing: Listing, source: Address, now: float) -> None:
        if all(identity.mismatch(listing.identity, "", "") for identity in self._identities):
            return
        if key in self._heard:
            # A host on two networks is listed once, at the address first heard, for as long as that works.
            if self._heard[key][0].address != source:
                return
        else:
            # A host that crashed and started again takes the place of its old entry.
            self._heard = {other: heard for other, heard in self._heard.items() if heard[0].address != source}
            if len(self._heard) >= MAX_MATCHES:
                return
        name, mode = clean_name(listing.name), listing.identity.mode
        found = FoundMatch(source, name, listing.players, listing.max_players, listing.password, mode)
        self._heard[key] = found, now


def discover(Game: type, *, network: Medium | None = None) -> Discovery:  # noqa: N803
    """Starts listing the hosts on the local network that `advertise` this version of `Game`.

    Call `update()`, then read `matches`. `network` is a `tw.testing.Network`, or None for the real one.
    """
    return Discovery(Game, network)
