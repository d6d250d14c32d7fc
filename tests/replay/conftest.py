import errno
import io

import pytest

from tickwire.session import recording


@pytest.fixture
def full_disk(monkeypatch):
    """Gives recordings a disk that takes a few bytes at a time, and fails once when it is full."""

    def install(room_bytes):
        class Cramped(io.FileIO):
            failed = False

            def write(self, data):
                if self.tell() == room_bytes and not self.failed:
                    self.failed = True
                    raise OSError(errno.ENOSPC, "No space left on device")
                return super().write(data if self.failed else data[: min(50, room_bytes - self.tell())])

        monkeypatch.setattr(
            recording, "open", lambda path, mode, buffering: Cramped(path, mode), raising=False
        )

    return install
