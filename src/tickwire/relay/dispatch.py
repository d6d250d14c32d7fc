"""A relay's workers, and its choice of one for each player who seeks a seat. Games and options are digests here.

Only a worker gives out seats, so a stale or wrong choice can leave a room short of players but never overfill one.
"""

import hmac
import math
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.net import format_address
from tickwire.net.addresses import is_internal
from tickwire.relay import packets
from tickwire.relay.directory import Directory, Row
from tickwire.relay.fairness import origin_of
from tickwire.relay.packets import Answer, Enlisted, Load, Order, Outcome, Place, Placed, Report, Seek
from tickwire.relay.rooms import log
from tickwire.transport import Address, Entropy

# Far more than the rooms of one relay can keep busy.
MAX_WORKERS = 1024
# Players whose worker is remembered, so that a repeated question goes to the same one. Past it the oldest goes.
MAX_SEEKERS = 16_384

# A player who has not asked again for this long has its answer, or has given up.
_SEEKER_SECONDS = 2.0
_read_load = Decoder[Load](Load)


@dataclass(eq=False)
class _Worker:
    """`relay` is None for one of this relay's. `expected` counts the players sent there that `load` lacks, by kind."""

    id: bytes
    load: Load
    relay: Address | None
    expected: Counter[bytes | None] = field(default_factory=Counter)

    def free_seats(self, kind: bytes) -> int:
        free = self.load.vacancies.get(kind, 0) - self.expected[kind]
        return free if free >= 0 else free % self.load.room_seats

    @property
    def rooms(self) -> int:
        load = self.load
        return load.rooms + sum(
            math.ceil(max(0, count - load.vacancies.get(kind, 0)) / load.room_seats) if kind else count
            for kind, count in self.expected.items()
        )


@dataclass
class _Contact:
    worker: _Worker
    table: str
    address: Address
    nonce: bytes
    sequence: int
    heard_at: float


@dataclass
class _Seeker:
    """`counted_in` is the count that has this player, until the worker's own load does."""

    worker: _Worker
    kind: bytes | None
    counted_in: Counter[bytes | None] | None
    address: Address
    nonce: bytes
    asked_at: float

    def uncount(self) -> None:
        if self.counted_in is not None:
            self.counted_in -= Counter([self.kind])
        self.counted_in = None


