"""The packet router: the one peer that seals ticks. It never looks at the game."""

import math
from collections.abc import Callable
from itertools import dropwhile

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lobby import Keyring
from tickwire.lockstep import messages as m
from tickwire.lockstep.lag import LagMonitor
from tickwire.lockstep.limits import MAX_RESENDS
from tickwire.lockstep.log import Log, NewHost, Notice, Pause, Unpause
from tickwire.lockstep.member import Member, Phase
from tickwire.lockstep.membership import Joiner, Membership
from tickwire.lockstep.pausing import PauseQueue
from tickwire.lockstep.proofs import Term
from tickwire.lockstep.sealing import LockstepSealing, RollbackSealing
from tickwire.lockstep.status_publisher import StatusPublisher
from tickwire.transport import Closure


class Router:
    """`validate` raises ProtocolError for a payload that no correct player sends."""

    def __init__(
        self,
        config: m.MatchConfig,
        log: Log,
        host: int,
        term: Term,
        keyring: Keyring,
        validate: Callable[[bytes], None],
        now: float,
    ) -> None:
        self.config = config
        self.log = log
        self.host = host
        self.started = False
        self.members: list[Member] = []
        self._sealing = (RollbackSealing if config.window else LockstepSealing)(
            config, log, self.members, now
        )
        self.sequencer = self._sealing.sequencer
        self.membership = Membership(config, host, term, self.members, self.sequencer)
        self.term = term
        self._keyring = keyring
        self._validate = validate
        # A successor keeps the log that it inherits for a while, for peers that find it late.
        self._keep_all_until = log.end + config.timeout * config.tick_rate if term.epoch else 0
        self.lag = LagMonitor(config, log, host, self.members, now)
        self._status = StatusPublisher(config.tick_rate, self.members, self.lag)
        self._founders: list[Member] = []
        self._notices: list[Notice] = []
        self._pauses = PauseQueue(log)

    def start(self, founders: list[Member]) -> None:
        """Seals from now on, once `founders` have loaded."""
        self.started, self._founders = True, founders
        self.membership.release_missing()

    def welcome(
        self, joiner: Joiner, player: int | None, *, resumes_at: int | None = None, since_term: bytes = b""
    ) -> Member:
        """A peer that comes from an earlier host is shown the successions `since_term`."""
        member, term = self.membership.add(joiner, player), self.term
        sequence = member.first_sequence = 0 if player is None else self.sequencer.resume(player)
        successions = tuple(dropwhile(lambda each: each.term != since_term, term.successions))
        number = 0 if player is None else self.membership.session_numbers.get(player, 0)
        welcome = m.Welcome(
            player, self.host, term.epoch, term.id, self.config, sequence, resumes_at, successions, number
        )
        member.link.send(m.encode(welcome))
        self._status.greet(member)
        return member

    def start_log(self, member: Member, *, build: bool) -> None:
        """From the next tick on. With `build`, the member constructs the game that goes with it."""
        member.link.send(m.encode(m.LogStart(self.log.state, build)))
        self.sequencer.send_log(member, self.log.end)

    def announce(self, *notices: Notice) -> None:
        """Puts them on the next tick that is sealed."""
        self._notices += notices

    def read(self) -> None:
        for member in self.members.copy():
            try:
                for data in member.link.receive():
                    self._handle(member, m.read_to_router(data))
            except ProtocolError as error:
                self.membership.expel(member, error)
                continue
            self._expect_if_sending(member)
            if (closure := member.link.closure) and not self._may_return(member, closure):
                self.membership.drop(member, closure.reason)
            elif self._has_finished_goodbye(member):
                self.membership.drop(member, EndReason.closed)
        self.sequencer.schedule()

    def seal_due(self, now: float) -> None:
        if self.started:
            self.lag.review(now, self._sealing.waiting_for)
            self._review_members()
            self._seal_due(now)
            if self._sealing.throttle.review(now, self.lag.wanted_speed()):
                self._status.publish_speed(self._sealing.throttle.percent)
        self._status.publish_player_list(self.membership.player_list(self._keyring.keys))
        self._sealing.publish_clock(now, self._active_players())
        self._status.publish_lag(now, self.log, self._sealing)

    def seconds_to_next_tick(self) -> float:
        return self._sealing.seconds_to_next_tick() if self.started else math.inf

    def seal_last_commands(self) -> bool:
        """A host that closes seals early what nobody would send again: its own commands, and those of who has left.

        Returns whether some player may still lack any of them.
        """
        self.sequencer.schedule(hurry=True)
        senders = self.log.state.seats.keys() - {
            each.player for each in self.members if each.player != self.host
        }
        while self.log.end and not self._pauses.is_paused and any(map(self.sequencer.has_unsealed, senders)):
            self._seal()
            self.sequencer.schedule(hurry=True)
        self._status.publish_player_list(self.membership.player_list(self._keyring.keys))
        held = min((each.held for each in self._active_players() if each.player != self.host), default=None)
        return held is not None and any(self.sequencer.has_commands_from(each, held) for each in senders)

    def _expect_if_sending(self, member: Member) -> None:
        """A newcomer's commands wait until it has caught up or said goodbye, whichever order all that came in."""
        is_ready = member.phase is Phase.ACTIVE or member.last_sequence is not None
        if is_ready and member.player is not None and self.sequencer.has_waiting(member.player):
            self.sequencer.expect(member.player, member.name, member.key)

    def _may_return(self, member: Member, closure: Closure) -> bool:
        """A player that has given up on this host may dial it again, or be found with a successor."""
        has_others = sum(each.player is not None for each in self.members) > 2
        gave_up = closure.by_peer and closure.reason is EndReason.timeout and member.player is not None
        is_expected = member.has_game and (self.config.plays_on or has_others)
        return gave_up and is_expected and member.link.silence < self.config.timeout

    def _has_finished_goodbye(self, member: Member) -> bool:
        if member.last_sequence is None:
            return False
        return member.player is None or self.sequencer.has_received(member.player, member.last_sequence)

    def _handle(self, member: Member, message: m.ToRouter | m.BetweenPeers) -> None:
        match message:
            case m.Progress(tick, held, promise, backlog):
                if tick >= member.tick:
                    member.backlog = backlog
                member.tick = max(member.tick, min(tick, self.log.end))
                member.held = max(member.held, min(tick + held, self.log.end))
                member.promise = max(member.promise, promise)
            case m.MatchMessage(body):
                member.inbox.append(body)
            case m.Submit() | m.PauseRequest() if member.player is None or not member.gets_log:
                raise ProtocolError("it tried to play without a seat in a running match")
            case m.Submit() if member.player is not None:
                self._validate(message.payload)
                self.sequencer.accept(member.player, message)
            case m.PauseRequest(paused) if member.player is not None:
                self._pauses.add(Pause(member.player) if paused else Unpause(member.player))
            case m.Goodbye(next_sequence):
                member.last_sequence = next_sequence
            case m.BulkAck(bulk_id):
                self.sequencer.acknowledge(member, bulk_id)
            case m.Resend(tick):
                member.resends += 1
                if member.resends > MAX_RESENDS or not self.log.start <= tick < self.log.end:
                    raise ProtocolError("it asked for ticks again too often, or for one that is not kept")
                self.sequencer.resend(member, tick, tick + 1)

    def _review_members(self) -> None:
        config, sealing, drop = self.config, self._sealing, self.membership.drop
        for member in self.members.copy():
            if member.phase is Phase.ABSENT or (member.phase is Phase.CATCHING_UP and member.player is None):
                allowed_seconds = config.kept_seconds if member.player is None else config.timeout
                if member.seconds_behind(self.log.end, config.tick_rate) > allowed_seconds:
                    drop(member, EndReason.timeout, "this machine fell too far behind the match")
            # A download has its own timeout, which progress renews.
            excused = member in self._founders and member.phase is not Phase.BUILDING
            if member in sealing.waiting_for and not excused and not sealing.seconds_left(member):
                drop(member, EndReason.timeout, "the match waited too long for this machine")
        self._founders = [
            founder
            for founder in self._founders
            if founder.connected and not founder.in_sync and not self.lag.may_go_on_without(founder)
        ]
        held = min((member.held for member in self.members if member.gets_log), default=self.log.end)
        if self.log.end < self._keep_all_until:
            held = self.log.start
        self.log.forget_before(max(held, self.log.end - int(config.kept_seconds * config.tick_rate)))

    def _seal_due(self, now: float) -> None:
        self._pauses.skip(self._sealing.stalled_by())
        if self._founders or self._pauses.is_paused:
            self._sealing.stand_still(now, self._founders)
            return
        self._sealing.seal_due(now, self._active_players(), self._seal)
        if self._pauses.is_paused:
            self._sealing.rewind()

    def _active_players(self) -> list[Member]:
        """Those whom a seal waits for."""
        return [
            each for each in self.members if each.phase is Phase.ACTIVE and each not in self._pauses.skipped
        ]

    def _seal(self) -> bool:
        """False if the match is now paused."""
        state, notices, self._notices = self.log.state, self._notices, []
        notices = [
            *self.membership.take_changes(),
            *notices,
            *self._pauses.take_notices(self._sealing.prepare_pause),
        ]
        if (state.host, state.epoch) != (self.host, self.term.epoch):
            notices.insert(0, NewHost(self.host, self.term.epoch))
        self._sealing.before_seal()
        self.sequencer.seal(tuple(notices))
        return not self._pauses.is_paused
