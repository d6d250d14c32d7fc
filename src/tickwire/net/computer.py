"""A virtual computer on which steps and frames take time."""

import math

# Three steps of 1/60 s must reach what is due after 0.05 s, whatever the rounding.
CLOCK_SLACK_SECONDS = 1e-9


class Computer:
    """Its own time runs ahead of the network's while it works, and it sits out updates until that has caught up."""

    def __init__(self) -> None:
        self.step_seconds = self.frame_seconds = 0.0
        self.ahead_seconds = 0.0  # Of the network's clock, in the update that is running.
        self._began_at = self._called_at = self._free_at = -math.inf

    def begin_update(self, now: float) -> bool:
        """False if it is still busy."""
        loop_seconds, self._called_at = now - self._called_at, now
        if now + CLOCK_SLACK_SECONDS < self._free_at:
            return False
        # A late frame begins when the computer is free, and not at the test loop's next turn.
        # Otherwise a step of 17 ms would cost two turns of 1/60 s.
        due_at = self._began_at + loop_seconds if loop_seconds < math.inf else now
        self._began_at = min(now, max(self._free_at, due_at))
        self.ahead_seconds = self._began_at - now
        return True

    def charge_step(self) -> None:
        self.ahead_seconds += self.step_seconds

    def end_update(self, now: float) -> None:
        self._free_at = max(now + self.ahead_seconds, self._began_at + self.frame_seconds)
