"""Runs pygame scripts unchanged, as players on one virtual network.

A script owns its loop, so each gets a thread. Only one runs at a time, until its `clock.tick()`.
"""

import sys
import threading
from collections import defaultdict
from functools import partial
from types import ModuleType, SimpleNamespace

import pygame

import tickwire as tw

FRAME_SECONDS = 1 / 60
# Only a script that hangs takes this long over a frame.
MAX_FRAME_SECONDS = 60


class Window(threading.Thread):
    """One run of a script: what its player does, and what it last showed."""

    def __init__(self, path, arguments):
        super().__init__(daemon=True)
        self.argv = [str(path), *arguments]
        self.module = ModuleType("__main__")
        self.module.__file__, self.module.print = str(path), self._print
        self.keys, self.events = defaultdict(bool), []
        self.printed, self.picture, self.error, self.is_open = [], None, None, True
        self._code = compile(path.read_text(encoding="utf-8"), path, "exec")
        self._may_run, self._has_run = threading.Semaphore(0), threading.Semaphore(0)
        self.start()

    @property
    def session(self):
        return self.module.session

    def post(self, kind, **attributes):
        self.events.append(pygame.event.Event(kind, attributes))

    def click(self, x, y):
        self.post(pygame.MOUSEBUTTONDOWN, pos=(x, y), button=pygame.BUTTON_LEFT)

    def shows(self, color, position):
        return self.picture.get_at(position) == pygame.Color(color)

    def frame(self):
        self._may_run.release()
        assert self._has_run.acquire(timeout=MAX_FRAME_SECONDS)
        if self.error:
            raise self.error

    def run(self):
        self._may_run.acquire()
        try:
            exec(self._code, vars(self.module))
        except BaseException as error:
            self.error = error
        self.is_open = False
        self._has_run.release()

    def take_events(self):
        events, self.events = self.events, []
        return events

    def end_frame(self):
        self._has_run.release()
        self._may_run.acquire()

    def new_screen(self, size):
        self.picture = pygame.Surface(size)
        return self.picture

    def _print(self, *values):
        self.printed.append(" ".join(map(str, values)))


class Desk:
    def __init__(self, folder, monkeypatch):
        self.net = tw.testing.Network(seed=1, latency=0.03, loss=0.02)
        self.folder, self.windows = folder, []
        window = threading.current_thread
        monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
        monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(tw, "host", partial(tw.host, network=self.net))
        monkeypatch.setattr(tw, "join", partial(tw.join, network=self.net))
        # Some systems let only the main thread touch the display, and there is one for all the players.
        pygame.init()
        monkeypatch.setattr(pygame, "init", lambda: None)
        monkeypatch.setattr(pygame.display, "set_mode", lambda size: window().new_screen(size))
        monkeypatch.setattr(pygame.display, "flip", lambda: None)
        monkeypatch.setattr(pygame.event, "get", lambda: window().take_events())
        monkeypatch.setattr(pygame.key, "get_pressed", lambda: window().keys)
        monkeypatch.setattr(pygame.time, "get_ticks", lambda: round(self.net.now * 1000))
        monkeypatch.setattr(
            pygame.time, "Clock", lambda: SimpleNamespace(tick=lambda _: window().end_frame())
        )

    def open(self, name, *arguments):
        window = Window(self.folder / name, arguments)
        self.windows.append(window)
        self._frame(window)
        return window

    def run(self, seconds):
        for _ in range(round(seconds / FRAME_SECONDS)):
            self.net.advance(FRAME_SECONDS)
            for window in self.windows:
                if window.is_open:
                    self._frame(window)

    def until(self, condition, within=10):
        deadline = self.net.now + within
        while not condition():
            assert self.net.now < deadline, [window.printed for window in self.windows]
            self.run(FRAME_SECONDS)

    def close(self):
        for window in self.windows:
            window.post(pygame.QUIT)
        self.until(lambda: not any(window.is_open for window in self.windows))

    def _frame(self, window):
        main, argv = sys.modules["__main__"], sys.argv
        sys.modules["__main__"], sys.argv = window.module, window.argv
        try:
            window.frame()
        finally:
            sys.modules["__main__"], sys.argv = main, argv
