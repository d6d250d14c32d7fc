"""What hosts have posted on a relay: their codes, and the listings of open matches. It reads neither."""

import hashlib
import hmac
import math
from bisect import bisect_right
from dataclasses import dataclass, field
from operator import attrgetter

import msgspec

from tickwire.relay import packets
from tickwire.relay.directory import Directory, Row
from tickwire.relay.fairness import Guesses
from tickwire.relay.packets import MEMBER_BYTES, ROOM_BYTES, Browse, Find, Found, Page, Place, Post
from tickwire.relay.rooms import Member, Room
from tickwire.transport import Address, TokenBucket

# Codes that a kick has replaced, or whose host has gone. Each still leads to its room, where the host decides.
MAX_RETIRED_CODES = 16
# New codes from one member, each of which is a write to the directory. A host has one for each kick.
MAX_NEW_CODES_AT_ONCE = 16
MAX_NEW_CODES_PER_SECOND = 1.0

# A host posts its listing again every second.
_LISTING_SECONDS = 3.5
_PLACE_BYTES = ROOM_BYTES + MEMBER_BYTES


@dataclass
class _Poster:
    allowance: TokenBucket
    handle: bytes = b""


@dataclass
class _Listed:
    member: Member
    table: str
    posted_at: float


@dataclass
class _Codes:
    """Of one room. `handles` is oldest first."""

    handles: list[bytes] = field(default_factory=list)
    posters: dict[Member, _Poster] = field(default_factory=dict)


class Board:
    def __init__(self, directory: Directory, token: str) -> None:
        self.wrong_codes = 0
        self._directory = directory
        self._token = token
        self._guesses = Guesses()
        self._codes: dict[Room, _Codes] = {}
        self._owners: dict[bytes, tuple[Room, bytes]] = {}
        self._listed: dict[Room, _Listed] = {}

    @property
    def listed(self) -> int:
        return len(self._listed)

    def post(self, member: Member, post: Post, now: float) -> bool | None:
        """Whether the code is this member's. None if it is to ask again later."""
        self._list(member, post, now)
        room = member.room
        codes = self._codes.setdefault(room, _Codes())
        if (poster := codes.posters.get(member)) is None:
            allowance = TokenBucket(MAX_NEW_CODES_PER_SECOND, MAX_NEW_CODES_AT_ONCE, -math.inf)
            poster = codes.posters[member] = _Poster(allowance)
        holder, owner = self._owners.get(post.handle, (room, post.owner))
        if holder is not room or not hmac.compare_digest(owner, post.owner):
            return False
        if poster.handle != post.handle:
            if not poster.allowance.take(now):
                return None
            for earlier in (each for each, its in codes.posters.items() if its.handle == post.handle):
                # Only a holder of the match's keys can post its code, so this one has taken over.
                room.lose(earlier)
            poster.handle = post.handle
            if post.handle not in self._owners:
                self._owners[post.handle] = room, owner
                codes.handles.append(post.handle)
            self._retire(codes, keep=MAX_RETIRED_CODES)
        self._directory.put(_code_table(post.handle), b"", room.id + member.id + post.sealed)
        return True

    def left(self, member: Member) -> None:
        room = member.room
        if (listed := self._listed.get(room)) and listed.member is member:
            self._unlist(room)
        if codes := self._codes.get(room):
            codes.posters.pop(member, None)
            if not room.members:
                self._retire(self._codes.pop(room), keep=0)

    def expire(self, now: float) -> None:
        for room in [room for room, each in self._listed.items() if now - each.posted_at > _LISTING_SECONDS]:
            self._unlist(room)

    def find(self, find: Find, source: Address, now: float, *, is_early: bool = False) -> Found | None:
        """None while the fleet is being asked. The joiner asks again."""
        if not self._guesses.take(source, find.handle, now):
            return Found(find.nonce, (), is_limited=True)
        table = _code_table(find.handle)
        rows = self._directory.rows(table)[: packets.MAX_FOUND_PLACES]
        if places := tuple(filter(None, (self._place(row, packets.SEALED_BYTES) for row in rows))):
            self._guesses.refund(source, find.handle, now)
        elif self._directory.is_loading(table):
            return None
        else:
            self.wrong_codes += 1
        return Found(find.nonce, places, is_early=is_early)

    def page(self, browse: Browse) -> Page | None:
        """As many listings as fit, from the first whose key is past the cursor. None while the fleet is asked."""
        table = _list_table(browse.topic)
        rows = self._directory.rows(table)
        if self._directory.is_loading(table):
            return None
        places: list[Place] = []
        last, free_bytes = browse.after, packets.PAGE_PLACES_BYTES
        for index in range(bisect_right(rows, last, key=attrgetter("key")), len(rows)):
            row = rows[index]
            is_new = row.key != last and len(row.key) == packets.CURSOR_BYTES
            if is_new and (place := self._place(row, packets.MAX_LISTING_BYTES)):
                free_bytes -= len(msgspec.msgpack.encode(place))
                if free_bytes < 0:
                    return Page(browse.nonce, browse.after, tuple(places), last)
                places.append(place)
                last = row.key
        return Page(browse.nonce, browse.after, tuple(places), None)

    def _place(self, row: Row, max_body_bytes: int) -> Place | None:
        if not _PLACE_BYTES < len(row.value) <= _PLACE_BYTES + max_body_bytes:
            return None
        room, host, body = (
            row.value[:ROOM_BYTES],
            row.value[ROOM_BYTES:_PLACE_BYTES],
            row.value[_PLACE_BYTES:],
        )
        return Place(room, host, packets.grant_for(self._token, room), row.relay, body)

    def _list(self, member: Member, post: Post, now: float) -> None:
        """A room has one listing, and no other member can change it while its poster keeps it up."""
        room, table = member.room, _list_table(post.topic)
        if listed := self._listed.get(room):
            if listed.member is not member:
                return
            if listed.table != table or not post.listing:
                self._unlist(room)
        if post.listing:
            self._listed[room] = _Listed(member, table, now)
            self._directory.put(table, _cursor(room), room.id + member.id + post.listing)

    def _unlist(self, room: Room) -> None:
        self._directory.delete(self._listed.pop(room).table, _cursor(room))

    def _retire(self, codes: _Codes, keep: int) -> None:
        current = {poster.handle for poster in codes.posters.values()}
        retired = [handle for handle in codes.handles if handle not in current]
        for handle in retired[: max(0, len(retired) - keep)]:
            codes.handles.remove(handle)
            del self._owners[handle]
            self._directory.delete(_code_table(handle), b"")


def _code_table(handle: bytes) -> str:
    return f"code:{handle.hex()}"


def _list_table(topic: bytes) -> str:
    return f"list:{topic.hex()}"


def _cursor(room: Room) -> bytes:
    return hashlib.sha256(room.id).digest()[: packets.CURSOR_BYTES]
