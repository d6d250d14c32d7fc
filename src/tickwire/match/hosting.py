"""All that only the host does. None of it looks at the host's own game, so the host can be repaired too."""

import math
from functools import partial

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lobby import MatchKeys
from tickwire.lockstep import messages as m
from tickwire.lockstep.link import LocalLink
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member
from tickwire.lockstep.router import Router
from tickwire.lockstep.seating import Joiner, RefusalError, Seating
from tickwire.match import notes
from tickwire.match.referee import ChecksumVote
from tickwire.match.settings import read_game_config
from tickwire.match.tick_input import validate
from tickwire.match.transfers import Transfers
from tickwire.model.declaration import GameSpec

# Once the match is over: how long repairs may take to finish, and then the news without getting further.
LAST_REPAIR_SECONDS = 3.0
FAREWELL_SECONDS = 1.0


class Hosting:
    def __init__(
        self,
        spec: GameSpec,
        config: m.MatchConfig,
        keys: MatchKeys,
        log: Log,
        host: int,
        epoch: int,
        now: float,
    ):
        self.router = Router(config, log, host, epoch, partial(validate, spec), now)
        self.seating = Seating(self.router, keys)
        self._transfers = Transfers(self.router)
        self._referee = ChecksumVote(
            self.router, self._transfers, read_game_config(config.setup), spec.game_class
        )
        self._over_at: float | None = None
        self._finish_sent_at: float | None = None
        self._backlog_bytes = math.inf

    def seat_host(self, key: bytes, name: str, *, resumes: bool) -> tuple[LocalLink, Member]:
        """The host's own end of its link, and itself as a member."""
        link = LocalLink()
        return link, self.seating.seat(
            Joiner(link.other, key, name, True, m.Request()), self.router.host, resumes=resumes
        )

    def admit(self, joiner: Joiner, awake: float, status: m.ElectionStatus | None = None) -> None:
        """`status` is that of a peer which followed an earlier host. Raises RefusalError."""
        log = self.router.log
        if self._over_at is not None and status is None:
            raise RefusalError(EndReason.finished, "the match is over")
        player = self.seating.choose(joiner)
        if status and status.has_game and log.continues(status.log_epoch, status.log_end):
            self.take_back(self.seating.seat(joiner, player, resumes=True), status.log_end)
            return
        member = self.seating.seat(joiner, player)
        if self.router.started:
            self._transfers.load(member, awake)

    def take_back(self, member: Member, log_end: int) -> None:
        """A peer that has the game and needs only the log from `log_end`."""
        self.router.sequencer.follow(member, log_end)
        member.has_game = True
        member.loaded, member.counts = (
            True,
            member.player is not None and self.router.log.state.is_present(member.player),
        )

    def start(self, *, build: bool, awake: float) -> None:
        """With `build` everyone constructs the game. Otherwise the host has loaded a save, and sends it out."""
        router = self.router
        if build:
            self.seating.seat_founders()
        for member in router.members:
            if build or member.player == router.host:
                member.link.send(m.encode(m.LogStart(router.log.state, build)))
                router.sequencer.follow(member, router.log.end)
            else:
                self._transfers.load(member, awake)
        router.start([member for member in router.members if member.player is not None])

    def poll(self, now: float, awake: float) -> None:
        router = self.router
        router.read()
        for member in [member for member in router.members if member.notes]:
            self._hear(member, awake)
        self._referee.poll(awake)
        self._transfers.poll(awake, may_start=not self._referee.is_in_doubt)
        if self._referee.outcome:
            self._wind_down(self._referee.outcome, awake)
        if self._finish_sent_at is None:
            router.seal_due(now)

    def close(self, reason: EndReason, message: str) -> bytes:
        """Closes every link, naming an heir if the match goes on. Returns what the farewells carry."""
        if reason is EndReason.closed and self._finish_sent_at is None:
            self.router.seal_last_commands()
        handover = None if self._finish_sent_at is not None else self.router.handover()
        payload = m.encode(handover) if handover else b""
        for member in self.router.members:
            member.link.close(reason, message, payload)
        return payload

    def _hear(self, member: Member, awake: float) -> None:
        bodies, member.notes = member.notes, []
        try:
            for body in bodies:
                if member.connected:
                    note = notes.read_to_host(body)
                    self._referee.hear(member, note, awake)
                    self._transfers.hear(member, note, awake)
        except ProtocolError as error:
            self.router.expel(member, error)

    def _wind_down(self, finish: notes.Finish, awake: float) -> None:
        """Tells the others, and the host itself only once they know, since it stops resending when it ends."""
        others = [member for member in self.router.members if member.player != self.router.host]
        if self._over_at is None:
            self._over_at = awake
        if self._finish_sent_at is None:
            if self._transfers.is_repairing_players and awake - self._over_at < LAST_REPAIR_SECONDS:
                return
            self._finish_sent_at = awake
            for member in others:
                notes.post(member.link, finish)
        backlog_bytes = sum(member.link.backlog_bytes for member in others)
        if backlog_bytes < self._backlog_bytes and awake - self._over_at < self.router.config.timeout:
            self._backlog_bytes, self._finish_sent_at = backlog_bytes, awake
        if awake - self._finish_sent_at > FAREWELL_SECONDS or not backlog_bytes:
            for member in self.router.members:
                if member.player == self.router.host:
                    notes.post(member.link, finish)
