"""Stands in for `tw.host`, `tw.join`, `tw.serve` and `tw.connect`, so that all windows end up in one match."""

import inspect
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tickwire as tw
from tickwire.cli.dev.job import LOOPBACK, POLL_SECONDS, Job, write_whole
from tickwire.net.impaired import ImpairedMedium
from tickwire.session.client import connect
from tickwire.session.files import unused_path
from tickwire.session.server import serve
from tickwire.session.start import host, join

# A day. Nobody is dropped, or left behind, while a window stands at a breakpoint.
TIMEOUT_SECONDS = 86_400.0
# After a crash the match goes on from a save that is at most this old.
SAVE_SECONDS = 2.0
# A window waits this long for the one before it, so that the ids follow the windows.
MAX_TURN_SECONDS = 10.0

# The match stays on this computer, and leaves the game's own files alone.
_IGNORED = frozenset(
    {
        "relay",
        "listed",
        "advertise",
        "public",
        "punch",
        "password",
        "admit",
        "record",
        "autosave",
        "seat",
        "spectate",
    }
)
_WORTH_RETRYING = tw.EndReason.unreachable, tw.EndReason.timeout


def _taken_by(function: Callable[..., Any], settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in settings.keys() & inspect.signature(function).parameters}


class Seating:
    """`stop` is set when this window is to close."""

    def __init__(self, job: Job, stop: threading.Event) -> None:
        self._job, self._stop = job, stop
        self._server: tw.Server[Any] | None = None
        self._has_joined = self._has_hosted = False
        self._next_save_at: float | None = time.monotonic() + SAVE_SECONDS

    def install(self) -> None:
        vars(tw).update(host=self.host, join=self.join, serve=self.serve, connect=self.connect)

    def host(self, game: type, **settings: Any) -> Any:
        # A misspelt argument is an error here too.
        inspect.signature(host).bind(game, **settings)
        if self._job.index:
            return self._join(join, game, settings)
        most = settings.get("max_players") or self._job.players
        return self._open(host, game, settings | {"players": self._job.players, "max_players": most})

    def join(self, game: type, address: object, **settings: Any) -> Any:
        if self._job.index:
            return self._join(join, game, settings)
        print("This window joins, so the match has the default settings of tw.host.")
        return self.host(game, **_taken_by(host, settings))

    def serve(self, game: type, **settings: Any) -> Any:
        if self._job.index:
            # The game goes on to update it, but its client is sent to window 0.
            return serve(game, **_kept(settings, bind=LOOPBACK, port=0))
        self._server = self._open(serve, game, {"max_players": max(self._job.players, 16)} | settings)
        return self._server

    def connect(self, game: type, address: object, **settings: Any) -> Any:
        if self._job.index:
            return self._join(connect, game, settings)
        is_unserved = self._server is None or not self._server.active
        if is_unserved:
            print("This window only connects, so the server has the default settings of tw.serve.")
            self.serve(game)
        server = self._server
        assert server is not None
        client = connect(game, server.address, **self._own(connect, settings))
        update = client.update

        def update_both() -> list[tw.Event]:
            if is_unserved:
                server.update()
            if client.player is not None:
                self._job.note("seated-0").touch()
            return update()

        vars(client)["update"] = update_both
        return client

    def _own(self, function: Callable[..., Any], settings: dict[str, Any]) -> dict[str, Any]:
        job = self._job
        network = ImpairedMedium(job.loss, job.delay_seconds, seed=job.run * job.players + job.index)
        return _taken_by(function, _kept(settings, network=network, identity=job.identity))

    def _open(self, function: Callable[..., Any], game: type, settings: dict[str, Any]) -> Any:
        job = self._job
        if settings["max_players"] < job.players:
            raise tw.Error(
                f"the game has max_players={settings['max_players']}. Pass no more than that to --players."
            )
        arguments = self._own(function, settings)
        arguments |= {"bind": LOOPBACK, "port": 0, "timeout": TIMEOUT_SECONDS, "absent_after": None}
        arguments["record"] = unused_path(Path(job.replay))
        opened, refusal = None, None
        if job.save.exists() and not self._has_hosted:
            try:
                opened = function(game, **arguments | {"resume": job.save})
            except tw.Error as error:
                refusal = error
        is_resumed, self._has_hosted = opened is not None, True
        opened = opened or function(game, **arguments)
        if refusal:
            print(f"Starting a new match, since the old state does not fit the edit:\n{refusal}")
        self._watch_host(opened, is_resumed)
        return opened

    def _watch_host(self, opened: Any, is_resumed: bool) -> None:
        job, update, close = self._job, opened.update, opened.close
        is_published = False

        def watched_update() -> list[tw.Event]:
            nonlocal is_published, is_resumed
            if is_resumed and opened.game is not None:
                is_resumed = False
                print(f"Carrying on from tick {opened.tick}.")
            if self._stop.is_set():
                self._save(opened)
                job.note("saved").touch()
                # The others stop first, so that none of them reports that the host has left.
                time.sleep(4 * POLL_SECONDS)
                close()
                raise SystemExit
            events: list[tw.Event] = update()
            # Only now, since a game may load for a long time between hosting and its loop.
            if not is_published and opened.address:
                is_published = True
                write_whole(job.note("port"), str(opened.address[1]).encode())
                if isinstance(opened, tw.Session):
                    job.note("seated-0").touch()
            if any(isinstance(event, tw.Ended) and event.reason is tw.EndReason.finished for event in events):
                job.save.unlink(missing_ok=True)
                print("The match is over, so the next edit starts a new one.")
            if self._next_save_at is not None and time.monotonic() >= self._next_save_at:
                self._next_save_at = time.monotonic() + SAVE_SECONDS
                self._save(opened)
            return events

        vars(opened)["update"] = watched_update

    def _save(self, opened: Any) -> None:
        """Not once a window has gone: the game would have dropped what that player had."""
        is_whole = opened.active and opened.game is not None and len(opened.roster) >= self._job.players
        if is_whole and self._next_save_at is not None:
            try:
                write_whole(self._job.save, opened.save())
            except tw.Error as error:
                self._next_save_at = None
                self._job.save.unlink(missing_ok=True)
                print(f"An edit will start a new match, since this one cannot be saved:\n{error}")

    def _join(self, function: Callable[..., Any], game: type, settings: dict[str, Any]) -> Any:
        """The first call returns once this window is in, however long the host takes."""
        job, is_first, self._has_joined = self._job, not self._has_joined, True
        self._wait(job.note("port").exists)
        turn_ends_at = time.monotonic() + MAX_TURN_SECONDS
        self._wait(lambda: job.note(f"seated-{job.index - 1}").exists() or time.monotonic() > turn_ends_at)
        while True:
            guest = function(
                game, (LOOPBACK, int(job.note("port").read_text())), **self._own(function, settings)
            )
            early: list[tw.Event] = []
            while is_first and guest.active and guest.player is None:
                self._exit_if_stopped()
                early += guest.update()
                guest.wait(POLL_SECONDS)
            if not any(isinstance(event, tw.Ended) and event.reason in _WORTH_RETRYING for event in early):
                break
        job.note(f"seated-{job.index}").touch()
        update = guest.update

        def watched_update() -> list[tw.Event]:
            self._exit_if_stopped()
            events: list[tw.Event] = early + update()
            early.clear()
            return events

        vars(guest)["update"] = watched_update
        return guest

    def _wait(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._stop.wait(POLL_SECONDS)
            self._exit_if_stopped()

    def _exit_if_stopped(self) -> None:
        if self._stop.is_set():
            raise SystemExit


def _kept(settings: dict[str, Any], **changes: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in _IGNORED} | changes
