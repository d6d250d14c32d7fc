"""FRAME: the world as a delta against a frame that the client has acknowledged.

docs/wire-snapshots.md has the layout.
"""

import math
from typing import NamedTuple

from tickwire.base.errors import ProtocolError
from tickwire.base.varints import Cursor, unzigzag, varints, zigzag
from tickwire.snapshot.baselines import Baseline
from tickwire.snapshot.comparison import Comparison
from tickwire.snapshot.delta import DeltaCodec, Encoded
from tickwire.snapshot.messages import FRAME, MODEL, Channel
from tickwire.snapshot.models import Learner, Model
from tickwire.snapshot.schema import Snapshot

# Frames that either end keeps as possible baselines: a second's worth at 60 a second.
MAX_FRAMES_KEPT = 64
# A client that leaves a frame unacknowledged for longer than any playable round trip is only probed.
MAX_UNACKNOWLEDGED_SECONDS = 1.25
# So is one whose link has queued frames for this long beyond its best round trip, if they are enough bytes
# to be the cause.
MAX_QUEUE_SECONDS = 0.35
_QUEUE_BYTES = 4096
_PROBE_SECONDS = 0.5
# Two thousand ticks a second for thousands of years, and far from overflowing the codec's arithmetic.
MAX_TICK = 1 << 48
# The one in use, the one just acknowledged and the one after it.
MAX_MODELS_KEPT = 3

_CHECKSUM_BYTES = 2


class Frame(NamedTuple):
    snapshot: Snapshot
    input_held: int
    avatar: int | None


class _Sent(NamedTuple):
    result: Baseline
    at: float
    size_bytes: int


class SharedEncoder:
    """For clients that see the same: encodes once for each baseline and model, and learns as it goes."""

    def __init__(self, codec: DeltaCodec) -> None:
        self._codec = codec
        self._learner = Learner()
        self._encodings: dict[tuple[bytes, int], Encoded] = {}
        self._comparisons: dict[int, Comparison] = {}
        self._model_messages: dict[int, bytes] = {}
        self._sends = 0

    @property
    def model(self) -> Model:
        return self._learner.model

    def encode(self, view: Snapshot, baseline: Baseline | None, model: Model) -> Encoded:
        baseline = baseline or self._codec.empty
        key = baseline.digest, model.number
        if key not in self._encodings:
            # Clients that see the same hold the same entities for a tick, whichever frames they missed.
            if baseline.tick not in self._comparisons:
                self._comparisons[baseline.tick] = self._codec.compare(view, baseline)
            self._encodings[key] = self._codec.write(self._comparisons[baseline.tick], baseline, model)
        return self._encodings[key]

    def model_message(self, held: Model) -> bytes:
        if held.number not in self._model_messages:
            self._model_messages[held.number] = bytes([MODEL]) + self.model.changes_since(held)
        return self._model_messages[held.number]

    def finish_send(self) -> None:
        """One encoding of each send is learnt from, in turn, since the others say much the same."""
        if self._encodings:
            self._sends += 1
            sample = list(self._encodings.values())[self._sends % len(self._encodings)]
            self._learner.observe(sample.contexts, sample.symbols)
        self._encodings.clear()
        self._comparisons.clear()
        self._model_messages.clear()


