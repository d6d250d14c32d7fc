"""FRAME: the world as a delta against a frame that the client holds. See docs/internals/wire-snapshots.md.

Each FRAME names its baseline. Decoding onto the last frame *received*, as the original FRAME / USERFRAME article does,
goes wrong whenever a value changes and changes back while an acknowledgement is in flight. Only a frame that decoded
and matched its checksum is acknowledged. A frame that takes the bulk lane is sure to arrive, so it is the baseline at
once, and a mass spawn is sent once.

While nothing that a client sees changes, it gets an empty frame every 0.25 s or more. The next frame with news says
how long the world stood still, so that motion starts from the right moment.

A client that leaves frames unacknowledged, or whose link queues them, gets two a second until it catches up.

A client drops a FRAME at the first of these checks that it fails, keeps nothing of it, and counts it under that name:

- `bad_frame`: The header is complete, and its numbers are in range.
- `stale_frame`: Its tick is after that of the newest frame decoded. This is normal.
- `unknown_model`: The client holds its model.
- `early_frame`: Its baseline is not one that is still on the bulk lane. This too is normal.
- `unknown_baseline`: The client holds its baseline. If not, it asks for a whole frame.
- `bad_frame`: The delta decodes to entities of the declared types, within the limits.
- `bad_frame`: The checksum matches. If not, the client asks for a whole frame.

A malformed MODEL counts as `bad_model` and a malformed USERFRAME as `bad_userframe`. Anything else that is malformed,
or that only the other end may send, counts as `bad_message`. A line of chat that is too long or too soon counts as
`chat`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from tickwire.base.errors import ProtocolError
from tickwire.base.varints import Cursor, unzigzag, varints, zigzag
from tickwire.snapshot.baselines import EMPTY, Baseline
from tickwire.snapshot.blobs import MAX_BLOB_BYTES
from tickwire.snapshot.decoder import decode
from tickwire.snapshot.encoder import Encoded
from tickwire.snapshot.messages import FRAME, MODEL, Channel
from tickwire.snapshot.models import Learner, Model
from tickwire.snapshot.schema import Schema, Snapshot
from tickwire.snapshot.store import Store

# Frames that either end keeps as possible baselines: a second's worth at 60 a second.
MAX_FRAMES_KEPT = 64
# A client that leaves a frame unacknowledged for longer than any playable round trip is only probed.
MAX_UNACKNOWLEDGED_SECONDS = 1.25
# So is one whose link has queued frames for this long beyond its best round trip, if they are enough bytes
# to be the cause.
MAX_QUEUE_SECONDS = 0.35
_QUEUE_BYTES = 4096
_PROBE_SECONDS = 0.5
# While nothing that a client sees changes, it gets a frame no more often than this.
HEARTBEAT_SECONDS = 0.25
# Two thousand ticks a second for thousands of years, and far from overflowing the codec's arithmetic.
MAX_TICK = 1 << 48
# The one in use, the one just acknowledged and the one after it.
MAX_MODELS_KEPT = 3

# A frame of more than one datagram, and this many times the one before, is a burst such as a mass spawn.
_BURST_BYTES, _BURST_FACTOR = 1100, 4
_CHECKSUM_SHIFT = 48

# The sum of the digests of what a client sees, and the sum of the ticks on which those last changed.
Content = tuple[int, ...]
# What else makes a frame worth sending: the input that the server holds, the avatar, and a count of effects.
Extras = tuple[int, int | None, int]


class Frame(NamedTuple):
    """If there is a `still_until`, the world stayed as in the frame before this one up to that tick."""

    snapshot: Snapshot
    input_held: int
    avatar: int | None
    still_until: int | None = None


class _Sent(NamedTuple):
    result: Baseline
    at: float
    size_bytes: int


class FrameSender:
    """The server's record of what one client holds. At each send it must `look`, and may then `send`.

    A frame that goes reliably is the `baseline` at once, so what it holds is never sent twice. Frames that are far
    apart `go_reliably` whenever they have news, since the next one is too late to make up for a loss.
    """

    def __init__(self, channel: Channel, learner: Learner, remembers: bool, go_reliably: bool) -> None:
        self.learner = learner
        self.baseline = EMPTY
        self.model = self._offered_model = Model()
        self._channel = channel
        self._remembers, self._go_reliably = remembers, go_reliably
        self._unacknowledged: dict[int, _Sent] = {}
        self._acknowledged_tick = self._whole_tick = self._last_size_bytes = 0
        self._best_rtt = math.inf
        self._sent_at = self._now = -math.inf
        self._content: Content = ()
        self._extras: Extras = (0, None, 0)
        # The ticks of this look, of the first with this content, and of the last frame that the client must get.
        self._tick = self._content_tick = self._news_tick = 0
        # The first tick of a content, and the last on which it was seen again and no frame was sent.
        self._still = 0, 0
        self._is_last = False
        # A bit for each of the last two frames.
        self._recent_motion = 0

    @property
    def baselines(self) -> Iterator[Baseline]:
        yield self.baseline
        yield from (sent.result for sent in self._unacknowledged.values())

    @property
    def needs_delta(self) -> bool:
        return self.baseline.tick < self._content_tick

    def acknowledge(self, tick: int) -> None:
        if sent := self._unacknowledged.get(tick):
            self._acknowledged_tick = tick
            if tick > self.baseline.tick:
                self.baseline = sent.result
            while self._unacknowledged and (oldest := next(iter(self._unacknowledged))) <= tick:
                del self._unacknowledged[oldest]

    def start_afresh(self, failed_tick: int) -> None:
        """The client could not use the frame of that tick. A whole frame that has gone since is answer enough."""
        if failed_tick >= self._whole_tick and failed_tick in self._unacknowledged:
            self.baseline, self._acknowledged_tick = EMPTY, 0

    def acknowledge_model(self, number: int) -> None:
        if number == self._offered_model.number:
            self.model = self._offered_model

    def unacknowledged_seconds(self, now: float) -> float:
        for sent in self._unacknowledged.values():
            return now - sent.at
        return 0.0

    def ready(self, now: float) -> bool:
        """False while the client or its link cannot keep up. Skipping costs nothing: the next delta covers it."""
        waited = self.unacknowledged_seconds(now)
        if waited < MAX_QUEUE_SECONDS and len(self._unacknowledged) < MAX_FRAMES_KEPT:
            return True
        self._best_rtt = min(self._best_rtt, self._channel.rtt)
        sizes = (sent.size_bytes for sent in self._unacknowledged.values())
        queued = waited > self._best_rtt + MAX_QUEUE_SECONDS and sum(sizes) > _QUEUE_BYTES
        if not (
            queued or waited > MAX_UNACKNOWLEDGED_SECONDS or len(self._unacknowledged) >= MAX_FRAMES_KEPT
        ):
            return True
        if self._channel.busy:
            self._sent_at = now
        return now - self._sent_at >= _PROBE_SECONDS

    def look(self, tick: int, now: float, content: Content, extras: Extras, is_last: bool) -> bool:
        """Whether a frame is to go. One more follows motion, which shows the client that things have stopped."""
        follows_motion = self._tick == self._content_tick and self._recent_motion
        self._tick, self._now, self._is_last = tick, now, is_last
        if content != self._content:
            self._content, self._content_tick = content, tick
        if tick == self._content_tick or follows_motion or extras != self._extras or is_last:
            self._extras, self._news_tick = extras, tick
            return True
        is_lost = self._acknowledged_tick < self._news_tick and now - self._sent_at > 1.5 * self._channel.rtt
        if is_lost or now - self._sent_at >= HEARTBEAT_SECONDS:
            return True
        self._still = self._content_tick, tick
        return False

    def send(self, encoded: Encoded | None) -> None:
        """None if there is no need of a delta."""
        tick, baseline, (input_held, avatar, _) = self._tick, self.baseline, self._extras
        still_from, still_until = self._still
        message = varints(
            FRAME,
            tick,
            tick - baseline.tick if baseline.tick else 0,
            self.model.number + 1 if encoded else 0,
            input_held,
            0 if avatar is None else zigzag(avatar) + 1,
            *((tick - still_until, still_until - max(still_from, self._acknowledged_tick)))
            if still_until > self._acknowledged_tick
            else (0,),
        )
        self._recent_motion = self._recent_motion << 1 & 2 | bool(encoded and encoded.has_motion)
        if encoded:
            message += _checksum(self._content[0]) + encoded.data
        result = encoded.result if encoded else baseline.unchanged_at(tick, self._remembers)
        if len(self._unacknowledged) >= MAX_FRAMES_KEPT:
            del self._unacknowledged[next(iter(self._unacknowledged))]
        self._unacknowledged[tick] = _Sent(result, self._now, size_bytes := len(message))
        is_burst = size_bytes > _BURST_BYTES and size_bytes > _BURST_FACTOR * self._last_size_bytes
        self._sent_at, self._last_size_bytes = self._now, size_bytes
        if not baseline.tick:
            self._whole_tick = tick
        if self._is_last:
            self._channel.send(message)
            return
        if self._channel.send_latest(message, is_burst or (self._go_reliably and encoded is not None)):
            self.baseline = result
        if self.learner.model is not self._offered_model:
            self._offer_model()

    def _offer_model(self) -> None:
        """Sends the newest model, once the one before it is acknowledged."""
        if self._offered_model is self.model and self.learner.model.number > self.model.number:
            self._channel.send_bulk(bytes([MODEL]) + self.learner.changes_since(self.model))
            self._offered_model = self.learner.model


class UselessFrameError(ProtocolError):
    """A frame that may be well formed, but cannot be used. The text is the name of its drop counter."""


class FrameReceiver:
    """The client's decoded frames and models. `tick` is the newest frame's, or 0.

    `failed_tick` is that of a later frame which shows that the client needs a whole one. It is 0 before the first.
    """

    def __init__(self, schema: Schema) -> None:
        self.tick = 0
        self.failed_tick: int | None = 0
        self._store = Store(schema)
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
        tick, distance, model_code, input_held, avatar, still_gap = [cursor.varint() for _ in range(6)]
        still_ticks = cursor.varint() if still_gap else 0
        checksum = cursor.take(2) if model_code else b""
        if tick > MAX_TICK or avatar > 1 << 64:
            raise ProtocolError("a number in the header is out of range")
        if tick <= self.tick:
            raise UselessFrameError("stale_frame")
        model = next((model for model in self._models if model.number == model_code - 1), None)
        if model_code and model is None:
            raise UselessFrameError("unknown_model")
        if distance and tick - distance > self.tick:
            raise UselessFrameError("early_frame")
        self.failed_tick = tick
        if (baseline := self._baselines.get(tick - distance) if distance else EMPTY) is None:
            raise UselessFrameError("unknown_baseline")
        store = self._swept_store()
        if model is None:
            result = baseline.unchanged_at(tick, store.schema.remembers)
        else:
            result = decode(store, cursor.rest(), tick, baseline, model)
        snapshot = result.snapshot(store)
        if model_code and _checksum(int(store.digests.take(snapshot.starts).sum())) != checksum:
            raise ProtocolError("the frame does not match its checksum")
        is_still = still_gap and self.tick and tick - still_gap - still_ticks <= self.tick < tick - still_gap
        self.tick, self.failed_tick = tick, None
        # The server never goes back to an older baseline, but it may stay with this one for long.
        newer = [kept for kept in self._baselines.values() if kept.tick > baseline.tick]
        self._baselines = {kept.tick: kept for kept in (baseline, *newer[-MAX_FRAMES_KEPT:], result)}
        return Frame(
            snapshot,
            input_held,
            unzigzag(avatar - 1) if avatar else None,
            tick - still_gap if is_still else None,
        )

    def _swept_store(self) -> Store:
        if self._store.needs_sweep:
            self._store.sweep(baseline.held_versions for baseline in self._baselines.values())
            if self._store.blob_bytes > MAX_FRAMES_KEPT * MAX_BLOB_BYTES // 3:
                self._baselines.clear()
                self._store.sweep([])
                raise ProtocolError("the frames hold too much")
        return self._store


def _checksum(digest_sum: int) -> bytes:
    return (digest_sum >> _CHECKSUM_SHIFT).to_bytes(2, signed=True)
