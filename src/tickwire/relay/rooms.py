"""Who is in which room, and the limits on both."""

import logging
import math
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from tickwire.net import format_address
from tickwire.relay.directory import Directory
from tickwire.relay.fairness import origin_of
from tickwire.relay.packets import (
    DATA,
    MAX_EARLIER_HOSTS,
    MAX_GONE_HOSTS,
    WORKER_SILENCE_SECONDS,
    Reason,
    room_label,
)
from tickwire.relay.settings import Limits
from tickwire.transport import Address, TokenBucket

log = logging.getLogger("tickwire.relay")

# The last eighth of the rooms, the peers and a room's places is kept for addresses that hold fewer than this.
MAX_RESERVED_PER_ADDRESS = 8
_RESERVED_PART = 8
# So that a member who floods cannot silence the rest of its own room.
_MEMBER_SHARE = 0.75
# Datagrams are paid for in small batches, which keeps the clock and the buckets off the forwarding path.
_CREDIT_BATCH = 8
_BURST_SECONDS = 0.5


@dataclass(slots=True, eq=False)
class Room:
    id: bytes
    origin: str
    allowance: TokenBucket
    # Keyed by the header of a DATA packet to that member.
    members: dict[bytes, "Member"] = field(default_factory=dict)
    # Those who say that they host, the latest first, and the ids of those that members are told of.
    claimants: list["Member"] = field(default_factory=list)
    hosts: tuple[bytes, ...] = ()
    gone: deque[bytes] = field(default_factory=lambda: deque(maxlen=MAX_GONE_HOSTS))

    def lose(self, member: "Member") -> None:
        """The others are told, until it is heard again."""
        if member.hosting and member.id not in self.gone:
            self.gone.append(member.id)

    def choose_hosts(self) -> None:
        """Each address has its latest named before any has a second, so one machine cannot crowd out another."""
        seen: Counter[str] = Counter()
        ranked = []
        for index, member in enumerate(self.claimants):
            origin = origin_of(member.address)
            ranked.append((seen[origin], index, member.id))
            seen[origin] += 1
        self.hosts = tuple(member_id for *_, member_id in sorted(ranked)[: 1 + MAX_EARLIER_HOSTS])


@dataclass(slots=True, eq=False)
class Member:
    id: bytes
    header: bytes
    room: Room
    address: Address
    nonce: bytes
    heard_at: float
    allowance: TokenBucket
    credit: int = 0
    hosting: bool = False
    is_watched: bool = False

    def buy_credit(self, now: float) -> bool:
        if self.is_watched:
            # Its time is too short to rest on pings alone, of which a few may be lost.
            self.heard_at = now
        if self.allowance.take(now, _CREDIT_BATCH) and self.room.allowance.take(now, _CREDIT_BATCH):
            self.credit = _CREDIT_BATCH
        return self.credit > 0


class Rooms:
    def __init__(self, limits: Limits, directory: Directory, on_left: Callable[[Member], None]) -> None:
        self.by_address: dict[Address, Member] = {}
        # The origins of workers, which hold the rooms of many players and so have no limits of their own.
        self.exempt: set[str] = set()
        self._limits = limits
        self._directory = directory
        self._on_left = on_left
        self._rooms: dict[bytes, Room] = {}
        self._rooms_of: Counter[str] = Counter()
        self._peers_of: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._rooms)

    def enter(
        self, room_id: bytes, member_id: bytes, address: Address, nonce: bytes, now: float
    ) -> Member | Reason:
        """A member that enters again from a new address moves there."""
        if occupant := self.by_address.get(address):
            if occupant.id != member_id:
                occupant.room.lose(occupant)
            self.remove(occupant)
        header, origin = DATA + member_id, origin_of(address)
        room = self._rooms.get(room_id)
        member = room.members.get(header) if room else None
        if member:
            if origin != origin_of(member.address) and self._peers_of[origin] >= self._limits.address_peers:
                return Reason.peers
            self._forget_address(member)
            member.address, member.nonce, member.heard_at = address, nonce, now
        elif refusal := self._refusal(room, origin):
            return refusal
        else:
            room = room or self._open(room_id, address)
            allowance = _allowance(self._limits.rate * _MEMBER_SHARE)
            member = room.members[header] = Member(member_id, header, room, address, nonce, now, allowance)
        self.by_address[address] = member
        self._peers_of[origin] += 1
        return member

    def remove(self, member: Member) -> None:
        room = member.room
        self._forget_address(member)
        del room.members[member.header]
        self._on_left(member)
        if member.hosting:
            room.claimants.remove(member)
            room.choose_hosts()
        if not room.members:
            del self._rooms[room.id]
            _count_down(self._rooms_of, room.origin)
            log.debug("room %s closed", room_label(room.id))
            self._directory.closed(room.id)

    def expire(self, now: float) -> None:
        oldest = now - self._limits.idle_seconds, now - WORKER_SILENCE_SECONDS
        for member in [each for each in self.by_address.values() if each.heard_at < oldest[each.is_watched]]:
            if member.is_watched:
                member.room.lose(member)
            self.remove(member)

    def _refusal(self, room: Room | None, origin: str) -> Reason | None:
        limits, rooms, peers = self._limits, self._rooms_of[origin], self._peers_of[origin]
        if origin in self.exempt:
            rooms, peers = min(rooms, limits.address_rooms - 1), min(peers, limits.address_peers - 1)
        if room is None and (
            _is_full(len(self._rooms), limits.rooms, rooms) or rooms >= limits.address_rooms
        ):
            return Reason.rooms
        if _is_full(len(self.by_address), limits.peers, peers) or peers >= limits.address_peers:
            return Reason.peers
        if room and _is_full(len(room.members), limits.room_peers, peers):
            in_room = sum(origin_of(each.address) == origin for each in room.members.values())
            return Reason.peers if _is_full(len(room.members), limits.room_peers, in_room) else None
        return None

    def _open(self, room_id: bytes, address: Address) -> Room:
        room = self._rooms[room_id] = Room(room_id, origin_of(address), _allowance(self._limits.rate))
        self._rooms_of[room.origin] += 1
        log.debug("room %s opened from %s", room_label(room_id), format_address(address))
        self._directory.opened(room_id)
        return room

    def _forget_address(self, member: Member) -> None:
        del self.by_address[member.address]
        _count_down(self._peers_of, origin_of(member.address))


def _is_full(used: int, limit: int, own: int) -> bool:
    """For an address that has `own` of them already."""
    return used >= limit - (limit // _RESERVED_PART if own >= MAX_RESERVED_PER_ADDRESS else 0)


def _allowance(rate: float) -> TokenBucket:
    return TokenBucket(rate, max(rate * _BURST_SECONDS, 4 * _CREDIT_BATCH), -math.inf)


def _count_down(counts: Counter[str], origin: str) -> None:
    counts[origin] -= 1
    if not counts[origin]:
        del counts[origin]
