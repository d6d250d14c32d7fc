"""One machine's part in a running match, whoever the host is: it plays the log and answers the host."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec.structs import replace

from tickwire.base.errors import CommandError, EndReason, FormatError, ProtocolError, StateError
from tickwire.base.text import printable
from tickwire.desync.fingerprints import fingerprints_of
from tickwire.desync.report import Desync, decode_report
from tickwire.lobby import Admission, JoinAttempt, Target, clean_name
from tickwire.lockstep import messages as m
from tickwire.lockstep.election import handover_in
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_UNSEALED_BYTES, MAX_UNSEALED_COMMANDS
from tickwire.lockstep.link import Link
from tickwire.lockstep.log import LogState
from tickwire.lockstep.mesh import Mesh
from tickwire.match import messages
from tickwire.match.peer.diagnosis import Examiner, Question
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.playout import Playout
from tickwire.match.peer.stalls import StallWatch
from tickwire.match.settings import read_game_config
from tickwire.model.commands import is_input
from tickwire.model.events import Chat, Event, FilesDiffer, HostChanged, Repaired, Started
from tickwire.sim.world import World, first_checkpoint
from tickwire.state import restore
from tickwire.transport import Address, fingerprint

# A game that has called `end` waits this long for the host's word that the others ended the same way.
FINISH_WAIT_SECONDS = 3.0
# Desyncs whose reports are still being worked out. More are told only once they are explained.
MAX_UNEXPLAINED = 64


class Peer:
    """It outlives any one host. `saved_world` is the game of a resumed save."""

    def __init__(
        self, me: LocalPlayer, link: Link, welcome: m.Welcome, saved_world: World | None = None
    ) -> None:
        self.me = me
        self.follower = Follower(link, welcome)
        self.mesh = Mesh(self.dial)
        me.keyring.locked, me.keyring.public = welcome.config.locked, welcome.config.public
        me.keyring.screened = welcome.config.screened
        if me.keyring.screened and not me.keyring.admit:
            # It keeps the name that `admit` gave it, even as the host.
            me.name = ""
        # Any player may have to succeed the host, and a spectator waits for that player's call.
        self.admission = Admission(me.endpoint, me.keyring, me.spec.identity(), me.is_own_network, me.key)
        self.admission.set_hosting(self.follower.is_host)
        self.playout: Playout | None = None
        self.started = False
        # What stays on screen while the match is loaded afresh, after an absence or from a new host.
        self._last_shown: Playout | None = None
        self._commands_after_last_shown: list[tuple[int, bytes]] = []
        self._saved_world = saved_world
        self._finish: messages.Finish | None = None
        self._stalls = StallWatch()
        self._busy_at = 0.0
        self.examiner = Examiner(me)
        # By diagnosis, the events that stand in for those that the host has yet to finish.
        self._unexplained: dict[int, Desync] = {}
        self._send_files(is_joining=True)

    @property
    def shown(self) -> Playout | None:
        return self.playout if self.playout and self.playout.started else self._last_shown

    @property
    def has_game(self) -> bool:
        return self.playout is not None and self.playout.world is not None

    @property
    def can_play(self) -> bool:
        running = self.playout is not None and self.playout.started and not self.playout.has_ended
        return running and self.follower.player is not None and self._finish is None

    @property
    def finish(self) -> messages.Finish | None:
        """Why this peer is to end. None while its link is open, or if a new host may yet be found."""
        closure = self.follower.link.closure
        if self._finish or closure is None:
            return self._finish
        may_dial_again = self.follower.config.plays_on and closure.payload != m.FINAL
        is_lost = closure.reason is EndReason.timeout and (may_dial_again or not closure.by_peer)
        if (is_lost or handover_in(closure)) and self.playout and not self.playout.has_ended:
            return None
        return messages.Finish(closure.reason, closure.message)

    @property
    def result_capture(self) -> bytes:
        """Empty until the game has ended here, and while it is being repaired."""
        playout = self.playout
        return (playout and not playout.is_loading and playout.world and playout.world.result_capture) or b""

    def result(self) -> object:
        """Of this machine's own game, or else the host's."""
        if (world := self.playout and self.playout.world) and world.ended:
            return world.result
        if self._finish and self._finish.result:
            with suppress(FormatError, StateError):
                return restore(self._finish.result, self.me.spec.game_class)
        return None

    def player_with(self, key: bytes) -> int | None:
        entries = self.follower.player_list.players.items()
        return next((player for player, entry in entries if entry.key == key), None)

    def is_known(self, key: bytes) -> bool:
        return self.player_with(key) is not None or key in self.follower.player_list.spectators

    def commands_after(self, world: World) -> list[tuple[int, bytes]]:
        """Those known here that the shown game, which is `world`, has yet to run."""
        if self.shown is not self.playout:
            return self._commands_after_last_shown
        log = self.follower.log
        sealed = (command for each in log.since(max(world.tick, log.start)) for command in each.commands)
        waiting = () if world.ended else (*sealed, *self.follower.unsealed())
        return [(player, data) for player, data in waiting if not is_input(data)]

    def send(self, payload: bytes) -> None:
        if not self.follower.outbox.has_room(payload):
            raise CommandError(
                f"{MAX_UNSEALED_COMMANDS:,} commands or {MAX_UNSEALED_BYTES >> 20} MB are already waiting for "
                "their tick. Call update() and send this one later."
            )
        self.follower.submit(payload, self._stamp())

    def send_input(self, *, urgent: bool) -> None:
        if self.can_play:
            self.me.input.send(self.follower, self._stamp(), self.me.clock.now, urgent=urgent)

    def chat(self, text: str) -> bool:
        if line := self.me.chat.say(text, self.me.clock.now):
            messages.send(self.follower.link, messages.Say(line))
        return line is not None

    def seconds_to_next_tick(self) -> float:
        """Infinite if that tick waits for a message."""
        playout = self.playout
        if playout is None or (playout.has_ended and not playout.loader.incoming):
            return math.inf
        if playout.backlog or playout.loader.incoming or self.examiner.is_busy:
            return 0.0
        if playout.world is None or playout.present >= playout.runner.limit():
            return math.inf
        return self.follower.seconds_to_tick(playout.present + 1, self.me.clock.now)

    def follow_only(self) -> None:
        """In place of `play`, for a peer that is leaving. It runs no tick, and nobody is to wait for it."""
        self.read(self.follower.link.receive())
        self._report_all_done()

    def read(self, received: Iterable[bytes]) -> None:
        for message in self.follower.read(received, self.me.clock.now):
            self._busy_at = self.me.clock.awake
            if isinstance(message, m.LogStart):
                self._start_log(message)
            else:
                self._handle(messages.read_from_host(message.body))
        if not self.follower.is_host and (keys := self.follower.player_list.keys):
            self.me.keyring.keys = keys

    def play(self) -> None:
        follower, now, awake = self.follower, self.me.clock.now, self.me.clock.awake
        self.read(follower.link.receive())
        playout, log = self.playout, follower.log
        if playout is None:
            return
        if playout.runner.sends_input_before_each_tick and playout.target(now) > playout.present:
            self.send_input(urgent=True)
        first_tick = playout.state.tick
        playout.advance(now)
        if self._last_shown and playout.started:
            self._last_shown, self._commands_after_last_shown = None, []
        # A state too large to check on every tick is not checked and examined in one update.
        every = playout.state.check_every
        has_checked = every > 1 and -first_tick % every < playout.state.tick - first_tick
        self.examiner.poll(follower.link, is_short_of_time=has_checked)
        if playout.has_ended:
            self._report_all_done()
        else:
            follower.report(playout.state.tick, self._stamp(), playout.backlog, now)
        log.forget_before(min(follower.lag_report.stable, playout.oldest_tick_needed))
        # The host stays until every player has the last tick or has timed out.
        if not playout.has_ended or playout.is_loading or follower.is_host or self._unexplained:
            self._busy_at = awake
        if self._finish is None and awake - self._busy_at > FINISH_WAIT_SECONDS:
            self._finish = messages.Finish(EndReason.finished, "the game has ended")
        if self.started and (event := self._stalls.observe(follower, playout.runner.is_held_by_window, now)):
            self._emit(event)

    def change_host(self, link: Link, welcome: m.Welcome) -> None:
        self.drop_diagnoses()
        if self.started and welcome.host != self.follower.host:
            self._emit(HostChanged(welcome.host))
        if self.follower.is_host:
            self.me.chat.doubt_since(self.me.clock.now - self.follower.config.timeout)
        if not welcome.resumes and (shown := self.shown) and shown.world:
            self._commands_after_last_shown = self.commands_after(shown.world)
        self.follower.attach(link, welcome)
        self.admission.set_hosting(self.follower.is_host)
        self._send_files(is_joining=False)
        for line in self.me.chat.unconfirmed:
            messages.send(link, messages.Say(line))
        if self.playout and welcome.resumes:
            self.playout.keep_own_game()
        elif self.playout:
            if self.playout.world:
                self._stop_recording()
            self._last_shown, self.playout = self.shown, None

    def drop_diagnoses(self) -> None:
        """No report is coming, so the player is told what little is known."""
        self.examiner.forget()
        unexplained, self._unexplained = self._unexplained, {}
        for desync in unexplained.values():
            self._emit(desync)

    def finish_recording(self, reason: EndReason) -> None:
        playout = self.playout
        if recorder := self.me.recorder:
            if playout and playout.reporter and not playout.is_loading and reason is not EndReason.desync:
                playout.reporter.record_unsettled()
            recorder.finish(reason)
            self.me.recorder = None

    def dial(self, address: Address, key: bytes, status: Callable[[], m.ElectionStatus]) -> JoinAttempt:
        """Another peer, which must prove `key`. The token vouches for a newcomer that it has not heard of."""
        keys = self.me.keyring.keys
        request = m.Request(
            spectate=self.follower.player is None, session_number=self.follower.session_number
        )
        target = Target((address,), fingerprint(key), keys.token if keys else None)
        return self.me.dial(target, None, lambda: replace(request, migrating=status()))

    def tail(self, request: m.TailRequest) -> m.Tail:
        log = self.follower.log
        ticks = log.since(request.log_end) if log.continues(request.log_epoch, request.log_end) else []
        return m.Tail(ticks, self.follower.prove_log(self.me.signer))

    def _send_files(self, *, is_joining: bool) -> None:
        messages.send(self.follower.link, messages.Files(fingerprints_of(self.me.files), is_joining))

    def _stamp(self) -> int:
        assert self.playout is not None
        return self.playout.present + self.playout.runner.lead()

    def _report_all_done(self) -> None:
        end = self.follower.log.end
        self.follower.report(end, end + self.follower.config.window + 1, 0, self.me.clock.now)

    def _stop_recording(self) -> None:
        if self.me.recorder:
            self.me.recorder.stop("this machine lost touch with the match, and had to load it afresh")
            self.me.recorder = None

    def _emit(self, event: Event) -> None:
        if not (isinstance(event, Started) and self.started):
            self.started = True
            self.me.events.append(event)

    def _start_log(self, start: m.LogStart) -> None:
        if self.playout:
            raise ProtocolError("it began the match twice")
        self.playout = Playout(
            self.me,
            self.follower,
            self.examiner,
            self._emit,
            self._last_shown.state if self._last_shown else None,
        )
        world, self._saved_world = self._saved_world, None
        if world or start.build:
            self.playout.load(world or self._build(start.state))

    def _build(self, state: LogState) -> World:
        spec, config = self.me.spec, self.follower.config
        game_config = read_game_config(config.setup)
        try:
            spec.decode_options(game_config.options)
        except CommandError as error:
            raise ProtocolError(f"it sent invalid options ({error})") from None
        if state.tick:
            raise ProtocolError("it began a new game in the middle")
        checkpoint = first_checkpoint(
            spec,
            seed=game_config.seed,
            tick_rate=config.tick_rate,
            options=game_config.options,
            players={player: clean_name(seat.name) for player, seat in state.present().items()},
            host=state.host,
        )
        return World(spec, checkpoint)

    def _handle(self, message: messages.FromHost) -> None:
        playout = self.playout
        match message:
            case messages.Finish():
                self._finish = message
            case messages.Said(player, name, line):
                if (text := self.me.chat.hear(player, line)) is not None:
                    self.me.events.append(Chat(player, clean_name(name), text))
            case messages.OtherFiles(player, files):
                self.me.events.append(FilesDiffer(player, tuple(map(printable, files))))
            case messages.DesyncReport(number, report, True) if self.started:
                self._unexplained.pop(number, None)
                self._emit(self._desync(report))
            case messages.DesyncReport(number, report) if (
                self.started and len(self._unexplained) < MAX_UNEXPLAINED
            ):
                self._unexplained[number] = self._desync(report)
            case messages.RepairDone(tick, players) if self.started:
                self._emit(Repaired(tick, players))
            case messages.KeepState() if playout and playout.world:
                playout.keep_own_game()
            case _ if isinstance(message, Question):
                self.examiner.handle(
                    playout.reporter.history if playout and playout.reporter else None, message
                )
            case _ if playout and (world := playout.loader.handle(message)):
                playout.load(world)

    def _desync(self, data: bytes) -> Desync:
        try:
            report = decode_report(data, self.me.spec.game_class)
        except FormatError as error:
            raise ProtocolError(f"it sent an invalid report ({error})") from None
        return Desync(report.tick, report.players, self.examiner.complete(report, self.follower.player))
