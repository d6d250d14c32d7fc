"""The router's queue of pauses and unpauses, each of which takes a tick of its own."""

from collections import deque
from collections.abc import Callable

from tickwire.lockstep.log import Log, Notice, Pause, Unpause
from tickwire.lockstep.member import Member

# More waiting than this is a key held down. One more cancels the last, so the final wish still holds.
MAX_PAUSE_REQUESTS = 4


class PauseQueue:
    """Players may pause to wait for a friend, so a pause waits for nobody who lags: those are `skipped`."""

    def __init__(self, log: Log) -> None:
        self.skipped: set[Member] = set()
        self._log = log
        self._requests: deque[Pause | Unpause] = deque()

    @property
    def is_paused(self) -> bool:
        return self._log.state.paused_by is not None and not self._requests

    def add(self, request: Pause | Unpause) -> None:
        requests = self._requests
        will_be_paused = isinstance(requests[-1], Pause) if requests else self.is_paused
        if isinstance(request, Pause) == will_be_paused:
            return
        if len(requests) < MAX_PAUSE_REQUESTS:
            requests.append(request)
        else:
            requests.pop()

    def skip(self, lagging: list[Member]) -> None:
        if not self._requests:
            self.skipped.clear()
        elif isinstance(self._requests[0], Pause):
            self.skipped.update(lagging)

    def take_notices(self, prepare_pause: Callable[[], bool]) -> list[Notice]:
        """For the tick that is being sealed."""
        is_due = self._requests and (isinstance(self._requests[0], Unpause) or prepare_pause())
        return [self._requests.popleft()] if is_due else []
