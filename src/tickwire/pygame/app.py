"""The whole program around a game: menus, the match and its overlay, frame by frame."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import pygame
from pygame import Surface

import tickwire as tw
from tickwire.base.errors import ArgumentError
from tickwire.model.declaration import spec_of
from tickwire.pygame.link import Link
from tickwire.pygame.menu import Menu
from tickwire.pygame.overlay import Overlay
from tickwire.pygame.smoothing import Smoother
from tickwire.pygame.viewer import watch
from tickwire.pygame.window import Canvas, Events, require_pygame_ce, run_window

Draw = Callable[[Surface, Any], object]

# A held key repeats in the kit's fields and lists, after this many milliseconds and then this often.
_KEY_REPEAT_MS = 400, 35


class App:
    """What `run` runs, and with the same arguments. `link` and `overlay` are None between matches."""

    def __init__(
        self,
        Game: type,  # noqa: N803
        draw: Draw,
        *,
        controls: Callable[[Any], object] | None = None,
        on_event: Callable[[Any, Any], object] | None = None,
        size: tuple[int, int] = (960, 540),
        title: str | None = None,
        smooth: bool = True,
        argv: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        require_pygame_ce()
        self._game_class, inputs = Game, spec_of(Game).input.records
        for argument, function in ("draw", draw), ("controls", controls), ("on_event", on_event):
            if not callable(function) and (function is not None or argument == "draw"):
                raise ArgumentError(
                    f"{argument} must be a function, not {function!r}. Pass it without calling it."
                )
        self._draw, self._controls, self._on_event, self._smooth = draw, controls, on_event, smooth
        self._idle_input = inputs[0].kind() if inputs else None
        self._canvas, self._settings = Canvas(size), settings
        self._menu = Menu(Game, title=title, argv=argv, **settings)
        self._smoother = Smoother()
        self.link: Link | None = None
        self.overlay: Overlay | None = None
        # Whoever hosts from a terminal may well send the invite from there.
        self._prints_invite = argv is None and "--host" in sys.argv
        self._unprinted: list[str] = []
        self._ended: tw.Ended | None = None
        self._own_key_repeat: tuple[int, int] | None = None

    def run(self) -> tw.Ended | None:
        """Opens the window, and returns when the player quits: with the `Ended` of the last match, if it had ended."""
        try:
            size, replay = self._canvas.surface.get_size(), self._menu.flags.watch
            if replay:
                watch(replay, self._game_class, self._draw, size, self._smooth, self._settings)
            else:
                run_window(size, self._menu.title, self.frame)
        except tw.StateError as error:
            # It names the attributes to change, and no line of the game is in its long traceback.
            raise error.with_traceback(None) from error.__cause__
        finally:
            self.close()
        return self._ended

    def frame(self, window: Surface, events: Events, seconds: float) -> bool:
        """Acts on pygame's `events`, updates the match and draws on `window`. False once the player quits.

        `seconds` is the time since the last frame.
        """
        self._canvas.fit(window)
        if self.link is None or self.overlay is None:
            self._enter(self._menu.frame(window, events))
        else:
            with self._canvas.as_display():
                self._play(self.link, self.overlay, window, events, seconds)
        self._repeat_keys(self.overlay is None or self.overlay.has_focus)
        return not any(event.type == pygame.QUIT for event in events)

    def close(self) -> None:
        """Leaves the match, and frees this player's identity for another window."""
        try:
            if self.link:
                self.link.close()
        finally:
            self._menu.close()

    def _enter(self, link: Link | None) -> None:
        self.link, self.overlay, self._smoother = link, Overlay(link) if link else None, Smoother()
        if link:
            self._ended = None
        self._unprinted = ["invite", "code"] if link and self._prints_invite else []

    def _play(self, link: Link, overlay: Overlay, window: Surface, events: Events, seconds: float) -> None:
        session = link.session
        for event in events:
            is_games = not overlay.is_waiting
            if overlay.has_focus:
                is_games &= not overlay.handle(event)
            if is_games and not (
                self._on_event and self._on_event(self._canvas.translated(event), session) is True
            ):
                overlay.handle(event)
        if self._controls and session.active and session.player is not None and not overlay.is_waiting:
            held = self._idle_input if overlay.has_focus else self._controls(session)
            if held is not None:
                session.set_input(held)
        for happened in self._smoother.update(link) if self._smooth else link.update():
            overlay.handle(happened)
            if self._on_event:
                self._on_event(happened, session)
        if link.has_picture:
            with self._smoother.drawing(seconds) if self._smooth else nullcontext():
                self._draw(self._canvas.surface, session)
            self._canvas.show(window)
        overlay.draw(window, seconds)
        self._ended = overlay.ended
        for what in [what for what in self._unprinted if getattr(link, what)]:
            print(f"{what.title()}: {getattr(link, what)}", flush=True)
            self._unprinted.remove(what)
        self._follow_choice(link, overlay)

    def _follow_choice(self, link: Link, overlay: Overlay) -> None:
        if overlay.ended and not link.has_picture:
            self._menu.report(link, overlay.ended)
        elif overlay.choice is None:
            return
        way_back = link.way_back()
        link.close()
        self._enter(None)
        if overlay.choice == "rejoin" and link.dial:
            try:
                self._enter(link.dial(way_back))
            except tw.Error as error:
                self._menu.report(link, tw.Ended(tw.EndReason.unreachable, str(error)))

    def _repeat_keys(self, is_wanted: bool) -> None:
        """The game must not get a held key again and again, unless it has asked for that."""
        if is_wanted and self._own_key_repeat is None:
            self._own_key_repeat = pygame.key.get_repeat()
            pygame.key.set_repeat(*_KEY_REPEAT_MS)
        elif not is_wanted and self._own_key_repeat is not None:
            pygame.key.set_repeat(*self._own_key_repeat)
            self._own_key_repeat = None


def run(
    Game: type,  # noqa: N803
    draw: Draw,
    *,
    controls: Callable[[Any], object] | None = None,
    on_event: Callable[[Any, Any], object] | None = None,
    size: tuple[int, int] = (960, 540),
    title: str | None = None,
    smooth: bool = True,
    argv: Sequence[str] | None = None,
    **settings: Any,
) -> tw.Ended | None:
    """Runs a whole program: a window, menus to host and join, the match, chat and notices.

    It returns when the player quits: with the `Ended` of the last match, if that had ended.

    Args:
        Game: The class that has `@tw.game`.
        draw: A function of (screen, session) that draws `session.game`, or a snapshot client's `entities`.
        controls: A function of (session) that returns this player's held input. It is called every frame.
        on_event: A function of (event, session) that gets pygame's events and tickwire's. If it returns True
            for a key, the kit leaves that key alone.
        size: The size of `screen` in pixels. The picture is fitted into the window, which the player may resize.
        title: The name on the window and the start screen, and of the folder for the player's files.
        smooth: Whether `draw` sees each position between its last two ticks, so that motion is even.
        argv: The flags, which do what the menus do. By default they are the program's own.
        settings: Arguments of `tw.host`, or of `tw.serve` for a game with `replicated`. A joiner takes those
            that `tw.join` has too. With neither `players` nor `max_players`, a hosted match is for two. With
            `rooms=True`, the menu offers quick match and private rooms from the workers on the `relay`.
    """
    return App(
        Game,
        draw,
        controls=controls,
        on_event=on_event,
        size=size,
        title=title,
        smooth=smooth,
        argv=argv,
        **settings,
    ).run()
