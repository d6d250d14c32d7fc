"""Reads the recorded Quake 3 matches, and plays them through the snapshot codec."""

import json
import lzma
import struct
from dataclasses import make_dataclass
from typing import NamedTuple

import numpy as np

import tickwire as tw
from tickwire.model.declaration import spec_of
from tickwire.snapshot.baselines import EMPTY
from tickwire.snapshot.decoder import decode
from tickwire.snapshot.delta import context_count
from tickwire.snapshot.encoder import Encoder
from tickwire.snapshot.exact import swap_exact
from tickwire.snapshot.models import Learner, Model
from tickwire.snapshot.schema import QUAD, Schema, Snapshot
from tickwire.snapshot.store import Store, Versions

# A published model is first used this many frames later, as if it took a quarter of a second to acknowledge.
MODEL_DELAY_FRAMES = 8


class Totals(NamedTuple):
    frames: int
    frame_bytes: int
    model_bytes: int
    quake_bytes: float


def recorded(path):
    """Yields each snapshot's sequence number, baseline distance, Quake 3's bits, and entities as int32 rows."""
    with lzma.open(path) as file:
        (spawn_baselines,) = struct.unpack("<i", file.read(4))
        file.read(208 * spawn_baselines)
        while header := file.read(32):
            sequence, _, distance, _, bits, _, _, count = struct.unpack("<8i", header)
            yield sequence, distance, bits, np.frombuffer(file.read(208 * count), "<i4").reshape(count, 52)


def declare(fields):
    """A game whose one class has a plain int or float for each recorded field, in the recorded order."""
    types = [(f"f{n}", float if field["type"] == "float32" else int) for n, field in enumerate(fields)]
    # The recording stands in for these methods. Having `visible` tells the codec that entities may return.
    game = type("Quake", (), dict.fromkeys(["step", "entities", "visible"], NotImplementedError))
    return Schema(spec_of(tw.game(replicated=(make_dataclass("Entity", types),))(game)))


def play(path, limit=None):
    """Encodes and decodes every snapshot, and raises unless each comes back with all its recorded bits."""
    schema = declare(json.loads((path.parent / "manifest.json").read_text())["fields"][1:])
    (kind,) = schema.kinds
    floats, width = kind.exact_columns, kind.quad_count * QUAD
    server, client = Store(schema), Store(schema)
    world = Versions(server)
    encoder, learner = Encoder(server, world), Learner(context_count(schema))
    sent, received = {}, {}
    server_model = published = Model()
    client_model = arriving = Model()
    frames = frame_bytes = model_bytes = quake_bits = usable_at = 0
    for sequence, distance, bits, rows in recorded(path):
        tick, base, ids = sequence + 1, sequence - distance, rows[:, 0].astype(np.int64)
        cells = np.zeros((len(ids), width), np.int64)
        cells[:, :51] = rows[:, 1:]
        cells[:, floats] = swap_exact(rows[:, 1:][:, floats].view("<f4").astype(np.float64).view(np.int64))
        starts = np.arange(len(ids)) * kind.quad_count
        world.update(Snapshot(tick, ids, np.zeros_like(ids), starts, cells.reshape(-1, QUAD), {}))

        if frames >= usable_at:
            server_model, client_model = published, arriving
            if learner.model.number > published.number:
                changes = learner.model.changes_since(published)
                published, arriving = learner.model, arriving.changed_by(changes)
                model_bytes, usable_at = model_bytes + len(changes), frames + MODEL_DELAY_FRAMES
        seen = np.arange(len(ids) + 1)[None] < len(ids)
        (encoded,) = encoder.encode(tick, seen, [sent[base] if distance else EMPTY], [server_model])
        learner.observe(encoded.written)
        decoded = decode(client, encoded.data, tick, received[base] if distance else EMPTY, client_model)
        sent[sequence], received[sequence] = encoded.result, decoded
        for history, store, newest in (sent, server, [world.versions]), (received, client, []):
            if len(history) > 64:
                del history[next(iter(history))]
            if store.needs_sweep:
                store.sweep([*newest, *(baseline.held_versions for baseline in history.values())])

        got = decoded.snapshot(client)
        cells = got.quads.take(got.starts[:, None] * QUAD + np.arange(51))
        cells[:, floats] = swap_exact(cells[:, floats]).view(np.float64).astype("<f4").view("<i4")
        if not (np.array_equal(got.ids, rows[:, 0]) and np.array_equal(cells, rows[:, 1:])):
            raise AssertionError(f"snapshot {sequence} of {path.name} did not survive")
        frames, frame_bytes, quake_bits = frames + 1, frame_bytes + len(encoded.data), quake_bits + bits
        if frames == limit:
            break
    return Totals(frames, frame_bytes, model_bytes, quake_bits / 8)
