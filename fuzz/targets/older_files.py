"""Files of an earlier release, or of the game before an edit. The first byte picks the kind of file and the game."""

import io
import tempfile
from functools import partial
from pathlib import Path

import tickwire as tw
from fuzz.inputs import accepts, capture_check, join, open_envelope
from fuzz.older import Camp, LaterCamp, OldCamp, OldHire, OldKeys
from fuzz.targets import files
from tests.match.games import Diary
from tests.replay.games import Tally
from tickwire.replay.blocks import read_records

TESTS = Path(__file__).parents[2] / "tests"


def _capture(data):
    return accepts(partial(tw.restore, Game=Camp), data + capture_check(data), tw.FormatError, tw.StateError)


READERS = (
    _capture,
    partial(files.save, game=Camp),
    partial(files.save, game=LaterCamp),
    partial(files.replay, game=Camp),
    partial(files.save, game=Diary),
    partial(files.replay, game=Tally, header=b"tickwire replay 1\n"),
)


def older_file(data):
    return bool(data) and READERS[data[0] % len(READERS)](data[1:])


def older_file_seeds():
    network = tw.testing.Network(seed=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "old.replay")
        with tw.host(OldCamp, seed=1, record=path, network=network) as host:
            for _ in range(8):
                network.advance(1 / 30)
                host.update()
                host.send(OldHire())
                host.set_input(OldKeys(1))
            capture, save = tw.capture(host.game), open_envelope(host.save())
        replay = path.read_bytes()
    bodies = (
        capture[:-4],
        save,
        save,
        join(read_records(io.BytesIO(replay))),
        open_envelope((TESTS / "match/samples/version-1.save").read_bytes()),
        join(read_records(io.BytesIO((TESTS / "replay/samples/tally-1.replay").read_bytes()))),
    )
    return [bytes([number]) + body for number, body in enumerate(bodies)]
