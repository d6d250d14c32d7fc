"""The `resume=` of `host` and `serve`."""

import os

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.model.declaration import GameSpec
from tickwire.session.arguments import MAX_TICK_RATE
from tickwire.session.files import path_argument, read_save_file
from tickwire.sim.checkpoint import Checkpoint


class Default(int):
    """A default that can be told from the same number when it is passed."""


DEFAULT_TICK_RATE = Default(30)


def save_bytes(resume: object) -> bytes:
    if isinstance(resume, bytes | bytearray | memoryview):
        return bytes(resume)
    if not isinstance(resume, str | os.PathLike):
        raise ArgumentError(
            f"resume= takes the bytes that save() gave, or a path, not {type(resume).__name__}"
        )
    path = path_argument("resume", resume, "world.save")
    try:
        return read_save_file(path)
    except OSError as error:
        raise ArgumentError(
            f"cannot resume from {str(path)!r:.300}: {error.strerror}. "
            "Check the path, or leave out resume= to start a new match."
        ) from None


def require_as_saved(
    spec: GameSpec, saved: Checkpoint, seed: object, options: object, tick_rate: int
) -> None:
    """The game was built from these, and is not built again."""
    if saved.tick_rate > MAX_TICK_RATE:
        raise FormatError("the save is damaged: its tick rate is out of range")
    for argument, differs, kept in (
        ("seed", seed is not None and seed != saved.seed, saved.seed),
        ("options", options is not None and spec.encode_options(options) != saved.options, "other options"),
        ("tick_rate", not isinstance(tick_rate, Default) and tick_rate != saved.tick_rate, saved.tick_rate),
    ):
        if differs:
            raise ArgumentError(f"{argument}= cannot change a saved match, which has {kept}. Leave it out.")
