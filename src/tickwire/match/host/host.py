"""All that only the host does. None of it looks at the host's own game, so the host can be repaired too."""

import math
from functools import partial

from msgspec.structs import replace

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lobby import Keyring, RefusalError
from tickwire.lockstep import messages as m
from tickwire.lockstep.link import Link, LocalLink
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member, Phase
from tickwire.lockstep.membership import Joiner
from tickwire.lockstep.proofs import Signer, Term
from tickwire.lockstep.router import Router
from tickwire.match import messages
from tickwire.match.host.checksum_vote import ChecksumVote
from tickwire.match.host.file_check import FileCheck
from tickwire.match.host.transfers import Transfers
from tickwire.match.settings import read_game_config
from tickwire.match.tick_input import validate
from tickwire.model.declaration import GameSpec
from tickwire.transport import Endpoint, KeyPair

# Once the match is over: how long repairs may take to finish, and then the news without getting further.
LAST_REPAIR_SECONDS = 3.0
FINISH_DELIVERY_SECONDS = 1.0
# A larger result reaches only those who run the last tick themselves.
MAX_SENT_RESULT_BYTES = 128 << 10


class Host:
    """The host is the member `player` of its own router, like any other."""

    def __init__(
        self,
        spec: GameSpec,
        config: m.MatchConfig,
        keyring: Keyring,
        log: Log,
        player: int,
        term: Term,
        endpoint: Endpoint,
    ) -> None:
        clock = endpoint.clock
        self.router = Router(config, log, player, term, keyring, partial(validate, spec), clock.now)
        self.membership = self.router.membership
        # The link to the owner of this host's seat, once that player has come for it.
        self.seat_owner: Link | None = None
        self._keyring = keyring
        self._clock = clock
        self._entropy = endpoint.entropy
        self._drops = endpoint.drops
        self._transfers = Transfers(self.router, clock)
        self._files = FileCheck(self.router)
        self._vote = ChecksumVote(
            self.router, self._transfers, read_game_config(config.setup), spec.game_class, self._files, clock
        )
        self._over_at: float | None = None
        self._finish_sent_at: float | None = None
        self._backlog_bytes = math.inf

    def admit_self(self, key: KeyPair, name: str, *, resumes: bool) -> tuple[LocalLink, m.Welcome]:
        """The host's own end of its link, and its welcome. One that `resumes` has the game and the whole log."""
        link = LocalLink()
        joiner = Joiner(link.other, key.public, name, True, m.Request(signing_key=Signer(key).public))
        member = self.router.welcome(
            joiner, self.router.host, resumes_at=self.router.log.end if resumes else None
        )
        if resumes:
            self._take_back(member, self.router.log.end)
        welcome = m.read_from_router(link.take_first())
        assert isinstance(welcome, m.Welcome)
        return link, welcome

    def admit(self, joiner: Joiner, status: m.ElectionStatus | None = None) -> None:
        """`status` is that of a peer which followed an earlier host. Raises RefusalError."""
        router = self.router
        if self._over_at is not None and status is None:
            raise RefusalError(EndReason.finished, "the match is over")
        # A peer that seeks a host may have passed admission long ago, with an invite that a kick has ended since.
        if (
            not self.membership.is_known(joiner.key)
            and self._keyring.keys
            and joiner.kicks != self._keyring.keys.kicks
        ):
            raise RefusalError(
                EndReason.refused, "this invite has been replaced. Ask the host for the new one."
            )
        player = self.membership.choose(joiner)
        resumes = status and status.has_game and router.log.continues(status.log_epoch, status.log_end)
        resumes_at = status.log_end if status and resumes else None
        member = router.welcome(
            joiner, player, resumes_at=resumes_at, since_term=status.term if status else b""
        )
        if resumes_at is not None:
            self._take_back(member, resumes_at)
        elif router.started:
            self._transfers.load(member)

    def start_once_in(self, players: int, *, build: bool) -> None:
        """With `build` everyone constructs the game. Otherwise the host has loaded a save, and sends it out."""
        router = self.router
        founders = [member for member in router.members if member.player is not None]
        if len(founders) < players:
            return
        if build:
            self.membership.seat_founders()
        for member in router.members:
            if member.phase is Phase.ADMITTED and (build or member.player == router.host):
                member.move(Phase.BUILDING)
                router.start_log(member, build=build)
            else:
                self._transfers.load(member)
        router.start(founders)

    def kick(self, *players: int) -> None:
        """Also replaces keys that any kicked player has held, as an earlier host may not have got to that."""
        for player in players:
            self.router.announce(*self.membership.kick(player))
        keys, kicks = self._keyring.keys, self.membership.seats.kicks
        if keys and keys.kicks != kicks:
            self._keyring.keys = keys.replaced(self._entropy, kicks)

    def poll(self, result: bytes = b"") -> None:
        """`result` is the capture of what the game ended with on this machine, if it has."""
        router = self.router
        self._read()
        for member in router.members:
            if router.lag.needs_checkpoint(member) and not self._vote.is_in_doubt:
                self._vote.discard_game(member)
                self._transfers.load(member)
        self._vote.poll()
        self._transfers.poll(may_start=not self._vote.is_in_doubt)
        if self._vote.outcome and not self._vote.is_explaining:
            self._deliver_finish(self._vote.outcome, result)
        if self._finish_sent_at is None:
            router.seal_due(self._clock.now)

    def seal_last_commands(self) -> bool:
        """Before it closes. Returns whether the players must be given time to receive them."""
        self._read()
        return self._finish_sent_at is None and self.router.seal_last_commands()

    def step_down(self) -> None:
        """For a successor. Those who stayed with this host then look for that one too."""
        for member in self.router.members:
            member.link.close(
                EndReason.timeout, "the match went on under another host. Join again with seat=."
            )

    def close(self, reason: EndReason, message: str, signer: Signer) -> bytes:
        """Closes every link, naming a successor if the match goes on. Returns the payload of those closes."""
        successor = None if self._finish_sent_at is not None else self.membership.successor()
        payload = signer.handover(self.router.term.id, None, *successor) if successor else b""
        for member in self.router.members:
            member.link.close(reason, message, payload)
        return payload

    def _take_back(self, member: Member, log_end: int) -> None:
        """A peer that has the game and needs only the log from `log_end`."""
        state = self.router.log.state
        if member.player in state.absent and member.player != self.router.host:
            member.move(Phase.ABSENT)
        else:
            member.move(Phase.ACTIVE if state.is_present(member.player) else Phase.CATCHING_UP)
        self.router.sequencer.send_log(member, log_end)

    def _read(self) -> None:
        # Reading drops those who have closed, whose last line of chat is still passed on.
        members = self.router.members.copy()
        self.router.read()
        for member in members:
            if member.inbox:
                self._read_inbox(member)

    def _read_inbox(self, member: Member) -> None:
        bodies, member.inbox = member.inbox, []
        try:
            for body in bodies:
                if isinstance(message := messages.read_to_host(body), messages.Say):
                    self._pass_on(member, message)
                elif member.connected:
                    self._vote.handle(member, message)
                    self._transfers.handle(member, message)
                    self._files.handle(member, message)
        except ProtocolError as error:
            if member.phase is not Phase.GONE:
                self.membership.expel(member, error)

    def _pass_on(self, speaker: Member, say: messages.Say) -> None:
        if not speaker.chat_limit.take(self._clock.now):
            self._drops["chat"] += 1
            return
        for member in self.router.members:
            messages.send(member.link, messages.Said(speaker.player, speaker.name or "Spectator", say.line))

    def _deliver_finish(self, finish: messages.Finish, result: bytes) -> None:
        """Tells the others, and the host itself only once they know, since it stops resending when it ends."""
        others = [member for member in self.router.members if member.player != self.router.host]
        awake = self._clock.awake
        if self._over_at is None:
            self._over_at = awake
        if self._finish_sent_at is None:
            if self._transfers.is_repairing_players and awake - self._over_at < LAST_REPAIR_SECONDS:
                return
            self._finish_sent_at = awake
            is_sent = finish.reason is EndReason.finished and len(result) <= MAX_SENT_RESULT_BYTES
            for member in others:
                messages.send(member.link, replace(finish, result=result) if is_sent else finish)
        backlog_bytes = sum(member.link.backlog_bytes for member in others)
        if backlog_bytes < self._backlog_bytes and awake - self._over_at < self.router.config.timeout:
            self._backlog_bytes, self._finish_sent_at = backlog_bytes, awake
        if awake - self._finish_sent_at > FINISH_DELIVERY_SECONDS or not backlog_bytes:
            for member in self.router.members:
                if member.player == self.router.host:
                    messages.send(member.link, finish)