class Dispatcher:
    """It keeps the origins of its workers in `exempt`."""

    def __init__(self, directory: Directory, token: str, exempt: set[str], entropy: Entropy) -> None:
        self.outcomes: Counter[str] = Counter()
        self._directory = directory
        self._token = token
        self._exempt = exempt
        self._entropy = entropy
        self._origin_key = b""
        self._contacts: dict[bytes, _Contact] = {}
        self._others: dict[str, dict[Row, _Worker]] = {}
        self._seekers: OrderedDict[bytes, _Seeker] = OrderedDict()
        self._outbox: list[tuple[bytes, Address]] = []

    def __len__(self) -> int:
        return len(self._contacts)

    @property
    def contacts(self) -> list[tuple[bytes, Address]]:
        """The nonce and the address of each worker."""
        return [(each.nonce, each.address) for each in self._contacts.values()]

    def knows(self, report: Report, source: Address) -> bool:
        contact = self._contacts.get(report.worker)
        return contact is not None and (contact.address, contact.nonce) == (source, report.nonce)

    def has_room_for(self, report: Report) -> bool:
        return report.worker in self._contacts or len(self._contacts) < MAX_WORKERS

    def report(self, report: Report, source: Address, now: float) -> Enlisted | None:
        """Of a worker that has proved itself. None for one that is older than the last."""
        if (contact := self._contacts.get(report.worker)) is None:
            log.info("worker %s joined from %s", report.worker.hex(), format_address(source))
            worker, table = _Worker(report.worker, report.load, None), _table(report.game)
            self._origin_key = self._origin_key or self._entropy(16)
        elif report.sequence > contact.sequence:
            worker, table = contact.worker, contact.table
        else:
            return None
        worker.load = report.load
        self._contacts[worker.id] = _Contact(worker, table, source, report.nonce, report.sequence, now)
        self._exempt.add(origin_of(source))
        self._directory.put(table, worker.id, msgspec.msgpack.encode(report.load))
        for answer in report.answers:
            self._pass_on(answer, worker)
        return Enlisted(report.nonce, self._directory.standbys(worker.id))

    def seek(self, seek: Seek, source: Address, now: float) -> Placed | None:
        """None while a worker or the fleet is being asked. The player asks again."""
        seeker = self._seekers.get(seek.claim)
        if seeker is None or not self._is_usable(seeker.worker, seek):
            self._forget(seek.claim)
            chosen = self._choose(seek)
            if not isinstance(chosen, _Worker):
                return None if chosen is None else self._placed(seek.nonce, chosen)
            chosen.expected[seek.kind] += 1
            seeker = self._seekers[seek.claim] = _Seeker(chosen, seek.kind, chosen.expected, source, b"", now)
            if len(self._seekers) > MAX_SEEKERS:
                self._forget(next(iter(self._seekers)))
        seeker.address, seeker.nonce, seeker.asked_at = source, seek.nonce, now
        self._seekers.move_to_end(seek.claim)
        if seeker.worker.relay:
            return self._placed(seek.nonce, Outcome.elsewhere, relay=seeker.worker.relay)
        contact = self._contacts[seeker.worker.id]
        order = Order(contact.nonce, seek.claim, seek.kind is None, seek.options, self._origin(source))
        self._outbox.append((packets.encode(order), contact.address))
        return None

    def transmit(self) -> list[tuple[bytes, Address]]:
        outbox, self._outbox = self._outbox, []
        return outbox

    def expire(self, now: float) -> None:
        while self._seekers and next(iter(self._seekers.values())).asked_at < now - _SEEKER_SECONDS:
            self._forget(next(iter(self._seekers)))
        if not self._seekers:
            self._others.clear()
        for key, contact in list(self._contacts.items()):
            if now - contact.heard_at > packets.WORKER_SILENCE_SECONDS:
                log.info("worker %s has gone", key.hex())
                del self._contacts[key]
                self._directory.delete(contact.table, key)
        self._exempt &= {origin_of(each.address) for each in self._contacts.values()}

    def _is_usable(self, worker: _Worker, seek: Seek) -> bool:
        if worker.relay:
            return not seek.was_referred and worker in self._workers(seek)
        return worker.id in self._contacts and self._contacts[worker.id].worker is worker

    def _choose(self, seek: Seek) -> _Worker | Outcome | None:
        """Ties go by id, so that relays which know the same send two lone players to one room."""
        workers, kind = self._workers(seek), seek.kind
        if not seek.was_referred and self._directory.is_loading(_table(seek.game)):
            return None
        if not (able := [each for each in workers if each.load.program == seek.program]):
            return Outcome.version if workers else Outcome.no_worker
        if kind and (vacant := [each for each in able if each.free_seats(kind)]):
            return min(vacant, key=lambda each: (each.free_seats(kind), each.id))
        return min(
            (each for each in able if each.rooms < each.load.max_rooms),
            key=lambda each: (each.load.is_overloaded, each.rooms / each.load.max_rooms, each.id),
            default=Outcome.full,
        )

    def _workers(self, seek: Seek) -> list[_Worker]:
        """Another relay's worker starts a new count when its row changes, since the row may then have them all."""
        table = _table(seek.game)
        workers = {key: each.worker for key, each in self._contacts.items() if each.table == table}
        if seek.was_referred:
            return list(workers.values())
        known, others = self._others.pop(table, {}), {}
        for row in self._directory.rows(table):
            if row.relay and row.key not in workers and (worker := known.get(row) or _worker_in(row)):
                workers[row.key] = others[row] = worker
        if others:
            self._others[table] = others
        return list(workers.values())

    def _pass_on(self, answer: Answer, worker: _Worker) -> None:
        seeker = self._seekers.get(answer.claim)
        if seeker is None or seeker.worker is not worker:
            return
        seeker.uncount()
        place = None
        if answer.room:
            room, host, fingerprint = answer.room
            place = Place(room, host, packets.grant_for(self._token, room), None, fingerprint)
        else:
            self._forget(answer.claim)
        self._outbox.append(
            (packets.encode(self._placed(seeker.nonce, answer.outcome, place)), seeker.address)
        )

    def _placed(
        self, nonce: bytes, outcome: Outcome, place: Place | None = None, relay: Address | None = None
    ) -> Placed:
        self.outcomes[outcome.name] += 1
        return Placed(nonce, outcome, place, relay)

    def _forget(self, claim: bytes) -> None:
        if seeker := self._seekers.pop(claim, None):
            seeker.uncount()

    def _origin(self, source: Address) -> bytes | None:
        """A worker can tell addresses apart, and learns none."""
        if is_internal(source[0]):
            return None
        return hmac.digest(self._origin_key, origin_of(source, ipv6_bytes=6).encode(), "sha256")[:8]


def _worker_in(row: Row) -> _Worker | None:
    load = _read_load.or_none(row.value)
    return _Worker(row.key, load, row.relay) if load else None


def _table(game: bytes) -> str:
    return f"workers:{game.hex()}"
