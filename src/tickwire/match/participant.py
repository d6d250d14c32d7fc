"""One peer's part in a running match, whoever the host is: plays the log, and answers the host's notes."""

from collections.abc import Callable, Iterable

from tickwire.base.errors import CommandError, EndReason, FormatError, ProtocolError
from tickwire.desync.report import Desync, decode_report
from tickwire.lobby import clean_name
from tickwire.lockstep import messages as m
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_UNSEALED_BYTES, MAX_UNSEALED_COMMANDS
from tickwire.match import notes
from tickwire.match.controls import Controls
from tickwire.match.playhead import Playout
from tickwire.match.settings import read_game_config
from tickwire.match.stalls import StallWatch
from tickwire.match.witness import Stopwatch
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Event, HostChanged, Repaired, Started
from tickwire.replay.recorder import Recorder
from tickwire.sim.world import World, first_checkpoint

# A game that has called `end` waits this long for the host's word that the others ended the same way.
FINISH_WAIT_SECONDS = 3.0


class Peer:
    """`finish` is set once this peer should end, after it has run the ticks that it holds."""

    def __init__(
        self, spec: GameSpec, emit: Callable[[Event], None], recorder: Recorder | None, stopwatch: Stopwatch
    ) -> None:
        self.playhead: Playout | None = None
        # What stays on screen while a spectator loads the match afresh from a new host.
        self.last_shown: Playout | None = None
        self.started = False
        self.finish: notes.Finish | None = None
        # The game of a resumed save, until the match starts.
        self.saved_world: World | None = None
        self.controls = Controls(spec)
        self._spec = spec
        self._deliver = emit
        self._recorder = recorder
        self._stopwatch = stopwatch
        self._stalls = StallWatch()
        self._busy_at = 0.0
        self._has_news = False

    @property
    def has_loaded(self) -> bool:
        return self.started or (self.playhead is not None and self.playhead.world is not None)

    def can_play(self, follower: Follower) -> bool:
        running = self.playhead is not None and self.playhead.started and not self.playhead.has_ended
        return running and follower.player is not None and self.finish is None

    def send(self, follower: Follower, payload: bytes) -> None:
        if not follower.outbox.has_room(payload):
            raise CommandError(
                f"{MAX_UNSEALED_COMMANDS:,} commands or {MAX_UNSEALED_BYTES >> 20} MB are already waiting for "
                "their tick. Call update() and send this one later."
            )
        follower.submit(payload, self._stamp(follower))

    def send_input(self, follower: Follower, *, urgent: bool) -> None:
        if self.can_play(follower):
            self.controls.send(follower, self._stamp(follower), urgent=urgent)

    def read(self, follower: Follower, messages: Iterable[bytes], now: float) -> None:
        for message in follower.read(messages, now):
            self._has_news = True
            if isinstance(message, m.LogStart):
                self._begin(follower, message)
            else:
                self._answer(notes.read_from_host(message.body))

    def play(self, follower: Follower, now: float, awake: float) -> None:
        playhead, config = self.playhead, follower.config
        if playhead is None:
            return
        if config.window and playhead.target(now) > playhead.present:
            # The last chance for input to take effect exactly `delay` ticks on.
            self.send_input(follower, urgent=True)
        playhead.advance(now)
        log = follower.log
        if playhead.has_ended:
            follower.report(log.end, log.end + config.window + 1, now)
        else:
            follower.report(playhead.state.tick, self._stamp(follower), now)
        log.forget_before(min(follower.lag_report.stable, playhead.oldest_tick_needed))
        # The host stays until every player has the last tick or has timed out.
        if not playhead.has_ended or playhead.is_loading or self._has_news or follower.is_host:
            self._busy_at, self._has_news = awake, False
        if self.finish is None and awake - self._busy_at > FINISH_WAIT_SECONDS:
            self.finish = notes.Finish(EndReason.finished, "the game has ended")
        if self.started and (event := self._stalls.observe(follower, playhead.is_held_by_window, now)):
            self._deliver(event)

    def meet_new_host(self, welcome: m.Welcome) -> None:
        if self.started:
            self._deliver(HostChanged(welcome.host))
        if self.playhead and welcome.resumes:
            self.playhead.keep_own_game()
        elif self.playhead:
            if self.playhead.world:
                # It ran ticks that the new host never saw, and its recording cannot go on from those.
                self.finish_recording(EndReason.timeout)
            self.last_shown = self.playhead if self.playhead.started else self.last_shown
            self.playhead = None

    def finish_recording(self, reason: EndReason) -> None:
        if self._recorder:
            playhead = self.playhead
            if playhead and playhead.audit and not playhead.is_loading and reason is not EndReason.desync:
                playhead.audit.record_unsettled()
            self._recorder.finish(reason)
            self._recorder = None

    def _stamp(self, follower: Follower) -> int:
        assert self.playhead is not None
        return self.playhead.present + follower.config.run_ahead

    def _emit(self, event: Event) -> None:
        if not (isinstance(event, Started) and self.started):
            self.started = True
            self._deliver(event)

    def _begin(self, follower: Follower, begin: m.LogStart) -> None:
        if self.playhead:
            raise ProtocolError("it began the match twice")
        self.playhead = Playout(self._spec, follower, self._emit, self._recorder, self._stopwatch)
        self.playhead.on_seated = self.controls.forget_sent
        if self.saved_world:
            self.playhead.load(self.saved_world)
            self.saved_world = None
        elif begin.build:
            self.playhead.load(self._build(follower, begin))

    def _build(self, follower: Follower, begin: m.LogStart) -> World:
        charter = read_game_config(follower.config.setup)
        try:
            self._spec.decode_options(charter.options)
        except CommandError as error:
            raise ProtocolError(f"it sent invalid options ({error})") from None
        if begin.state.tick:
            raise ProtocolError("it began a new game in the middle")
        checkpoint = first_checkpoint(
            self._spec,
            seed=charter.seed,
            tick_rate=follower.config.tick_rate,
            options=charter.options,
            players={player: clean_name(seat.name) for player, seat in begin.state.present().items()},
            host=begin.state.host,
        )
        return World(self._spec, checkpoint)

    def _answer(self, note: notes.FromHost) -> None:
        playhead = self.playhead
        match note:
            case notes.Finish():
                self.finish = note
            case notes.DesyncReport(report) if self.started:
                self._deliver(self._desync(report))
            case notes.RepairDone(tick, players) if self.started:
                self._deliver(Repaired(tick, players))
            case notes.ChecksumRequest() | notes.StateRequest() | notes.StateDump() if (
                playhead and playhead.audit
            ):
                playhead.audit.answer(note)
            case notes.CheckpointRequest() | notes.CheckpointOffer() | notes.CheckpointData() if playhead:
                if world := playhead.loader.hear(note):
                    playhead.load(world)
            case notes.KeepState() if playhead and playhead.world:
                playhead.keep_own_game()

    def _desync(self, data: bytes) -> Desync:
        try:
            report = decode_report(data, self._spec.game_class)
        except FormatError as error:
            raise ProtocolError(f"it sent an invalid report ({error})") from None
        return Desync(report.tick, report.players, report)
