"""A snapshot server's saves and recordings, and the patches that recordings and frames hold."""

import io
import tempfile
import zlib
from functools import cache
from pathlib import Path

import tickwire as tw
from fuzz.game import Game, Hit
from fuzz.inputs import accepts, join, open_envelope, seal_envelope, split
from fuzz.targets.files import GAME_FILE_ERRORS, MAX_PLAYED_TICKS
from tickwire.base import envelope
from tickwire.base.errors import ProtocolError
from tickwire.replay.blocks import framed, read_body
from tickwire.server.recording import BLOCK_HEAD, FORMAT_VERSION, KIND
from tickwire.snapshot.patches import FORMS, apply_patch, make_patch

HEADER = envelope.header(KIND, FORMAT_VERSION)
PATCH_LIMIT_BYTES = 1 << 16
OLD_BLOB = bytes(range(256)) * 8


def recording(data):
    """The pieces are the heading, and then the blocks before they are compressed."""
    if not data.startswith(HEADER[:8]):
        heading, *blocks = split(data)
        packed = [each[: BLOCK_HEAD.size] + zlib.compress(each[BLOCK_HEAD.size :], 1) for each in blocks]
        data = HEADER + b"".join(map(framed, [heading, *packed]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fuzz.recording")
        path.write_bytes(data)
        return accepts(_watch, path, tw.FormatError)


def recording_seeds():
    whole = _files()[0]
    file = io.BytesIO(whole[len(HEADER) :])
    heading, *blocks, end = iter(lambda: read_body(file, KIND), None)
    opened = [each[: BLOCK_HEAD.size] + zlib.decompress(each[BLOCK_HEAD.size :]) for each in blocks]
    return [whole, join([heading, *opened, end])]


def save(data):
    return sum(accepts(_resume, each, *GAME_FILE_ERRORS) for each in (data, seal_envelope(data))) > 0


def save_seeds():
    return [_files()[1], open_envelope(_files()[1])]


def patch(data):
    """The first byte picks the form."""

    def apply(data):
        new, _ = apply_patch(OLD_BLOB, data[0] % FORMS, data[1:], PATCH_LIMIT_BYTES, PATCH_LIMIT_BYTES)
        assert len(new) <= PATCH_LIMIT_BYTES

    return bool(data) and accepts(apply, data, ProtocolError)


def patch_seeds():
    old = OLD_BLOB
    news = b"short", bytes(3000), old[:100] + b"x" + old[101:], old[:500] + b"more" + old[500:], old[7:]
    return [bytes([each.form]) + each.data for each in (make_patch(old, new) for new in news)]


@cache
def _files():
    network = tw.testing.Network(seed=0, latency=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed.recording")
        with tw.serve(Game, seed=1, tick_rate=5, send_rate=5, record=path, network=network) as server:
            client = tw.connect(Game, server.address, name="guest", network=network)
            for _ in range(50):
                network.advance(1 / 30)
                client.send(Hit())
                client.update()
                server.update()
            saved = server.save()
        return path.read_bytes(), saved


def _watch(path):
    playback = tw.Playback(path, Game)
    last = min(playback.ticks, playback.first_tick + MAX_PLAYED_TICKS)
    for tick in (last, (playback.first_tick + last) // 2):
        playback.seek(tick)


def _resume(data):
    network = tw.testing.Network(seed=0)
    with tw.serve(Game, resume=data, network=network) as server:
        for _ in range(4):
            network.advance(1 / 30)
            server.update()
        if server.active:
            server.save()
