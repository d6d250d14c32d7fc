"""What a path is like: its round trip, its loss, and so how often a small message is repeated."""

# Loss is a mean over about this many packets: enough to tell 5% from 2%.
LOSS_MEMORY_PACKETS = 256
# A longer run of losses is an outage, which says nothing about the packets to come.
MAX_COUNTED_RUN_PACKETS = 12
BURST_MEMORY_LOSSES = 32
# Bursts are rare, so the mean loss forgets them too soon.
BURST_MEMORY_SECONDS = 20.0

LOW_LOSS = 0.02
HIGH_LOSS = 0.10
HIGH_LOSS_COPIES = 4
# In effect, until it is acknowledged.
BURST_COPIES = 16


class PathQuality:
    def __init__(self, rtt: float) -> None:
        self.rtt = rtt
        self.rtt_deviation = rtt / 8
        self.loss = 0.0
        self._rtt_samples = 1
        self._packets = 16  # Not zero, so that the first loss does not read as 100%.
        self._losses = 6
        self._last_lost = -2
        self._run_packets = 0
        self._loss_after_loss = 0.0
        self._bursty_until = float("-inf")

    def sample_rtt(self, rtt: float) -> None:
        if self._rtt_samples < 8:
            self._rtt_samples += 1
        error = rtt - self.rtt
        # One packet that waited for a frozen peer must not move the estimate far.
        if error > self.rtt + 0.1:
            error = self.rtt + 0.1
        self.rtt += error / self._rtt_samples
        self.rtt_deviation += (abs(error) - self.rtt_deviation) / 8

    def count_arrivals(self, count: int) -> None:
        self._packets = packets = self._packets + count
        if self.loss:
            self.loss *= (1 - 1 / min(packets, LOSS_MEMORY_PACKETS)) ** count

    def count_loss(self, sequence: int, now: float, *, under_load: bool) -> None:
        """A run of losses `under_load` says more about a full queue than about the path."""
        follows = sequence == self._last_lost + 1
        self._last_lost = sequence
        self._run_packets = self._run_packets + 1 if follows else 1
        if self._run_packets > MAX_COUNTED_RUN_PACKETS:
            return
        self._packets += 1
        self.loss += (1 - self.loss) / min(self._packets, LOSS_MEMORY_PACKETS)
        if not under_load:
            self._losses = min(self._losses + 1, BURST_MEMORY_LOSSES)
            self._loss_after_loss += (follows - self._loss_after_loss) / self._losses
            # Were losses independent, the two shares would be equal.
            bursty = self._loss_after_loss > 0.2 + 1.25 * self.loss
            self._bursty_until = now + BURST_MEMORY_SECONDS * bursty

    def copies(self, now: float) -> int:
        if now < self._bursty_until:
            return BURST_COPIES
        # Assume two losses more than were seen, which is cautious while little is known.
        loss = self.loss + 2 / self._packets
        return 2 if loss < LOW_LOSS else 3 if loss < HIGH_LOSS else HIGH_LOSS_COPIES
