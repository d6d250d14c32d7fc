"""A relay's whole protocol, without I/O: datagrams and the time go in, and datagrams come out."""

import hmac
import math
from collections import Counter
from collections.abc import Callable, Iterable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tickwire.net.addresses import is_internal, is_loopback
from tickwire.relay import packets
from tickwire.relay.board import Board
from tickwire.relay.directory import Directory
from tickwire.relay.dispatch import Dispatcher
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
    Report,
    Seek,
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
# Codes looked up, pages of the list and seats asked for.
MAX_QUERIES_PER_SECOND = 2000
MAX_QUERIES_PER_ADDRESS_PER_SECOND = 200

_SWEEP_SECONDS = 0.5
# After a restart, hosts on lossy links take this long to notice, join and post their codes again.
_REPOSTING_SECONDS = 4.0
_QUERY_BYTES = {Find: packets.FIND_BYTES, Browse: packets.BROWSE_BYTES, Seek: packets.PING_BYTES}


class Forwarder:
    """Forwards only from a member of a room to another member of it, who has proved its address.

    With a `token`, a member needs the room's grant. Without one, `serves` must be true of its IP address, for
    guests as for hosts: either can open a room, and any two members can reach each other.

    A worker must prove the `worker_token`, or else the `token`. With neither, `trusts` must be true of its address.
    """

    def __init__(
        self,
        entropy: Entropy,
        limits: Limits | None = None,
        token: str | None = None,
        directory: Directory | None = None,
        serves: Callable[[str], bool] = is_internal,
        worker_token: str | None = None,
        trusts: Callable[[str], bool] = is_loopback,
    ) -> None:
        self._directory = directory or Directory()
        self.board = Board(self._directory, token or "")
        self.rooms = Rooms(limits or Limits(), self._directory, self.board.left)
        self.dispatcher = Dispatcher(self._directory, token or "", self.rooms.exempt, entropy)
        self.forwarded = 0
        self.forwarded_bytes = 0
        self.drops: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()
        self._token = token
        self._worker_token = worker_token or token
        self._serves, self._trusts = serves, trusts
        self._id = entropy(packets.RELAY_ID_BYTES)
        self._cookies = Cookies(entropy)
        self._queries = FairQueue[Find | Browse | Seek](
            MAX_QUERIES_PER_ADDRESS_PER_SECOND, MAX_QUERIES_PER_SECOND
        )
        self._joins = FairQueue[Join](MAX_JOINS_PER_ADDRESS_PER_SECOND, MAX_JOINS_PER_SECOND)
        self._challenges = Quota(MAX_CHALLENGES_PER_ADDRESS_PER_SECOND, MAX_CHALLENGES_PER_SECOND)
        self._renew_at = self._sweep_at = 0.0
        self._began_at = math.inf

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
            if answer := self._look_up(query, source, now):
                answers.append((packets.encode(answer), source))
        answers += self.dispatcher.transmit()
        self.forwarded += len(out)
        self.forwarded_bytes += size
        return out + answers if answers else out

    def stop_notices(self) -> list[Datagram]:
        """Tells every member and worker that the relay is stopping, so that they move without waiting for silence."""
        members = [(each.nonce, each.address) for each in self.rooms.by_address.values()]
        return [
            (packets.encode(Refusal(nonce, Reason.stopping)), address)
            for nonce, address in members + self.dispatcher.contacts
        ]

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
            case Find() | Browse() | Seek() as query if len(data) >= _QUERY_BYTES[type(query)]:
                return self._query(query, source, now)
            case Report() as report:
                return self._report(report, source, now)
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

    def _query(self, query: Find | Browse | Seek, source: Address, now: float) -> packets.Control | None:
        if query.version != packets.VERSION or not self._cookies.verify(query.cookie, source, now):
            return self._challenge(query.nonce, query.version, source, now)
        if not self._queries.add(source, query):
            self.drops["query_rate"] += 1
        return None

    def _look_up(self, query: Find | Browse | Seek, source: Address, now: float) -> packets.Control | None:
        match query:
            case Find():
                return self.board.find(query, source, now, is_early=now - self._began_at < _REPOSTING_SECONDS)
            case Browse():
                return self.board.page(query)
        return self.dispatcher.seek(query, source, now)

    def _report(self, report: Report, source: Address, now: float) -> packets.Control | None:
        is_proven = self.dispatcher.knows(report, source) or self._cookies.verify(report.cookie, source, now)
        if report.version != packets.VERSION or not is_proven:
            return self._challenge(report.nonce, report.version, source, now)
        if not (self._worker_token or self._trusts(source[0])):
            refusal = Reason.no_workers
        elif self._worker_token and not hmac.compare_digest(
            report.proof, report.proof_under(self._worker_token)
        ):
            refusal = Reason.worker_token
        elif not self.dispatcher.has_room_for(report):
            refusal = Reason.workers
        else:
            if (enlisted := self.dispatcher.report(report, source, now)) is None:
                self.drops["replay"] += 1
            return enlisted
        return self._refuse(report.nonce, refusal) if self._challenges.take(source) else None

    def _is_granted(self, join: Join) -> bool:
        """A worker opens its rooms with its own token."""
        return not self._token or any(
            token and hmac.compare_digest(join.grant, packets.grant_for(token, join.room))
            for token in (self._token, self._worker_token)
        )

    def _join(self, join: Join, source: Address, now: float) -> packets.Control | None:
        """Neither a forged source nor one with no grant takes a turn from the others."""
        if not self._cookies.verify(join.cookie, source, now):
            self.drops["cookie"] += 1
            return self._challenge(join.nonce, packets.VERSION, source, now)
        if not self._is_granted(join):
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
        entered.is_watched = join.is_watched
        return self._welcome(entered, join.hosting, now)

    def _welcome(self, member: Member, hosting: bool, now: float) -> Welcome:
        room = member.room
        member.heard_at = now
        if member.id in room.gone:
            room.gone.remove(member.id)
        if hosting != member.hosting:
            member.hosting = hosting
            room.claimants.insert(0, member) if hosting else room.claimants.remove(member)
            room.choose_hosts()
        referrals = self._directory.referrals(room.id)
        # An address with a scope means nothing on another machine.
        seen = None if "%" in member.address[0] else member.address
        return Welcome(
            member.nonce, next(iter(room.hosts), None), referrals, room.hosts[1:], seen, tuple(room.gone)
        )

    def _refuse(self, nonce: bytes, reason: Reason) -> Refusal:
        self.refusals[reason.name] += 1
        return Refusal(nonce, reason)

    def _renew_and_expire(self, now: float) -> None:
        self._began_at = min(self._began_at, now)
        self._renew_at = now + 1 / WINDOWS_PER_SECOND
        self._joins.renew()
        self._queries.renew()
        self._challenges.renew()
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self.rooms.expire(now)
            self.board.expire(now)
            self.dispatcher.expire(now)
