"""A relay's whole protocol, without I/O: datagrams and the time go in, and datagrams come out."""

import hmac
from collections import Counter
from collections.abc import Callable, Iterable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tickwire.net.addresses import is_internal
from tickwire.relay import packets
from tickwire.relay.board import Board
from tickwire.relay.directory import Directory
from tickwire.relay.fairness import WINDOWS_PER_SECOND, FairQueue, Quota
from tickwire.relay.packets import (
    DATA_HEADER_BYTES,
    MAX_DATAGRAM_BYTES,
    Browse,
    Challenge,
    Find,
    Join,
    Leave,
    Ping,
    Post,
    Posted,
    Reason,
    Refusal,
    Welcome,
)
from tickwire.relay.rooms import Member, Rooms
from tickwire.relay.settings import Limits
from tickwire.transport import Address, Cookies, Entropy

Datagram = tuple[bytes, Address]

# Each join costs a signature check. These keep that to a small share of a core, yet take in the members of a
# dead relay within seconds.
MAX_JOINS_PER_SECOND = 1500
MAX_JOINS_PER_ADDRESS_PER_SECOND = 200
# Answers to strangers. The total also bounds the table that counts them.
MAX_CHALLENGES_PER_SECOND = 20_000
MAX_CHALLENGES_PER_ADDRESS_PER_SECOND = 1000
# Codes looked up and pages of the list.
MAX_QUERIES_PER_SECOND = 2000
MAX_QUERIES_PER_ADDRESS_PER_SECOND = 200

_SWEEP_SECONDS = 1.0


