"""The paths that users pass, and files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tickwire.base.errors import ArgumentError
from tickwire.sim.checkpoint import MAX_CHECKPOINT_BYTES


def path_argument(argument: str, value: object, example: str) -> Path:
    """Absolute, since the game may change its working directory."""
    if (
        not isinstance(value, str | os.PathLike)
        or not isinstance(name := os.fspath(value), str)
        or not name
        or "\0" in name
    ):
        raise ArgumentError(f'{argument}= must be a path, such as "{example}", not {value!r:.80}')
    return Path(os.path.abspath(os.path.expanduser(name)))


def unused_path(path: Path) -> Path:
    """`match.replay`, or else `match-2.replay` and so on."""
    candidates = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(each for each in candidates if not os.path.lexists(each))


def read_save_file(path: Path) -> bytes:
    """Of a longer file, only enough to refuse it."""
    with path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_CHECKPOINT_BYTES))


@contextmanager
def scratch_file(beside: Path, data: bytes) -> Iterator[Path]:
    """A new file that holds `data` on disk and that its owner alone can read. Give it its name within the block."""
    descriptor, name = tempfile.mkstemp(prefix=f".{beside.name[:100]}.", dir=beside.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
