"""What the two ends of the snapshot mode have in common."""

from abc import ABC, abstractmethod
from typing import Self

from tickwire.model.events import Ended, Event
from tickwire.session.io import SessionIO


class End(ABC):
    """A wire, an ending, and `with`."""

    _io: SessionIO
    _ending: Ended | None = None
    _ending_told = False

    @property
    def active(self) -> bool:
        return self._ending is None

    def update(self) -> list[Event]:
        """Reads, does what is due and writes. It never blocks. `Ended` is the last event."""
        events = self._update(self._io.read()) if self.active else []
        if self._ending is None:
            self._io.write()
        elif not self._ending_told:
            self._ending_told = True
            events.append(self._ending)
        return events

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _update(self, now: float) -> list[Event]: ...

    def _end(self, ending: Ended) -> None:
        self._ending = self._ending or ending
        self._io.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
