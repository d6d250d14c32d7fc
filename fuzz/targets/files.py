"""Replays, saves and reports. Each input is tried as it is, and with its compression and checks put right."""

import io
import json
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import tickwire as tw
from fuzz.game import Game, Hit, Keys
from fuzz.inputs import accepts, join, open_envelope, reseal_captures, seal_envelope, split
from fuzz.scenes import SCENES, record
from tickwire.cli.commands.replay import replay as describe_replay
from tickwire.desync.report import decode_report, encode_report, report_as_json
from tickwire.model.declaration import spec_of
from tickwire.replay.blocks import HEADER, BlockWriter, read_records
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify

# A few bytes may stand for a thousand ticks, and playing them all would be slow but not wrong.
MAX_PLAYED_TICKS = 100
# A file may hold a state that names what the game lacks, or on which the game itself raises.
GAME_FILE_ERRORS = (tw.FormatError, tw.StateError, tw.StepError)


def replay(data, game=Game, header=HEADER):
    """The pieces are the records."""
    if not data.startswith(HEADER[:8]):
        writer = BlockWriter()
        data = header + b"".join(writer.pack(reseal_captures(record)) for record in split(data))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fuzz.replay")
        path.write_bytes(data)
        return accepts(partial(_watch, game), path, *GAME_FILE_ERRORS)


def replay_seeds():
    files = [record(scene).replay for scene in SCENES]
    return [files[0], *(join(read_records(io.BytesIO(file))) for file in files)]


def save(data, game=Game):
    return (
        sum(accepts(partial(_resume, game), each, *GAME_FILE_ERRORS) for each in (data, seal_envelope(data)))
        > 0
    )


def save_seeds():
    network = tw.testing.Network(seed=0, latency=0)
    host = tw.host(Game, players=2, spectators=1, seed=1, network=network)
    guests = [
        tw.join(Game, host.address, name="guest", spectate=each, network=network) for each in (False, True)
    ]
    for _ in range(20):
        network.advance(1 / 30)
        host.send(Hit())
        host.set_input(Keys(right=True))
        for session in (host, *guests):
            session.update()
    saves = [session.save() for session in (host, *guests)]
    return [saves[0], *map(open_envelope, saves)]


def report(data):
    return sum(accepts(_show, each, tw.FormatError) for each in (data, seal_envelope(data))) > 0


def report_seeds():
    files = [encode_report(each) for scene in SCENES for each in record(scene).reports]
    return [files[0], *map(open_envelope, files)]


def _watch(game, path):
    watched = tw.Replay(path, game)
    last = min(watched.ticks, watched.first_tick + MAX_PLAYED_TICKS)
    for tick in (last, (watched.first_tick + last) // 2):
        watched.seek(tick)
    if last == watched.ticks:
        with redirect_stdout(io.StringIO()) as printed:
            describe_replay(path)
        assert "\x1b" not in printed.getvalue(), "a replay can send escapes to the terminal"
        verify(Recording.read(path), spec_of(game))


def _resume(game, data):
    network = tw.testing.Network(seed=0)
    with tw.host(game, resume=data, network=network) as host:
        for _ in range(4):
            network.advance(1 / 30)
            host.update()
        if host.active and host.game is not None:
            host.save()


def _show(data):
    for game_class in (None, Game):
        found = decode_report(data, game_class)
        json.dumps(report_as_json(found))
        assert "\x1b" not in str(found), "a report can send escapes to the terminal"
