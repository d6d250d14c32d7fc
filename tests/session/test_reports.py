"""The folder that `report_dir=` names."""

from pathlib import Path

import tickwire as tw
from tests.match.table import Table


def test_a_name_that_another_match_takes_at_the_last_moment_costs_no_report(tmp_path, monkeypatch):
    real_open, taken = Path.open, []

    def open_after_a_rival(path, *arguments, **keywords):
        if path.parent == tmp_path and not taken:
            taken.append(path)
            path.write_bytes(b"the rival's")
        return real_open(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_after_a_rival)
    table = Table()
    host, _ = table.start(2, check=tw.SyncCheck(every=1, report_dir=tmp_path))
    host.game.hp = 1
    table.until(lambda: table.events(host, tw.Desync))
    (desync,) = table.events(host, tw.Desync)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        f"desync-tick{desync.tick}.report": b"the rival's",
        f"desync-tick{desync.tick}-2.report": bytes(desync.report),
    }
