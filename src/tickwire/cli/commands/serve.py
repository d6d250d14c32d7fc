"""`tickwire serve`."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from tickwire.base.arguments import MAX_DURATION_SECONDS
from tickwire.base.errors import ArgumentError
from tickwire.cli.daemon import MetricsBind, MetricsPort, allow_many_sockets, catch_stop_signals, naming_flags
from tickwire.service.settings import MAX_ROOMS, WorkerLimits
from tickwire.session.io import DEFAULT_PORT

_DEFAULTS = WorkerLimits()
_EXIT_FAULT = 1
_WORLD, _WORKER = "One world", "A worker"


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    game: Annotated[str, typer.Argument(help="game.py:Game or package.module:Game.")],
    bind: Annotated[str | None, typer.Option(help="The address to listen on. By default, all.")] = None,
    port: Annotated[
        int | None,
        typer.Option(help=f"UDP. 0 picks a free one. The default is {DEFAULT_PORT}, or 0 for a worker."),
    ] = None,
    max_players: Annotated[int | None, typer.Option(help="Players in a room. The default is 16.")] = None,
    spectators: Annotated[int, typer.Option(help="How many may watch a room.")] = 0,
    password: Annotated[
        str | None, typer.Option(envvar="TICKWIRE_PASSWORD", help="For players with no invite or code.")
    ] = None,
    admit: Annotated[
        str | None, typer.Option(help="accounts.py:admit, a function of (name, ticket).")
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Let the internet join by address.")] = False,
    seed: Annotated[int | None, typer.Option(help="The game's seed. By default, a random one.")] = None,
    tick_rate: Annotated[int | None, typer.Option(help="Ticks a second. The default is 30.")] = None,
    send_rate: Annotated[int, typer.Option(help="Frames a second to each player.")] = 15,
    timeout: Annotated[float, typer.Option(help="Drop a player after this many silent seconds.")] = 30.0,
    absent_after: Annotated[
        float, typer.Option(help="Silent seconds that make one absent. 0 is never.")
    ] = 5.0,
    record: Annotated[
        Path | None, typer.Option(help="A folder for recordings, or for one world a new file.")
    ] = None,
    relay: Annotated[
        list[str] | None,
        typer.Option(
            envvar="TICKWIRE_RELAY",
            metavar="TOKEN@HOST:PORT",
            help="Makes this a worker. It may be repeated.",
        ),
    ] = None,
    punch: Annotated[bool, typer.Option("--punch", help="Try for direct paths behind the relay.")] = False,
    advertise: Annotated[bool, typer.Option("--advertise", help="Be listed on the local network.")] = False,
    listed: Annotated[
        bool, typer.Option("--listed", help="Be on the relay's list, as a worker's open rooms always are.")
    ] = False,
    metrics_port: MetricsPort = None,
    metrics_bind: MetricsBind = "127.0.0.1",
    verbose: Annotated[bool, typer.Option("--verbose", help="Log chat and absences too.")] = False,
    options: Annotated[
        str | None, typer.Option(help="The game's options, as a JSON object.", rich_help_panel=_WORLD)
    ] = None,
    autosave: Annotated[
        Path | None,
        typer.Option(help="Save here each minute and on exit, and go on from it.", rich_help_panel=_WORLD),
    ] = None,
    resume: Annotated[Path | None, typer.Option(help="Begin from this save.", rich_help_panel=_WORLD)] = None,
    hold_seats: Annotated[
        bool,
        typer.Option(help="Keep a save's players in the game until they return.", rich_help_panel=_WORLD),
    ] = True,
    max_rooms: Annotated[
        int, typer.Option(min=1, max=MAX_ROOMS, help="Rooms at once.", rich_help_panel=_WORKER)
    ] = _DEFAULTS.rooms,
    max_address_rooms: Annotated[
        int,
        typer.Option(min=1, help="Rooms opened for one address on the internet.", rich_help_panel=_WORKER),
    ] = _DEFAULTS.address_rooms,
    empty_seconds: Annotated[
        float, typer.Option(help="Close a room that has been empty this long.", rich_help_panel=_WORKER)
    ] = _DEFAULTS.empty_seconds,
    drain_seconds: Annotated[
        float, typer.Option(help="After SIGTERM, wait this long for rooms to end.", rich_help_panel=_WORKER)
    ] = _DEFAULTS.drain_seconds,
) -> None:
    """Run a game as a dedicated server. With --relay and no save, be a worker that opens rooms on demand."""
    from tickwire.cli.loading import load_function, load_game
    from tickwire.relay.metrics import serve_metrics
    from tickwire.service.log import log
    from tickwire.service.meter import Meter
    from tickwire.service.metrics import ServeCollector
    from tickwire.service.running import run_server, run_worker
    from tickwire.service.worker import Worker, recording_name
    from tickwire.session.server import serve as serve_one
    from tickwire.testing.options import parse_options

    if not all(0 <= each <= MAX_DURATION_SECONDS for each in (empty_seconds, drain_seconds)):
        raise ArgumentError("--empty-seconds and --drain-seconds take a number of seconds from 0 to 1e9.")
    spec = load_game(game)
    _start_log(verbose)
    # A save has its own, unless they are given.
    given = {"max_players": max_players, "seed": seed, "tick_rate": tick_rate}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None} | {
        "bind": bind,
        "spectators": spectators,
        "password": password,
        "admit": load_function(admit) if admit else None,
        "public": public,
        "send_rate": send_rate,
        "timeout": timeout,
        "absent_after": absent_after or None,
        "punch": punch,
        "advertise": advertise,
    }
    limits = WorkerLimits(max_rooms, max_address_rooms, empty_seconds, drain_seconds)
    signals, worker = catch_stop_signals(), None
    with ExitStack() as cleanup:
        with naming_flags(serve):
            if relay and not (autosave or resume):
                _check_worker(options, record, hold_seats)
                allow_many_sockets()
                worker = Worker(
                    spec.game_class, relay, limits=limits, port=port or 0, record=record, **settings
                )
            elif limits != _DEFAULTS:
                raise ArgumentError(
                    "--max-rooms, --max-address-rooms, --empty-seconds and --drain-seconds are for a worker, which "
                    "has --relay and neither --autosave nor --resume. Leave them out for one world."
                )
            else:
                if record and record.is_dir():
                    record /= recording_name(os.urandom)
                    log.info("recording to %s", record)
                server: Any = serve_one(
                    spec.game_class,
                    port=DEFAULT_PORT if port is None else port,
                    options=None if options is None else parse_options(spec, options),
                    resume=_save_to_resume(autosave, resume),
                    autosave=autosave,
                    record=record,
                    hold_seats=hold_seats,
                    relay=relay or None,
                    listed=listed,
                    **settings,
                )
                cleanup.enter_context(server)
        meter = worker.meter if worker else Meter(server.tick)
        if metrics_port:
            cleanup.callback(serve_metrics(ServeCollector(meter, worker), metrics_bind, metrics_port))
        if worker:
            run_worker(worker, signals)
        elif not run_server(server, meter, signals):
            raise typer.Exit(_EXIT_FAULT)


def _start_log(verbose: bool) -> None:
    from tickwire.service.log import PlainFormatter, log

    handler = logging.StreamHandler()
    handler.setFormatter(PlainFormatter())
    # In place of any that the game's module has set up, which would print players' text as it is.
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)


def _check_worker(options: str | None, record: Path | None, hold_seats: bool) -> None:
    if not hold_seats:
        raise ArgumentError("a worker's rooms begin from no save. Leave out --no-hold-seats.")
    if options is not None:
        raise ArgumentError(
            "a worker's rooms get their options from the players, in tw.Room. Leave out --options."
        )
    if record and not record.is_dir():
        raise ArgumentError(
            f"a worker records each room to a file in --record, and {record} is no folder. Make it."
        )


def _save_to_resume(autosave: Path | None, resume: Path | None) -> Path | None:
    from tickwire.service.log import log

    if autosave and os.path.exists(autosave):
        if resume and os.path.realpath(resume) != os.path.realpath(autosave):
            raise ArgumentError(
                f"{autosave} holds a world, which the one in {resume} would replace. To go on with it, leave out "
                "--resume. Otherwise give --autosave another name."
            )
        resume = autosave
    if resume:
        log.info("resuming the world in %s", resume)
    return resume