class FrameSender:
    """The server's record of what one client holds."""

    def __init__(self, channel: Channel, encoder: SharedEncoder) -> None:
        self.encoder = encoder
        self._channel = channel
        self._baseline: Baseline | None = None
        self._unacknowledged: dict[int, _Sent] = {}
        self._model = self._offered_model = Model()
        self._best_rtt = math.inf
        self._last_sent = -math.inf

    def acknowledge(self, tick: int | None) -> None:
        """None says that the client needs a whole frame."""
        if tick is None:
            self._baseline = None
        elif tick in self._unacknowledged:
            self._baseline = self._unacknowledged[tick].result
            self._unacknowledged = {n: sent for n, sent in self._unacknowledged.items() if n > tick}

    def acknowledge_model(self, number: int) -> None:
        if number == self._offered_model.number:
            self._model = self._offered_model

    def unacknowledged_seconds(self, now: float) -> float:
        return next((now - sent.at for sent in self._unacknowledged.values()), 0.0)

    def ready(self, now: float) -> bool:
        """False while the client or its link cannot keep up. Skipping costs nothing: the next delta covers it."""
        self._best_rtt = min(self._best_rtt, self._channel.rtt)
        waited = self.unacknowledged_seconds(now)
        sizes = (sent.size_bytes for sent in self._unacknowledged.values())
        queued = waited > self._best_rtt + MAX_QUEUE_SECONDS and sum(sizes) > _QUEUE_BYTES
        behind = queued or waited > MAX_UNACKNOWLEDGED_SECONDS or len(self._unacknowledged) >= MAX_FRAMES_KEPT
        if self._channel.busy:
            return not behind and self._baseline is not None
        return not behind or now - self._last_sent >= _PROBE_SECONDS

    def message(self, frame: Frame, now: float) -> bytes:
        tick = frame.snapshot.tick
        encoded = self.encoder.encode(frame.snapshot, self._baseline, self._model)
        if len(self._unacknowledged) >= MAX_FRAMES_KEPT:
            del self._unacknowledged[next(iter(self._unacknowledged))]
        self._unacknowledged[tick] = _Sent(encoded.result, now, len(encoded.data))
        self._last_sent = now
        distance = tick - self._baseline.tick if self._baseline else 0
        avatar = 0 if frame.avatar is None else zigzag(frame.avatar) + 1
        header = varints(FRAME, tick, distance, self._model.number, frame.input_held, avatar)
        return header + encoded.result.digest[:_CHECKSUM_BYTES] + encoded.data

    def offer_model(self) -> None:
        """Sends the newest model, once the one before it is acknowledged."""
        if self._offered_model is self._model and self.encoder.model.number > self._model.number:
            self._channel.send_bulk(self.encoder.model_message(self._model))
            self._offered_model = self.encoder.model


class UselessFrameError(ProtocolError):
    """A frame that may be well formed, but cannot be used. The text is the name of its drop counter."""


class FrameReceiver:
    """The client's decoded frames and models. `tick` is the newest frame's, or 0."""

    def __init__(self, codec: DeltaCodec) -> None:
        self.tick = 0
        self.needs_whole = True
        self._codec = codec
        self._baselines: dict[int, Baseline] = {}
        self._models = [Model()]

    def receive_model(self, message: bytes) -> int:
        """Returns the number to acknowledge."""
        model = self._models[-1].changed_by(message[1:])
        if model.number > MAX_TICK:
            raise ProtocolError("a model's number is out of range")
        self._models = [*self._models, model][-MAX_MODELS_KEPT:]
        return model.number

    def receive(self, message: bytes) -> Frame:
        """Raises ProtocolError, and keeps nothing, unless the frame is newer than the last and decodes."""
        cursor = Cursor(message, 1)
        tick, distance, model_number, input_held, avatar = (cursor.varint() for _ in range(5))
        checksum = cursor.take(_CHECKSUM_BYTES)
        if tick > MAX_TICK or avatar > 1 << 64:
            raise ProtocolError("a number in the header is out of range")
        if tick <= self.tick:
            raise UselessFrameError("stale_frame")
        model = next((model for model in self._models if model.number == model_number), None)
        baseline = self._baselines.get(tick - distance) if distance else self._codec.empty
        if model is None:
            raise UselessFrameError("unknown_model")
        if baseline is None:
            self.needs_whole = True
            raise UselessFrameError("unknown_baseline")
        result = self._codec.decode(cursor.rest(), tick, baseline, model)
        if not result.digest.startswith(checksum):
            self.needs_whole = True
            raise ProtocolError("the frame does not match its checksum")
        self.tick, self.needs_whole = tick, False
        # The server never goes back to an older baseline, but it may stay with this one for long.
        newer = [kept for kept in self._baselines.values() if kept.tick > baseline.tick]
        self._baselines = {kept.tick: kept for kept in (baseline, *newer[-MAX_FRAMES_KEPT:], result)}
        return Frame(result.snapshot, input_held, unzigzag(avatar - 1) if avatar else None)
