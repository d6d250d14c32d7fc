"""A process that opens rooms when its relays ask, runs them side by side, and closes the empty ones."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from tickwire.base.errors import Error
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.lobby.invite import MAX_INVITE_ADDRESSES
from tickwire.lobby.public_listing import game_of, release_of
from tickwire.model.declaration import spec_of
from tickwire.net import Medium, format_address
from tickwire.net.virtual import Network
from tickwire.relay.enlistment import Enlistment, RelayContact
from tickwire.relay.packets import MAX_VACANCIES, Answer, Load, Order, Outcome
from tickwire.relay.tunnel import look_up_relays
from tickwire.service.log import log, log_events
from tickwire.service.meter import Meter
from tickwire.service.room import WorkerRoom
from tickwire.service.settings import WorkerLimits
from tickwire.session.arguments import medium_of
from tickwire.session.base import hang_up
from tickwire.session.placement import kind_of
from tickwire.session.server import Server, parts_of, serve
from tickwire.transport import Entropy

# Orders that wait for their turn. A player whose order is dropped asks again.
MAX_WAITING_ORDERS = 1024
# Each takes some milliseconds, so a crowd is spread over updates and the running rooms keep their pace.
MAX_OPENINGS_PER_UPDATE = 2

_REVIEW_SECONDS = 0.05
_LOAD_SECONDS = 1.0
# A worker that is busy for more of its time than this gets new rooms only when all are.
_OVERLOADED_SHARE = 0.8
_LOOK_UP_SECONDS = 5.0
# A room counts against its address for at least this long, or options on which the game fails would cost no quota.
_CHARGED_SECONDS = 10.0
# So that an address of a relay that answers sooner than another is not taken for all of them.
_REFUSED_SECONDS = 1.0


class State(Enum):
    STARTING = auto()
    SERVING = auto()
    CUT_OFF = auto()
    DRAINING = auto()
    CLOSED = auto()


@dataclass
class _Seat:
    room: WorkerRoom
    origin: bytes | None


class Worker:
    """Call `update` until it is no longer `active`. `settings` go to `tw.serve`, and `record` is a folder.

    On a virtual network, `bind` puts all its rooms on one machine, and a worker that is not updated has been killed.
    """

    def __init__(
        self,
        game: type,
        relay: str | Sequence[str],
        *,
        limits: WorkerLimits = WorkerLimits(),  # noqa: B008
        bind: str | None = None,
        port: int = 0,
        record: Path | None = None,
        advertise: bool = False,
        network: Medium | None = None,
        **settings: Any,
    ) -> None:
        self.state = State.STARTING
        self.rooms: list[WorkerRoom] = []
        self.meter = Meter()
        self._spec, self._medium = spec_of(game), medium_of(network)
        self._relay, self._limits, self._bind = relay, limits, bind
        self._record, self._advertise, self._settings = record, advertise, settings
        # Wrong settings fail now, and not when the first player comes.
        trial: Server[Any] = serve(game, network=Network(), **settings)
        with trial:
            self._room_seats = parts_of(trial)[1].seats.max_players
        identity, medium = self._spec.identity(SNAPSHOT_MODE), self._medium
        self._program = release_of(identity)
        self._enlistment = Enlistment(
            game_of(identity), look_up_relays(relay, medium), medium.entropy, medium.now
        )
        self._socket = medium.open(bind, port)
        medium.claim(self, self._socket)
        self._orders: dict[bytes, tuple[Order, RelayContact]] = {}
        self._seats: dict[bytes, _Seat] = {}
        self._short_lived: list[WorkerRoom] = []
        self._deadline = math.inf
        self._review_at = -math.inf
        self._up_at = self._looked_up_at = medium.now
        self._measured = medium.now, 0.0
        self._is_overloaded = False

    @property
    def active(self) -> bool:
        return self.state is not State.CLOSED

    def update(self) -> None:
        """Raises Error if the relays have never taken this worker, and will not."""
        if not self.active:
            return
        now, began_at = self._medium.now, self._medium.stopwatch()
        for order, contact in self._enlistment.receive(self._socket.receive(), now):
            if len(self._orders) < MAX_WAITING_ORDERS:
                self._orders[order.claim] = order, contact
        has_orders = bool(self._orders)
        if has_orders:
            self._fill_orders(now)
        for room in self.rooms:
            # The clock may have been advanced by just the time that was left.
            if now + 1e-9 >= room.due_at and room.server.active:
                self._update_room(room)
        if has_orders or now >= self._review_at:
            self._review(now)
        self.meter.busy_seconds += self._medium.stopwatch() - began_at

    def wait(self) -> None:
        """Sleeps until a room is due, or a relay says something."""
        if self.active and not self._orders:
            due_at = min([self._review_at, *(room.due_at for room in self.rooms)])
            self._medium.wait(self._socket, max(0.0, due_at - self._medium.now))

    def drain(self) -> None:
        """Takes no more strangers, and closes once the last room has, or after `drain_seconds`."""
        if self.active and self.state is not State.DRAINING:
            seconds = self._limits.drain_seconds
            log.info("draining: waiting up to %g s for %d rooms to end", seconds, len(self.rooms))
            self.state, self._deadline, self._review_at = (
                State.DRAINING,
                self._medium.now + seconds,
                -math.inf,
            )
            for room in self.rooms:
                room.is_offered = False

    def close(self) -> None:
        """Ends every room now, and tells its players."""
        if self.active:
            self.state = State.CLOSED
            for room in self.rooms:
                self._close_room(room)
            self.rooms = []
            self._report()
            self._socket.close()
            log.info("stopped")

    def _update_room(self, room: WorkerRoom) -> None:
        events = room.update(self._medium.now)
        if events:
            log_events(events, f"room {room.label}: ")
            self.meter.count(room.server, events)

    def _close_room(self, room: WorkerRoom) -> None:
        hang_up(room.server)
        self._update_room(room)

    def _fill_orders(self, now: float) -> None:
        self._seats = {
            claim: seat
            for claim, seat in self._seats.items()
            if claim in seat.room.reservations and seat.room.server.active
        }
        most_rooms = len(self.rooms) + MAX_OPENINGS_PER_UPDATE
        while self._orders and len(self.rooms) < most_rooms:
            order, contact = self._orders.pop(next(iter(self._orders)))
            room = (
                self._seats[order.claim].room
                if order.claim in self._seats
                else self._room_for(order, contact)
            )
            if isinstance(room, Outcome):
                contact.answers.append(Answer(order.claim, room))
            else:
                self._seats[order.claim] = _Seat(room, order.origin)
                contact.answers.append(room.reserve(order.claim, now))

    def _room_for(self, order: Order, contact: RelayContact) -> WorkerRoom | Outcome:
        try:
            options = self._spec.decode_options(order.options)
        except Error:
            return Outcome.options
        kind = None if order.is_private else kind_of(options)
        if _holds(order.origin, self._seats.values(), self._limits.address_rooms * self._room_seats):
            return Outcome.address_limit
        if vacant := [room for room in self.rooms if room.kind == kind and room.vacancies > 0]:
            return min(vacant, key=lambda room: room.vacancies)
        if len(self.rooms) >= self._max_rooms:
            return Outcome.full
        if _holds(order.origin, [*self.rooms, *self._short_lived], self._limits.address_rooms):
            return Outcome.address_limit
        return self._open(options, kind, order.origin, contact)

    def _open(
        self, options: object, kind: bytes | None, origin: bytes | None, contact: RelayContact
    ) -> WorkerRoom | Outcome:
        """The room prefers the relay that its first player asked. They are given by address, so nothing blocks."""
        contacts = list(dict.fromkeys([contact, *self._enlistment.up]))[:MAX_INVITE_ADDRESSES]
        name = recording_name(self._medium.entropy)
        try:
            server: Server[Any] = serve(
                self._spec.game_class,
                bind=self._bind,
                port=0,
                options=options,
                relay=[f"{each.token}@{format_address(each.address)}" for each in contacts],
                listed=kind is not None,
                advertise=self._advertise and kind is not None,
                record=self._record / name if self._record else None,
                network=self._medium,
                **self._settings,
            )
        except Error as error:
            log.error("a room could not be opened: %s", error)
            return Outcome.full
        room = WorkerRoom(server, kind, origin, self._medium.now)
        log.info(
            "room %s: opened, %s%s%s",
            room.label,
            "open to all" if kind else "private",
            "" if options is None else f", with {_fields_of(options)}",
            f", recorded in {name}" if self._record else "",
        )
        self.rooms.append(room)
        self._update_room(room)
        return room if server.active else Outcome.failed

    @property
    def _max_rooms(self) -> int:
        return 0 if self.state in (State.DRAINING, State.CLOSED) else self._limits.rooms

    def _review(self, now: float) -> None:
        self._review_at, is_draining = now + _REVIEW_SECONDS, self.state is State.DRAINING
        for room in self.rooms:
            if now - room.needed_at >= (0 if is_draining else self._limits.empty_seconds) and room.is_empty:
                self._close_room(room)
        ended = [*self._short_lived, *(room for room in self.rooms if not room.server.active)]
        self._short_lived = [
            room for room in ended if room.origin and now - room.opened_at < _CHARGED_SECONDS
        ]
        self.rooms = [room for room in self.rooms if room.server.active]
        if (seconds := now - self._measured[0]) >= _LOAD_SECONDS:
            self._is_overloaded = self.meter.busy_seconds - self._measured[1] > _OVERLOADED_SHARE * seconds
            self._measured = now, self.meter.busy_seconds
            self.meter.count_drops(self._enlistment.drops)
            self.meter.read(room.server for room in self.rooms)
        self._report()
        if not is_draining:
            self._watch_relays(now)
        elif not self.rooms or now >= self._deadline:
            self.close()

    def _report(self) -> None:
        for datagram, relay in self._enlistment.transmit(self._current_load()):
            self._socket.send(datagram, relay)

    def _current_load(self) -> Load:
        free: Counter[bytes] = Counter()
        for room in self.rooms:
            if room.kind and (seats := room.vacancies) > 0:
                free[room.kind] = min(free[room.kind] + seats, 0xFFFF)
        vacancies = dict(free.most_common()[-MAX_VACANCIES:])
        return Load(
            self._program, len(self.rooms), self._max_rooms, self._room_seats, self._is_overloaded, vacancies
        )

    def _watch_relays(self, now: float) -> None:
        enlistment = self._enlistment
        if up := enlistment.up:
            if self.state is not State.SERVING:
                places = ", ".join(format_address(each.address) for each in up)
                name = self._spec.game_class.__name__
                log.info(
                    "worker %s takes rooms of %s from the relay at %s", enlistment.id.hex(), name, places
                )
            self.state, self._up_at = State.SERVING, now
        elif self.state is State.STARTING and enlistment.is_refused and now - self._up_at > _REFUSED_SECONDS:
            self.close()
            raise Error(enlistment.problem)
        elif now - max(self._up_at, self._looked_up_at) > _LOOK_UP_SECONDS:
            if self._looked_up_at <= self._up_at:
                log.warning("no new rooms can open, and this worker goes on trying: %s", enlistment.problem)
            self.state = State.CUT_OFF if self.state is State.SERVING else self.state
            # A relay that a container platform has restarted may have a new address.
            enlistment.set_relays(look_up_relays(self._relay, self._medium))
            self._looked_up_at = self._medium.now


def recording_name(entropy: Entropy) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{entropy(4).hex()}.recording"


def _fields_of(value: Any) -> object:
    """Options come from a stranger, and the game's own `__repr__` may raise on them, outside any room."""
    if is_dataclass(value):
        return {each.name: _fields_of(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, list | tuple | dict):
        return [_fields_of(each) for each in (value.items() if isinstance(value, dict) else value)]
    return (value.name or value.value) if isinstance(value, Enum) else value


def _holds(origin: bytes | None, held: Iterable[_Seat | WorkerRoom], limit: int) -> bool:
    return origin is not None and sum(each.origin == origin for each in held) >= limit
