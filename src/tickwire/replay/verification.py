"""Runs a recorded match again and compares it with the checksums taken at the time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tickwire.base.errors import StepError
from tickwire.model.commands import is_input
from tickwire.model.declaration import GameSpec
from tickwire.replay.reader import Recording
from tickwire.replay.records import shorten
from tickwire.replay.runner import FittedRecording, Runner
from tickwire.sim.digests import combine
from tickwire.state import checksum


@dataclass
class Verification:
    """Ticks are `tick.number`s. What went wrong did so after `last_equal_tick`, by `differing_tick` at the latest."""

    last_equal_tick: int | None = None
    differing_tick: int | None = None
    # Whether all machines had confirmed the checksum that differs, or it was the recorder's alone.
    agreed: bool = False
    # Words for what the recorded checksums cover, and today's cannot.
    lost: str | None = None
    error: StepError | None = None
    # Of the game after the last tick, if it got that far.
    checksum: int | None = None


def verify(
    recording: Recording, spec: GameSpec, on_tick: Callable[[], object] = lambda: None
) -> Verification:
    fitted = FittedRecording(recording, spec)
    runner, verification = Runner(fitted, fitted.checkpoint(recording.first.tick)), Verification()

    def play_to(tick: int) -> Any:
        while runner.world.tick < tick:
            runner.step()
            on_tick()
        return runner.world.game

    try:
        for check, recorded in recording.checks():
            equal_before = verification.last_equal_tick
            digests = []
            for tick, short_digest in recorded:
                digests.append((tick, fitted.code.checksum(play_to(tick + 1))))
                if shorten(digests[-1][1]) != short_digest:
                    lost = fitted.code.lost or fitted.code.old_caches
                    return Verification(verification.last_equal_tick, tick, check.agreed, lost)
                verification.last_equal_tick = tick
            if combine(digests) != check.combined:
                # A wrong checksum has the right 16 bits once in 65,536 times. Any of these ticks may be it.
                return Verification(equal_before, verification.last_equal_tick, check.agreed)
        verification.checksum = checksum(play_to(recording.ticks))
    except StepError as error:
        verification.error = error
    except SystemExit as exit_:
        # Left alone, a game's `sys.exit()` would end the check with the status of a pass.
        tick = runner.world.tick
        sent = next(fitted.tick_inputs(tick)).payloads
        commands = tuple((player, spec.decode(data)) for player, data in sent if not is_input(data))
        verification.error = StepError(tick, commands)
        verification.error.__cause__ = exit_
    return verification
