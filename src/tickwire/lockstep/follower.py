"""A peer's end of the link to the router."""

import math
from collections.abc import Iterable, Iterator
from operator import itemgetter

from tickwire.base.errors import ProtocolError
from tickwire.base.pacing import MatchTime
from tickwire.lockstep import messages as m
from tickwire.lockstep.clock import LockstepClock, RollbackClock
from tickwire.lockstep.limits import MAX_SPECTATORS, MAX_SUCCESSIONS
from tickwire.lockstep.link import Link
from tickwire.lockstep.log import Log, LogState
from tickwire.lockstep.outbox import Outbox, is_big
from tickwire.lockstep.proofs import Signer, Verifier, term_after
from tickwire.lockstep.tick_buffer import Gate, TickBuffer

PROGRESS_INTERVAL_SECONDS = 1 / 15 - 1e-6


class Follower:
    """Builds the log from what the router sends, and submits this player's commands.

    It outlives any one router: `attach` moves it to a successor.
    """

    def __init__(self, link: Link, welcome: m.Welcome) -> None:
        self.buffer = TickBuffer(LogState())
        self.outbox = Outbox(welcome.next_sequence)
        self.player = welcome.player
        self.session_number = welcome.session_number
        self.player_list = m.PlayerList()
        self._pause_request: bool | None = None
        self.lag_report = m.LagReport(0, {})
        self.successions: tuple[m.Succession, ...] = ()
        self.attach(link, welcome, has_played=False)

    def attach(self, link: Link, welcome: m.Welcome, *, has_played: bool = True) -> None:
        if has_played and not welcome.resumes:
            own = (
                payload
                for sealed in self.log.since(self.log.start)
                for sender, payload in sealed.commands
                if sender == self.player
            )
            self.outbox.take_back(list(own))
        self.link = link
        self.host, self.epoch, self.first_sequence = welcome.host, welcome.epoch, welcome.next_sequence
        self.config, self.term = welcome.config, welcome.term
        self._earlier_players = self.player_list.players
        self.successions = (*self.successions, *welcome.successions)[-MAX_SUCCESSIONS:]
        self.player = welcome.player
        self.waiting = m.Waiting((), 0.0)
        self.awaited: tuple[int, ...] = ()
        self.pause_tick = math.inf
        rate, local = self.config.tick_rate, self.is_host
        self._time = MatchTime()
        self._clock = RollbackClock(rate) if self.config.window else LockstepClock(rate, local=local)
        self._reported = m.Progress(0), -math.inf
        link.timeout = self.config.timeout
        self.buffer.change_router(_handed_on(welcome))
        self.outbox.renumber(welcome.next_sequence, any_sealed=has_played)
        if welcome.resumes:
            self.resubmit()

    def resubmit(self) -> None:
        for submit in self.outbox:
            self._transmit(submit)
        if self._pause_request is not None:
            self.request_pause(self._pause_request)

    @property
    def log(self) -> Log:
        return self.buffer.log

    @property
    def is_host(self) -> bool:
        return self.player == self.host

    @property
    def verifier(self) -> Verifier:
        return Verifier(self.term, self.host, self.player_list.players)

    def prove_log(self, signer: Signer) -> m.LogProof:
        assert self.player is not None
        return signer.log(self.term, self.player, self.log.end, self.log.state.digest, self.buffer.tag)

    def is_proven(self, proof: m.LogProof) -> bool:
        """Whether a host sealed the log that `proof` is of. The last ticks may be from the host before this one."""
        entries = (players.get(proof.holder) for players in (self.player_list.players, self._earlier_players))
        tag_keys = [entry.tag_key for entry in entries if entry and entry.tag_key]
        return proof.digest == self.log.state.digest or self.verifier.log(proof, tag_keys)

    def may_follow(self, player: int | None, welcome: m.Welcome, electorate: set[int]) -> bool:
        """Whether `player` is still this peer's host, or shows in its `welcome` how it came to succeed that host.

        This peer does not know who could vote in later terms, so there it asks only for the smallest quorum.
        """
        verifier = self.verifier
        for succession in welcome.successions:
            if not verifier.succession(succession, electorate):
                return False
            verifier, electorate = Verifier(term_after(succession), succession.host, verifier.players), set()
        if (verifier.term, verifier.host, player) != (welcome.term, welcome.host, welcome.host):
            return False
        handed_on = _handed_on(welcome)
        return handed_on is None or handed_on.end <= self.log.end or self.is_proven(handed_on)

    def due(self, now: float) -> int:
        """How many ticks should have run by now. Under rollback that goes beyond the log."""
        return self._clock.due(self._time.at(now), self.log.end)

    def position(self, now: float) -> float:
        """This machine's clock, in ticks."""
        return self._clock.position(self._time.at(now))

    def seconds_to_tick(self, tick: int, now: float) -> float:
        return max(0.0, tick - self.position(now)) / (self.config.tick_rate * self._time.speed)

    def unsealed(self) -> list[tuple[int, bytes]]:
        """The commands known here that have no sealed tick yet, each player's in order."""
        announced = self.buffer.announced()
        others = [command for command in announced if command[0] != self.player]
        if (player := self.player) is None:
            return others
        # Those of a save, or of an earlier connection, come before the outbox's.
        sealed_count = self.log.state.sequences.get(player, 0)
        earlier = max(0, self.outbox.first_sequence - sealed_count)
        own = [command for command in announced if command[0] == player][:earlier]
        return (
            others
            + own
            + [(player, submit.payload) for submit in self.outbox if submit.sequence >= sealed_count]
        )

    def say_goodbye(self) -> None:
        self.link.send(m.encode(m.Goodbye(self.outbox.next_sequence)))

    def read(self, messages: Iterable[bytes], now: float) -> Iterator[m.MatchMessage | m.LogStart]:
        """Takes in the router's messages, and yields those for the layer above. Raises ProtocolError."""
        for data in messages:
            message = m.read_from_router(data)
            if isinstance(message, m.LogStart):
                self.buffer.begin(message.state)
                self._retire()
                self.resubmit()
                yield message
            elif isinstance(message, m.MatchMessage):
                yield message
            elif not self._buffer(message, now):
                self._observe(message, now)

    def submit(self, payload: bytes, stamp: int) -> None:
        self._transmit(self.outbox.add(payload, stamp))

    def request_pause(self, paused: bool) -> None:
        """The request is kept for a new router until the next pause or unpause is sealed."""
        self.link.send(m.encode(m.PauseRequest(paused)))
        self._pause_request = None if paused == self._is_paused() else paused

    def _is_paused(self) -> bool:
        return self.log.state.paused_by is not None

    def guess(self, tick: int) -> tuple[tuple[int, bytes], ...]:
        """The likely commands of a tick. Until it is sealed: those announced so far, and this player's own."""
        if tick < self.log.end:
            return self.log[tick].commands
        commands = [command for command in self.buffer.provisional(tick) if command[0] != self.player]
        if self.player is not None:
            commands += [(self.player, payload) for payload in self.outbox.expected(tick, self.log.end)]
        return tuple(sorted(commands, key=itemgetter(0)))

    def report(self, tick: int, stamp: int, backlog: int, now: float) -> None:
        """Tells the router how far this peer has run, and under rollback how far it may seal."""
        last, sent_at = self._reported
        promise = 0 if self.player is None else self._clock.promise(stamp)
        progress = m.Progress(tick, max(0, self.log.end - tick), promise, backlog)
        if promise > last.promise:
            self.link.send(m.encode(progress))
        elif now - sent_at >= PROGRESS_INTERVAL_SECONDS:
            self.link.send_unreliable(m.encode(m.Progress(tick, progress.held, 0, backlog)))
            progress = last
        else:
            return
        self._reported = progress, now

    def _transmit(self, submit: m.Submit) -> None:
        if is_big(submit.payload):
            self.buffer.add_bulk_command(
                m.bulk_command_id((self.player, submit.sequence), submit.payload), submit.payload
            )
            self.link.send_bulk(m.encode(submit))
        else:
            self.link.send(m.encode(submit))

    def _buffer(self, message: object, now: float) -> bool:
        match message:
            case m.Command():
                self.buffer.add_command(message)
            case m.Seal():
                self.buffer.seal(message)
                self._pass_gate(now)
            case m.Seek(tick):
                self.buffer.cursor = tick
            case m.BulkCommand(bulk_id, payload):
                self.buffer.add_bulk_command(bulk_id, payload)
                self.link.send(m.encode(m.BulkAck(bulk_id)))
                self._pass_gate(now)
            case _:
                return False
        return True

    def _pass_gate(self, now: float) -> None:
        while (gate := self.buffer.try_next()) is Gate.READY:
            self._clock.sealed(self.buffer.next_tick - 1, self._time.at(now))
            if self._pause_request == self._is_paused():
                self._pause_request = None
            if self.log.end > self.pause_tick:
                self.pause_tick = math.inf
        if gate is Gate.RESEND:
            self.link.send(m.encode(m.Resend(self.buffer.next_tick)))
        self._retire()

    def _retire(self) -> None:
        if self.player is not None:
            self.outbox.retire(self.log.state.sequences.get(self.player, 0))

    def _observe(self, message: object, now: float) -> None:
        match message:
            case m.ClockSync():
                self._clock.observe(message, self.link.rtt * self._time.speed, self._time.at(now))
                self.awaited = message.awaited
            case m.ClockDelay():
                self._clock.observe(message, self.link.rtt, self._time.at(now))
            case m.Speed(percent):
                self._time.set_speed(now, percent)
            case m.PauseAhead(tick):
                self.pause_tick = tick
            case m.PlayerList():
                self.player_list = message
            case m.SpectatorChange(key, False):
                self.player_list.spectators.pop(key, None)
            case m.SpectatorChange(key, _, address):
                self.player_list.spectators[key] = address
                if len(self.player_list.spectators) > 2 * MAX_SPECTATORS:
                    raise ProtocolError("it listed too many spectators")
            case m.LagReport():
                self.lag_report = message
            case m.Waiting():
                self.waiting = message
            case m.Welcome():
                raise ProtocolError("it sent a second welcome")


def _handed_on(welcome: m.Welcome) -> m.LogProof | None:
    """After several hosts, the first one's log may not be the one that the last inherited."""
    return welcome.successions[0].log if welcome.resumes and len(welcome.successions) == 1 else None
