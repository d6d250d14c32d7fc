"""`tw.discover`: the matches on the local network, or those on a relay's list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tickwire.base.identity import MATCH_MODE, SNAPSHOT_MODE, Identity
from tickwire.lobby import Invite, Listing, clean_name
from tickwire.lobby.beacon import BEACON_SECONDS, DISCOVERY_PORT, Beacon
from tickwire.lobby.public_listing import PublicListing, program_of, topic_of
from tickwire.model.declaration import spec_of
from tickwire.net import Medium
from tickwire.relay.inquiry import Browser, GivenRelay
from tickwire.relay.packets import Place
from tickwire.relay.tunnel import look_up_relays
from tickwire.session.arguments import medium_of
from tickwire.session.io import open_towards
from tickwire.transport import Address

# More than any LAN party has. Past it, new matches wait for an old one to go.
MAX_MATCHES = 256

# Wi-Fi does not repeat broadcasts, so several in a row may be lost.
_FORGET_SECONDS = 8 * BEACON_SECONDS


@dataclass(frozen=True)
class FoundMatch:
    """A match that is hosted by `name`, with `players` in of `max_players`.

    `password` says whether it needs one. Pass `address` to `tw.join` if `mode` is "match", and to `tw.connect`
    if it is "snapshot". On the local network it is (host, port), and on a relay's list it is text.
    """

    address: Address | str
    name: str
    players: int
    max_players: int
    password: bool
    mode: str


class Discovery:
    """The matches of this version of the game. Made by `tw.discover`."""

    def __init__(self, game: type, relay: str | Sequence[str] | None, network: Medium | None) -> None:
        spec, medium = spec_of(game), medium_of(network)
        identities = [spec.identity(mode) for mode in (MATCH_MODE, SNAPSHOT_MODE)]
        self._list: _LocalList | _RelayList | None = (
            _LocalList(identities, medium) if relay is None else _RelayList(identities, medium, relay)
        )
        medium.claim(self, self._list.socket)

    @property
    def matches(self) -> list[FoundMatch]:
        """In the order found, so that a list on the screen keeps still."""
        return self._list.matches if self._list else []

    @property
    def problem(self) -> str | None:
        """Why no relay answers, in words for the player. None while one does, and on the local network."""
        return self._list.browser.failure if isinstance(self._list, _RelayList) else None

    def update(self) -> None:
        """Never blocks. Call it every frame, or at least once a second."""
        if self._list:
            self._list.update()

    def close(self) -> None:
        """Stops looking."""
        if self._list:
            self._list.socket.close()
        self._list = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _RelayList:
    def __init__(self, identities: list[Identity], medium: Medium, relay: object) -> None:
        given = look_up_relays(relay, medium)
        self.socket = open_towards(medium, [address for each in given for address in each.addresses])
        self.browser = Browser(topic_of(identities[0]), given, medium.entropy, medium.now)
        self._modes = {program_of(identity): identity.mode for identity in identities}
        self._medium = medium
        self._read: dict[bytes, tuple[Place, FoundMatch | None]] = {}

    @property
    def matches(self) -> list[FoundMatch]:
        places = self.browser.places
        self._read = {room: read for room, read in self._read.items() if room in places}
        for room, (place, asked) in places.items():
            if room not in self._read or self._read[room][0] != place:
                self._read[room] = place, self._match_at(place, asked)
        return [match for _, match in self._read.values() if match]

    def update(self) -> None:
        for datagram, relay in self.browser.update(self.socket.receive(), self._medium.now):
            self.socket.send(datagram, relay)

    def _match_at(self, place: Place, asked: GivenRelay) -> FoundMatch | None:
        listing = PublicListing.decode(place.body)
        if listing is None or (mode := self._modes.get(listing.program)) is None:
            return None
        address = Invite(listing.fingerprint, b"", relay_room=self.browser.room_at([place], asked)).text()
        return FoundMatch(
            address, clean_name(listing.name), listing.players, listing.max_players, listing.password, mode
        )


class _LocalList:
    """Listens for the hosts that advertise. It sends nothing."""

    def __init__(self, identities: list[Identity], medium: Medium) -> None:
        self.socket = medium.open_broadcast(DISCOVERY_PORT)
        self._identities = identities
        self._medium = medium
        self._heard: dict[bytes, tuple[FoundMatch, float]] = {}

    @property
    def matches(self) -> list[FoundMatch]:
        return [match for match, _ in self._heard.values()]

    def update(self) -> None:
        now = self._medium.now
        for datagram, source in self.socket.receive():
            beacon = Beacon.decode(datagram)
            if beacon and beacon.listing:
                self._note(beacon.id, beacon.listing, source, now)
            elif beacon:
                self._heard.pop(beacon.id, None)
        self._heard = {key: heard for key, heard in self._heard.items() if now - heard[1] < _FORGET_SECONDS}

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


def discover(
    Game: type,  # noqa: N803
    *,
    relay: str | Sequence[str] | None = None,
    network: Medium | None = None,
) -> Discovery:
    """Starts listing the matches of this version of `Game`. Call `update()`, then read `matches`.

    With `relay`, which is "host:port" or a list of them, they are the open matches that are `listed` there. Without,
    they are those on the local network that `advertise`. `network` is a `tw.testing.Network`, or None for the real one.
    """
    return Discovery(Game, relay, network)
