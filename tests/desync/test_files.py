"""Two friends whose source or data files differ."""

import importlib
import sys

import pytest

import tickwire as tw
from tests.match.table import Table

FILES = {
    "orchard.py": """\
import json
from pathlib import Path

import prices

import tickwire as tw

TREES = json.loads((Path(__file__).parent / "data" / "trees.json").read_text(encoding="utf-8-sig"))


@tw.game()
class Orchard:
    def __init__(self, setup):
        self.coins = 0

    def step(self, tick):
        if tick.number == 20:
            self.coins += prices.worth("pear") * TREES["pear"]
""",
    "prices.py": """\
# What the market pays.
PRICES = {
    "apple": 2,
    "pear": 3,
}


def title():
    return "Orchard"


def worth(fruit):
    price = PRICES[fruit]
    if price > 2:
        price += 1
    return price
""",
    "data/about.txt": "An Orchard of pears\n",
    "data/settings.json": '{"volume": 7}',
    "data/trees.json": '{\n  "apple": 5,\n  "pear": 7\n}\n',
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Each copy is imported from a folder of its own. The last one's modules are the ones that stay loaded."""

    def run(*edits, **how):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        (folder / "data").mkdir(parents=True)
        for name, text in FILES.items():
            for old, new in edits:
                text = text.replace(old, new)
            (folder / name).write_text(text, **how)
        monkeypatch.syspath_prepend(folder)
        for name in "orchard", "prices":
            sys.modules.pop(name, None)
        return importlib.import_module("orchard").Orchard

    yield run
    del sys.modules["orchard"], sys.modules["prices"]


def play(install, *edits, **how):
    table = Table(install())
    host = table.host(players=2)
    table.run(0.1)
    guest = table.join(game=install(*edits, **how))
    table.run(3)
    return table, host, guest


def test_line_endings_comments_layout_and_settings_do_not_count(install):
    edits = (
        ("What the market pays.", "Prices.\n\n"),
        ("    ", "\t"),
        ('"pear": 3,\n}', "'pear': 3}"),
        ('5,\n  "', '5, "'),
        ('"volume": 7', '"volume": 2'),
    )
    table, *sessions = play(install, *edits, newline="\r\n", encoding="utf-8-sig")
    assert [table.events(each, tw.FilesDiffer | tw.Desync | tw.Ended) for each in sessions] == [[], []]


def test_both_are_told_of_an_edit_and_play_on(install, caplog):
    table, host, guest = play(install, ('"Orchard"', '"My orchard"'))
    told = [table.events(each, tw.FilesDiffer | tw.Desync | tw.Ended) for each in (host, guest)]
    assert told == [[tw.FilesDiffer(1, ("prices.py",))], [tw.FilesDiffer(0, ("prices.py",))]]
    assert "player 1 has another version of prices.py" in caplog.text


@pytest.mark.parametrize(
    ("edit", "cause_at"),
    [
        (("price > 2", "price > 3"), "prices.py:14"),
        (("price += 1", "price += 2"), "prices.py:15"),
        (('"pear": 3', '"pear": 4'), "prices.py:4"),
        (('"pear": 7', '"pear": 8'), "trees.json:3"),
    ],
)
def test_a_desync_names_the_line_that_differs_and_not_a_harmless_edit_above_it(install, edit, cause_at):
    table, host, _ = play(install, edit, ('"Orchard"', '"My orchard"'), ("An Orchard", "A grove"))
    assert table.events(host, tw.Desync)[0].report.cause_at == cause_at
