"""What format 2 added to replays: absences, and input that came overdue."""

from pathlib import Path

import pytest

import tickwire as tw
from tests.match.table import Table
from tests.replay.games import Pedal, Tally
from tickwire.model.commands import OVERDUE
from tickwire.model.declaration import spec_of
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify

SAMPLE = Path(__file__).parent / "samples" / "tally-2.replay"


def record(path):
    table = Table(Tally)
    host, guest = table.start(2, absent_after=1, record=path)
    table.run(0.5)
    table.net.isolate(guest)
    for turn in range(9):
        guest.set_input(Pedal(turn % 2 == 0))
        table.run(0.25)
    table.net.heal()
    table.until(lambda: table.events(host, tw.PlayerBack))
    table.run(1)
    host.close()
    return path


@pytest.mark.parametrize("is_stored", [False, True], ids=["new", "stored"])
def test_a_replay_with_an_absence_plays_as_the_match_did(tmp_path, is_stored):
    recording = Recording.read(SAMPLE if is_stored else record(tmp_path / "match"))
    ticks = list(recording.tick_inputs())
    assert [(tick.absent, tick.back) for tick in ticks if tick.absent or tick.back] == [
        ((1,), ()),
        ((), (1,)),
    ]
    assert any(payload.startswith(OVERDUE) for tick in ticks for _, payload in tick.payloads)
    assert verify(recording, spec_of(Tally)).last_equal_tick == len(ticks) - 1
