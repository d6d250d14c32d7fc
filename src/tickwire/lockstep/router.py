"""The packet router: the one peer that seals ticks. It never looks at the game."""

import math
from collections.abc import Callable

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_RESENDS
from tickwire.lockstep.log import Joined, Left, Log, NewHost, Notice, Pause, Unpause
from tickwire.lockstep.member import Member
from tickwire.lockstep.pacer import Pacer
from tickwire.lockstep.pausing import Pausing
from tickwire.lockstep.sequencer import Sequencer
from tickwire.lockstep.status_publisher import StatusPublisher


class Router:
    """`validate` raises ProtocolError for a payload that no correct player sends."""

    def __init__(
        self,
        config: m.MatchConfig,
        log: Log,
        host: int,
        epoch: int,
        validate: Callable[[bytes], None],
        now: float,
    ) -> None:
        self.config = config
        self.log = log
        self.host = host
        self.epoch = epoch
        self.members: list[Member] = []
        self.started = False
        self.accepting = True
        self.next_id = max(log.state.seats, default=-1) + 1
        self.kicked = {player for player, seat in log.state.seats.items() if seat.left is EndReason.kicked}
        self.sequencer = Sequencer(log, config, self.members)
        # Players who are gone, while the log still has them present.
        self.departures: dict[int, EndReason] = {}
        self._validate = validate
        # A successor keeps the log that it inherits for a while, for peers that find it late.
        self._keep_all_until = log.end + config.timeout * config.tick_rate if epoch else 0
        self._pacer = Pacer(config, log.end, now)
        self._status = StatusPublisher(config, self.members)
        self._founders: list[Member] = []
        self._notices: list[Notice] = []
        self._pausing = Pausing(self.sequencer, config.window)

    def start(self, founders: list[Member]) -> None:
        """Seals from now on, once `founders` have loaded. Present players with no link have timed out."""
        self.started = True
        self._founders = founders
        connected = {member.player for member in self.members}
        for player in self.log.state.present().keys() - connected:
            self.departures.setdefault(player, EndReason.timeout)

    def add(self, member: Member) -> None:
        member.link.timeout = self.config.timeout
        self.members.append(member)
        if member.player is not None:
            self.departures.pop(member.player, None)
            self.next_id = max(self.next_id, member.player + 1)
        self._status.greet(member)

    def drop(self, member: Member, reason: EndReason, message: str = "") -> None:
        member.link.close(reason, message)
        member.following = member.loaded = member.counts = False
        self.members.remove(member)
        if member.player is not None:
            self.sequencer.land()
            self.sequencer.restart(member.player)
            if self.log.state.is_present(member.player):
                self.departures[member.player] = reason

    def expel(self, member: Member, error: ProtocolError) -> None:
        self.drop(member, EndReason.protocol, f"the host removed this player: {error}")

    def announce(self, notice: Notice) -> None:
        """Puts `notice` on the next tick that is sealed."""
        self._notices.append(notice)

    def read(self) -> None:
        for member in self.members.copy():
            try:
                for data in member.link.receive():
                    self._handle(member, m.read_to_router(data))
            except ProtocolError as error:
                self.expel(member, error)
                continue
            if closure := member.link.closure:
                self.drop(member, closure.reason)
        self.sequencer.land()

    def seal_due(self, now: float) -> None:
        if self.started:
            self._review_members()
            self._seal_due(now)
        self._status.publish_player_list(self._player_list())
        self._status.publish(now, self.log, self._pacer, self._awaited())

    def seal_last_commands(self) -> None:
        """A host that closes seals its own last commands early, as they would otherwise go with it."""
        self.read()
        while self.log.end and self.sequencer.has_unsealed(self.host) and not self._pausing.is_paused:
            self._seal()
        self._status.publish_player_list(self._player_list())

    def handover(self) -> m.Handover | None:
        """Who takes over if this router closes now."""
        near = [p for p in self.members if p.link.silence < self.config.max_lag and p.player != self.host]
        seated = {p.player: p for p in near if p.player is not None and self.log.state.is_present(p.player)}
        successors = [(not member.loaded, player) for player, member in seated.items() if member.has_game]
        return m.Handover(min(successors)[1], tuple(seated)) if successors else None

    def _player_list(self) -> m.PlayerList:
        players = {
            p.player: m.PlayerEntry(p.name, p.key, p.link.address)
            for p in self.members
            if p.player is not None
        }
        return m.PlayerList(
            players, self.accepting, self.next_id, frozenset(self.kicked), dict(self.departures)
        )

    def _handle(self, member: Member, message: m.ToRouter | m.BetweenPeers) -> None:
        match message:
            case m.Progress(tick, held, promise):
                member.tick = max(member.tick, min(tick, self.log.end))
                member.held = max(member.held, min(tick + held, self.log.end))
                member.promise = max(member.promise, promise)
            case m.MatchMessage(body):
                member.notes.append(body)
            case m.Submit() | m.PauseRequest() if member.player is None or not member.following:
                raise ProtocolError("it tried to play without a seat in a running match")
            case m.Submit() if member.player is not None:
                self._validate(message.payload)
                self.sequencer.accept(member.player, message)
            case m.PauseRequest(paused) if member.player is not None:
                self._pausing.wish(Pause(member.player) if paused else Unpause(member.player))
            case m.BulkAck(bulk_id):
                self.sequencer.acknowledge(member, bulk_id)
            case m.Resend(tick):
                member.resends += 1
                if member.resends > MAX_RESENDS or not self.log.start <= tick < self.log.end:
                    raise ProtocolError("it asked for ticks again too often, or for one that is not kept")
                self.sequencer.resend(member, tick, tick + 1)

    def _review_members(self) -> None:
        config = self.config
        for member in self.members.copy():
            if member.loaded and not member.counts:
                behind = member.seconds_behind(self.log.end, config.tick_rate)
                member.counts = member.player is not None and behind <= config.max_lag / 2
                if behind > config.kept_seconds and member.player is None:
                    self.drop(member, EndReason.timeout, "this machine fell too far behind the match")
            # A download has its own timeout, which progress renews.
            excused = member in self._founders and (member.downloading or member.loaded)
            if member in self._pacer.waiting_for and not excused and not self._pacer.seconds_left(member):
                self.drop(member, EndReason.timeout, "the match waited too long for this machine")
        self._founders = [founder for founder in self._founders if founder.connected and not founder.loaded]
        held = min((member.held for member in self.members if member.following), default=self.log.end)
        if self.log.end < self._keep_all_until:
            held = self.log.start
        self.log.forget_before(max(held, self.log.end - int(config.kept_seconds * config.tick_rate)))

    def _seal_due(self, now: float) -> None:
        pacer, pausing, window = self._pacer, self._pausing, self.config.window
        pausing.overrule(pacer.long_holdups())
        laggards = [] if window else pacer.laggards(self._voices(), self.log.end)
        if self._founders or pausing.is_paused:
            pacer.advance(now, self.log.end)
            pacer.wait_for(self._founders)
            return
        pacer.advance(now, self.log.end + window + 1 if window or laggards else math.inf)
        while not laggards and pacer.is_due(self.log.end) and not self._awaited() and not pausing.is_paused:
            self._seal()
        pacer.wait_for(laggards if not window or pacer.running else self._awaited())
        if pausing.is_paused:
            pacer.rewind(self.log.end)

    def _awaited(self) -> list[Member]:
        """Under rollback a tick is sealed once no player can still stamp a command for it."""
        if not self.config.window or self.log.state.paused_by is not None:
            return []
        return [member for member in self._voices() if member.promise <= self.log.end]

    def _voices(self) -> list[Member]:
        """Those whom a seal waits for."""
        return [member for member in self.members if member.counts and member not in self._pausing.overruled]

    def _seal(self) -> None:
        state = self.log.state
        notices = [*self._seat_changes(), *self._notices, *self._pausing.take_notices()]
        self._notices = []
        if (state.host, state.epoch) != (self.host, self.epoch):
            notices.insert(0, NewHost(self.host, self.epoch))
        if self._pacer.slipped_seconds and not self.config.window:
            self.sequencer.broadcast(m.ClockDelay(self._pacer.slipped_seconds))
        self._pacer.slipped_seconds = 0.0
        self.sequencer.seal(tuple(notices))

    def _seat_changes(self) -> list[Notice]:
        state = self.log.state
        if state.tick == 0:
            return [Joined(player, seat.name, seat.key) for player, seat in sorted(state.present().items())]
        # A leave follows the player's last command, so that `step` never sees a command from nobody.
        leaving = [player for player in sorted(self.departures) if not self.sequencer.has_unsealed(player)]
        changes: list[Notice] = [Left(player, self.departures.pop(player)) for player in leaving]
        for member in self.members:
            if member.player is not None and member.counts:
                seat = state.seats.get(member.player)
                if seat is None or seat.left is not None or seat.key != member.key or seat.claimable:
                    changes.append(Joined(member.player, member.name, member.key))
        return changes
