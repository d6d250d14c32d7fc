"""Windows of the kit on one virtual network, worked by posted events and read by the words that they draw."""

import pygame

import tickwire as tw
from tickwire.pygame import App, paint

FRAME_SECONDS = 1 / 60


def key(code, mod=0):
    return pygame.event.Event(pygame.KEYDOWN, key=code, mod=mod)


def mouse(kind, place, button=pygame.BUTTON_LEFT):
    return pygame.event.Event(kind, button=button, pos=place)


class Window:
    def __init__(self, desk, app, size):
        self.desk, self.app, self.surface = desk, app, pygame.Surface(size, depth=32)
        self.events, self.words, self.is_open = [], {}, True

    @property
    def session(self):
        return self.app.link.session

    @property
    def is_playing(self):
        return self.app.overlay is not None and not self.app.overlay.has_focus

    def frame(self):
        events, self.events, self.words = self.events, [], {}
        self.desk.drawing = self
        self.is_open = self.app.frame(self.surface, events, FRAME_SECONDS)

    def shows(self, part):
        return part in " ".join(self.words)

    def post(self, *events):
        self.events += events
        self.desk.run(2 * FRAME_SECONDS)

    def press(self, *codes):
        self.post(*map(key, codes))

    def type(self, text):
        self.post(pygame.event.Event(pygame.TEXTINPUT, text=text))

    def click(self, words):
        assert words in self.words, list(self.words)
        place = self.words[words].center
        assert self.surface.get_rect().collidepoint(place), f"{words} is outside the window"
        self.post(mouse(pygame.MOUSEBUTTONDOWN, place), mouse(pygame.MOUSEBUTTONUP, place))

    def close(self):
        self.is_open = False
        self.app.close()


class Desk:
    def __init__(self, monkeypatch, folder):
        monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
        monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
        monkeypatch.setenv("TICKWIRE_DATA", str(folder))
        pygame.init()
        pygame.display.set_mode((8, 8))
        pygame.event.clear()
        self.net = tw.testing.Network(seed=1, latency=0.02)
        self.folder, self.windows, self.others, self.drawing = folder, [], [], None
        text = paint.text

        def note(surface, words, *arguments, **anchor):
            area = text(surface, words, *arguments, **anchor)
            if self.drawing:
                self.drawing.words[words] = area
            return area

        monkeypatch.setattr(paint, "text", note)

    def open(self, game, draw, *flags, window=(480, 460), **settings):
        settings = {"size": window, "network": self.net} | settings
        return self.add(App(game, draw, argv=flags, **settings), window)

    def add(self, app, size):
        self.windows.append(window := Window(self, app, size))
        window.frame()
        return window

    def run(self, seconds=FRAME_SECONDS):
        for _ in range(round(seconds / FRAME_SECONDS)):
            self.net.advance(FRAME_SECONDS)
            for window in self.windows:
                if window.is_open:
                    window.frame()
            self.drawing = None
            for update in self.others:
                update()

    def until(self, condition, within=10):
        deadline = self.net.now + within
        while not condition():
            assert self.net.now < deadline, [list(window.words) for window in self.windows]
            self.run()

    def close(self):
        for window in self.windows:
            if hasattr(window.app, "close"):
                window.close()
