"""Follows a page as its reader would: runs each example in turn, on one virtual network."""

import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import tickwire as tw
from tests.docs.pages import blocks
from tests.relay.rig import virtual_relay

FRAME_SECONDS = 1 / 60


class Reader:
    """`names` is the module in which the examples run. `shown` collects what they print or show."""

    def __init__(self, page, folder, monkeypatch):
        self.unread = blocks(page, "python")
        self.net = tw.testing.Network(seed=1, latency=0.02)
        self.relay = virtual_relay(self.net, token="TOKEN")
        self.shown = []
        self.names = ModuleType("example")
        self.names.__file__ = str(folder / "example.py")
        self.give(tw=tw, Path=Path, show=self._show, print=self._show)
        monkeypatch.setitem(sys.modules, "example", self.names)
        monkeypatch.chdir(folder)
        for name in ("host", "join", "serve", "connect", "discover"):
            monkeypatch.setattr(tw, name, partial(getattr(tw, name), network=self.net))

    def give(self, /, **names):
        vars(self.names).update(names)

    def run(self, **names):
        """Runs the next example, with `names` for what the page leaves to its reader."""
        self.give(**names)
        source = self.unread.pop(0).replace("relay.example.org:7778", self.relay.name)
        exec(source, vars(self.names))
        return self.names

    def run_again(self, source):
        self.unread.insert(0, source)
        return self.run()

    def skip(self, opening):
        """Passes over an example that another test runs."""
        assert self.unread.pop(0).startswith(opening)

    def frame(self, *sessions):
        self.net.advance(FRAME_SECONDS)
        self.relay.update()
        return [event for session in sessions for event in session.update()]

    def play(self, seconds, *sessions):
        return [event for _ in range(round(seconds / FRAME_SECONDS)) for event in self.frame(*sessions)]

    def _show(self, *values):
        self.shown.append(" ".join(map(str, values)))
