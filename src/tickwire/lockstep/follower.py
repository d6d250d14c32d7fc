"""A peer's end of the link to the router."""

import math
from collections.abc import Iterable, Iterator
from operator import itemgetter

from tickwire.errors import ProtocolError
from tickwire.lockstep import messages as m
from tickwire.lockstep.clock import SharedClock, TrailingClock
from tickwire.lockstep.ledger import Gate, Ledger
from tickwire.lockstep.link import Link
from tickwire.lockstep.log import Log, Standing
from tickwire.lockstep.outbox import Outbox, is_big

PROGRESS_INTERVAL_SECONDS = 1 / 15 - 1e-6


class Follower:
    """Builds the log from what the router sends, and submits this player's commands.

    It outlives any one router: `attach` moves it to a successor.
    """

    def __init__(self, link: Link, welcome: m.Welcome) -> None:
        self.ledger = Ledger(Standing())
        self.outbox = Outbox(welcome.next_sequence)
        self.directory = m.Directory()
        self._pause_wish: bool | None = None
        self.vitals = m.Vitals(0, {})
        self.attach(link, welcome)

    def attach(self, link: Link, welcome: m.Welcome) -> None:
        self.link = link
        self.welcome = welcome
        self.terms = welcome.terms
        self.player = welcome.player
        self.waiting = m.Waiting((), 0.0)
        self.awaited: tuple[int, ...] = ()
        self.halt_tick = math.inf
        self._trailing = TrailingClock(self.terms.tick_rate, local=self.is_host)
        self._shared = SharedClock(self.terms.tick_rate)
        self._reported = m.Progress(0), -math.inf
        link.timeout = self.terms.timeout
        self.ledger.forget_unsealed()
        self.outbox.renumber(welcome.next_sequence, any_sealed=welcome.resumes)
        if welcome.resumes:
            self._resubmit()

    def _resubmit(self) -> None:
        for submit in self.outbox:
            self._transmit(submit)
        if self._pause_wish is not None:
            self.wish_pause(self._pause_wish)

    @property
    def log(self) -> Log:
        return self.ledger.log

    @property
    def is_host(self) -> bool:
        return self.player == self.welcome.host

    def position(self, now: float) -> float:
        return (self._shared if self.terms.window else self._trailing).position(now)

    def due(self, now: float) -> int:
        """How many ticks should have run by now. Under rollback that goes beyond the log."""
        position = self.position(now)
        if self.terms.window:
            return max(int(position), self.log.end)
        return self.log.end if self.is_host else int(min(position, self.log.end))

    def read(self, messages: Iterable[bytes], now: float) -> Iterator[m.Note | m.Begin]:
        """Takes in the router's messages, and yields those for the layer above. Raises ProtocolError."""
        for data in messages:
            message = m.read_from_router(data)
            if isinstance(message, m.Begin):
                self.ledger.begin(message.standing)
                self._resubmit()
                yield message
            elif isinstance(message, m.Note):
                yield message
            elif not self._file(message, now):
                self._observe(message, now)

    def submit(self, payload: bytes, stamp: int) -> None:
        self._transmit(self.outbox.add(payload, stamp))

    def wish_pause(self, paused: bool) -> None:
        """The wish is kept for a new router until the next pause or unpause is sealed."""
        self.link.send(m.encode(m.WishPause(paused)))
        self._pause_wish = None if paused == self._is_paused() else paused

    def _is_paused(self) -> bool:
        return self.log.standing.paused_by is not None

    def guess(self, tick: int) -> tuple[tuple[int, bytes], ...]:
        """The likely commands of an unsealed tick: those announced so far, and this player's own."""
        commands = [command for command in self.ledger.provisional(tick) if command[0] != self.player]
        if self.player is not None:
            commands += [(self.player, payload) for payload in self.outbox.expected(tick, self.log.end)]
        return tuple(sorted(commands, key=itemgetter(0)))

    def report(self, tick: int, promise: int, now: float) -> None:
        """Tells the router how far this peer has run, and under rollback how far it may seal."""
        last, sent_at = self._reported
        promise = promise if self.terms.window and self.player is not None else 0
        progress = m.Progress(tick, max(0, self.log.end - tick), promise)
        if promise > last.promise:
            self.link.send(m.encode(progress))
        elif now - sent_at >= PROGRESS_INTERVAL_SECONDS:
            self.link.send_unreliable(m.encode(m.Progress(tick, progress.held)))
            progress = last
        else:
            return
        self._reported = progress, now

    def _transmit(self, submit: m.Submit) -> None:
        if is_big(submit.payload):
            self.ledger.hold(m.parcel_id((self.player, submit.sequence), submit.payload), submit.payload)
            self.link.send_bulk(m.encode(submit))
        else:
            self.link.send(m.encode(submit))

    def _file(self, message: object, now: float) -> bool:
        match message:
            case m.Command():
                self.ledger.file(message)
            case m.Seal():
                self.ledger.seal(message)
                self._pass_gate(now)
            case m.Seek(tick):
                self.ledger.cursor = tick
            case m.Parcel(parcel, payload):
                self.ledger.hold(parcel, payload)
                self.link.send(m.encode(m.Holding(parcel)))
                self._pass_gate(now)
            case _:
                return False
        return True

    def _pass_gate(self, now: float) -> None:
        while (gate := self.ledger.try_next()) is Gate.READY:
            if not self.terms.window:
                self._trailing.sealed(self.log.end - 1, now)
            if self._pause_wish == self._is_paused():
                self._pause_wish = None
            if self.log.end > self.halt_tick:
                self.halt_tick = math.inf
        if gate is Gate.RESEND:
            self.link.send(m.encode(m.Resend(self.log.end)))
        if self.player is not None:
            self.outbox.retire(self.log.standing.sequences.get(self.player, 0))

    def _observe(self, message: object, now: float) -> None:
        match message:
            case m.Beat(position, running, awaited):
                self._shared.beat(position, running, self.link.rtt, now)
                self.awaited = awaited
            case m.Slip(seconds):
                self._trailing.slip(seconds)
            case m.Halt(tick):
                self.halt_tick = tick
            case m.Directory():
                self.directory = message
            case m.Vitals():
                self.vitals = message
            case m.Waiting():
                self.waiting = message
            case m.Welcome():
                raise ProtocolError("it sent a second welcome")
