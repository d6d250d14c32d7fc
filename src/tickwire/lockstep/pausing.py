"""The router's queue of pauses and unpauses, each of which takes a tick of its own."""

from collections import deque

from tickwire.lockstep import messages as m
from tickwire.lockstep.log import Notice, Pause, Unpause
from tickwire.lockstep.member import Member
from tickwire.lockstep.sequencer import Sequencer

# More waiting than this is a key held down.
MAX_PAUSE_REQUESTS = 4


class Pausing:
    """Players may pause to wait for a friend, so a pause waits for no laggard: those are `overruled`."""

    def __init__(self, sequencer: Sequencer, window: int) -> None:
        self.overruled: set[Member] = set()
        self._sequencer = sequencer
        self._log = sequencer.log
        self._window = window
        self._requests: deque[Pause | Unpause] = deque()
        self._pause_tick: int | None = None

    @property
    def is_paused(self) -> bool:
        return self._log.state.paused_by is not None and not self._requests

    def wish(self, wish: Pause | Unpause) -> None:
        requests = self._requests
        will_be_paused = isinstance(requests[-1], Pause) if requests else self.is_paused
        if isinstance(wish, Pause) == will_be_paused:
            return
        if len(requests) < MAX_PAUSE_REQUESTS:
            requests.append(wish)
        else:
            requests.pop()

    def overrule(self, waiting_for: list[Member]) -> None:
        if not self._requests:
            self.overruled.clear()
        elif isinstance(self._requests[0], Pause):
            self.overruled.update(waiting_for)

    def take_notices(self) -> list[Notice]:
        """For the tick that is being sealed."""
        if not self._requests:
            return []
        if isinstance(self._requests[0], Pause) and self._window:
            # Peers may have guessed a whole window ahead. Pausing beyond that takes back none of their ticks.
            if self._pause_tick is None:
                self._pause_tick = self._log.end + self._window - 1
                self._sequencer.broadcast(m.PauseAhead(self._pause_tick + 1))
            if self._log.end < self._pause_tick:
                return []
            self._pause_tick = None
        return [self._requests.popleft()]