class Forwarder:
    """Forwards only from a member of a room to another member of it, who has proved its address.

    With a `token`, a member needs the room's grant. Without one, `serves` must be true of its IP address, for
    guests as for hosts: either can open a room, and any two members can reach each other.
    """

    def __init__(
        self,
        entropy: Entropy,
        limits: Limits | None = None,
        token: str | None = None,
        directory: Directory | None = None,
        serves: Callable[[str], bool] = is_internal,
    ) -> None:
        self._directory = directory or Directory()
        self.board = Board(self._directory, token or "")
        self.rooms = Rooms(limits or Limits(), self._directory, self.board.left)
        self.forwarded = 0
        self.forwarded_bytes = 0
        self.drops: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()
        self._token = token
        self._serves = serves
        self._id = entropy(packets.RELAY_ID_BYTES)
        self._cookies = Cookies(entropy)
        self._queries = FairQueue[Find | Browse](MAX_QUERIES_PER_ADDRESS_PER_SECOND, MAX_QUERIES_PER_SECOND)
        self._joins = FairQueue[Join](MAX_JOINS_PER_ADDRESS_PER_SECOND, MAX_JOINS_PER_SECOND)
        self._challenges = Quota(MAX_CHALLENGES_PER_ADDRESS_PER_SECOND, MAX_CHALLENGES_PER_SECOND)
        self._renew_at = self._sweep_at = 0.0

    def handle(self, arrived: Iterable[Datagram], now: float) -> list[Datagram]:
        """Call it at least once a second, even with nothing."""
        if now >= self._renew_at:
            self._renew_and_expire(now)
        answers: list[Datagram] = []
        out: list[Datagram] = []
        member_at, size = self.rooms.by_address.get, 0
        for data, source in arrived:
            sender = member_at(source)
            receiver = sender and sender.room.members.get(data[:DATA_HEADER_BYTES])
            if sender and not (sender.credit or sender.buy_credit(now)):
                self.drops["rate"] += 1
            elif sender and receiver and (length := len(data)) <= MAX_DATAGRAM_BYTES:
                sender.credit -= 1
                size += length
                out.append((sender.header + data[DATA_HEADER_BYTES:], receiver.address))
            elif answer := self._answer(data, source, sender, now):
                answers.append((packets.encode(answer), source))
        for join, source in self._joins.due():
            if answer := self._enter(join, source, now):
                answers.append((packets.encode(answer), source))
        for query, source in self._queries.due():
            if (
                answer := self.board.find(query, source, now)
                if isinstance(query, Find)
                else self.board.page(query)
            ):
                answers.append((packets.encode(answer), source))
        self.forwarded += len(out)
        self.forwarded_bytes += size
        return out + answers if answers else out

    def stop_notices(self) -> list[Datagram]:
        """Tells every member that the relay is stopping, so that they move without waiting for silence."""
        members = self.rooms.by_address.values()
        return [(packets.encode(Refusal(each.nonce, Reason.stopping)), each.address) for each in members]

    def _answer(
        self, data: bytes, source: Address, sender: Member | None, now: float
    ) -> packets.Control | None:
        if sender:
            sender.credit -= 1
        if len(data) > MAX_DATAGRAM_BYTES:
            self.drops["size"] += 1
            return None
        match packets.decode(data):
            case Ping() | Join() as again if sender and again.nonce == sender.nonce:
                return self._welcome(sender, again.hosting, now)
            case Ping() as ping if len(data) >= packets.PING_BYTES:
                return self._challenge(ping.nonce, ping.version, source, now)
            case Join() as join:
                return self._join(join, source, now)
            case Post() as post if sender and post.nonce == sender.nonce:
                if (is_own := self.board.post(sender, post, now)) is not None:
                    return Posted(post.nonce, post.handle, not is_own)
                self.drops["post_rate"] += 1
            case Post():
                self.drops["stranger"] += 1
            case Find() as find if len(data) >= packets.FIND_BYTES:
                return self._query(find, source, now)
            case Browse() as browse if len(data) >= packets.BROWSE_BYTES:
                return self._query(browse, source, now)
            case Leave(nonce) if sender and nonce == sender.nonce:
                self.rooms.remove(sender)
            case Leave() if not sender:
                pass  # Another copy of its Leave.
            case None if data.startswith(packets.DATA):
                self.drops["no_receiver" if sender else "stranger"] += 1
            case _:
                self.drops["malformed"] += 1
        return None

    def _challenge(self, nonce: bytes, version: int, source: Address, now: float) -> packets.Control | None:
        if not self._challenges.take(source):
            self.drops["challenge_rate"] += 1
            return None
        if version != packets.VERSION:
            return self._refuse(nonce, Reason.version)
        # With no cookie, a stranger can neither join nor use up the quota of joins.
        if not (self._token or self._serves(source[0])):
            return self._refuse(nonce, Reason.network)
        return Challenge(nonce, self._cookies.issue(source, now), self._id)

    def _query(self, query: Find | Browse, source: Address, now: float) -> packets.Control | None:
        if query.version != packets.VERSION or not self._cookies.verify(query.cookie, source, now):
            return self._challenge(query.nonce, query.version, source, now)
        if not self._queries.add(source, query):
            self.drops["query_rate"] += 1
        return None

    def _join(self, join: Join, source: Address, now: float) -> packets.Control | None:
        """Neither a forged source nor one with no grant takes a turn from the others."""
        if not self._cookies.verify(join.cookie, source, now):
            self.drops["cookie"] += 1
            return self._challenge(join.nonce, packets.VERSION, source, now)
        if self._token and not hmac.compare_digest(join.grant, packets.grant_for(self._token, join.room)):
            if self._challenges.take(source):
                return self._refuse(join.nonce, Reason.token)
        elif self._joins.add(source, join):
            return None
        self.drops["join_rate"] += 1
        return None

    def _enter(self, join: Join, source: Address, now: float) -> packets.Control | None:
        try:
            Ed25519PublicKey.from_public_bytes(join.key).verify(join.signature, join.signed_part())
        except (InvalidSignature, ValueError):
            self.drops["signature"] += 1
            return None
        entered = self.rooms.enter(join.room, packets.member_id(join.key), source, join.nonce, now)
        if isinstance(entered, Reason):
            return self._refuse(join.nonce, entered)
        return self._welcome(entered, join.hosting, now)

    def _welcome(self, member: Member, hosting: bool, now: float) -> Welcome:
        room = member.room
        member.heard_at = now
        if hosting != member.hosting:
            member.hosting = hosting
            room.claimants.insert(0, member) if hosting else room.claimants.remove(member)
            room.choose_hosts()
        referrals = self._directory.referrals(room.id)
        # An address with a scope means nothing on another machine.
        seen = None if "%" in member.address[0] else member.address
        return Welcome(member.nonce, next(iter(room.hosts), None), referrals, room.hosts[1:], seen)

    def _refuse(self, nonce: bytes, reason: Reason) -> Refusal:
        self.refusals[reason.name] += 1
        return Refusal(nonce, reason)

    def _renew_and_expire(self, now: float) -> None:
        self._renew_at = now + 1 / WINDOWS_PER_SECOND
        self._joins.renew()
        self._queries.renew()
        self._challenges.renew()
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self.rooms.expire(now)
            self.board.expire(now)
