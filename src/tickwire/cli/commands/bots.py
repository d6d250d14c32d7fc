"""`tickwire bots`."""

import math
import sys
from contextlib import closing, redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tickwire.base.errors import ArgumentError
from tickwire.base.text import printable
from tickwire.cli.daemon import allow_many_sockets, catch_stop_signals, naming_flags, with_flags
from tickwire.cli.output import EXIT_DIFFERS, print_json
from tickwire.service.settings import BOT_FRAMES_PER_SECOND

if TYPE_CHECKING:
    from tickwire.service.bots import Experience

# Far more than one process can play. Start several for more.
MAX_BOTS = 5000

_BUSY_SHARE = 0.8


def register(app: typer.Typer) -> None:
    app.command()(bots)


def bots(
    game: Annotated[str, typer.Argument(help="game.py:Game or package.module:Game.")],
    address: Annotated[
        str | None,
        typer.Argument(help="HOST:PORT, an invite or a code. Without one, bots ask --relay for rooms."),
    ] = None,
    relay: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help="A relay. Give several to share the bots among them."),
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=MAX_BOTS, help="How many bots.")] = 8,
    seconds: Annotated[float, typer.Option(min=0, help="How long they play once all are in.")] = 10.0,
    rate: Annotated[float, typer.Option(min=0.01, help="Bots that join in a second.")] = 50.0,
    fps: Annotated[
        int, typer.Option(min=2, max=1000, help="Updates a second for each bot. Fewer cost less.")
    ] = BOT_FRAMES_PER_SECOND,
    bot: Annotated[
        str | None, typer.Option(help="bots.py:play, a function of (entities, player, rng).")
    ] = None,
    options: Annotated[str | None, typer.Option(help="The options of the rooms to ask for, as JSON.")] = None,
    password: Annotated[str | None, typer.Option(envvar="TICKWIRE_PASSWORD", help="The server's.")] = None,
    ticket: Annotated[
        str | None, typer.Option(envvar="TICKWIRE_TICKET", help="For the server's --admit.")
    ] = None,
    punch: Annotated[bool, typer.Option("--punch", help="Try for a direct path behind the relay.")] = False,
    seed: Annotated[int, typer.Option(help="For the bots' choices.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Put load on your server or service, and print what players would feel. Exits with 1 if any bot is lost."""
    from tickwire.cli.loading import load_function, load_game
    from tickwire.net import RealMedium
    from tickwire.service.bots import Crowd
    from tickwire.session.client import Client, connect
    from tickwire.session.placement import Room
    from tickwire.testing.options import parse_options

    if address is None and not relay:
        raise ArgumentError(
            "say where the bots should play: give the server's address, or --relay HOST:PORT."
        )
    if address is not None and options is not None:
        raise ArgumentError(
            "--options chooses among a relay's rooms, and a server has its own. Leave one out."
        )
    if math.isnan(seconds + rate):
        raise ArgumentError("--seconds and --rate take numbers.")
    # What the game or the bot prints must not mix with the result.
    with redirect_stdout(sys.stderr):
        spec, play, medium = load_game(game), load_function(bot) if bot else None, RealMedium()
        destination = address or Room(None if options is None else parse_options(spec, options))

        def join(number: int) -> Client:
            with naming_flags(bots):
                return connect(
                    spec.game_class,
                    destination,
                    name=f"Bot {number + 1}",
                    password=password,
                    ticket=ticket,
                    relay=relay[number % len(relay)] if relay else None,
                    punch=punch,
                )

        allow_many_sockets()
        signals, ends_at = catch_stop_signals(), math.inf
        with closing(
            Crowd(
                spec,
                join,
                medium,
                count=count,
                joins_per_second=rate,
                bot=play,
                seed=seed,
                frames_per_second=fps,
            )
        ) as crowd:
            while crowd.active and medium.now < ends_at and not signals:
                crowd.update()
                if ends_at == math.inf and crowd.has_arrived:
                    ends_at = medium.now + seconds
                crowd.wait()
            felt = crowd.experience()
    # A signal may have come before they were all in.
    is_ok = felt.joined == count and not felt.failures
    print_json({"ok": is_ok, **asdict(felt)}) if as_json else _print_text(felt)
    if not is_ok:
        raise typer.Exit(EXIT_DIFFERS)


def _print_text(felt: "Experience") -> None:
    print(f"{felt.joined} of {felt.bots} bots got in.")
    for failure in felt.failures:
        print(f"{failure.bots} ended with {failure.reason}: {printable(with_flags(failure.message, bots))}")
    if not felt.joined:
        return
    print(f"Rooms: {felt.rooms}. Most players in one: {felt.fullest_room}.", end=" ")
    print(f"Commands sent: {felt.commands_sent:,}. Stalls of over a second: {felt.stalls}.\n")
    print(f"{'For a bot':36}{'median':>9}{'99%':>9}{'worst':>9}")
    for name, spread, digits in (
        ("Wait for the first frame, ms", felt.first_frame_ms, 0),
        ("Round trip, ms", felt.rtt_ms, 0),
        ("Longest pause between frames, ms", felt.longest_pause_ms, 0),
        ("The server's ticks a second", felt.ticks_per_second, 1),
        ("Datagrams lost, %", felt.loss_percent, 1),
        ("Bytes received a second", felt.received_bytes_per_second, 0),
        ("Bytes sent a second", felt.sent_bytes_per_second, 0),
    ):
        if spread:
            print(f"{name:36}", *(f"{value:9,.{digits}f}" for value in asdict(spread).values()), sep="")
    print("\nWhile nothing that a bot sees changes, its frames are 250 ms apart.")
    if felt.busy_share > _BUSY_SHARE:
        print(
            f"The bots' own process was busy for {felt.busy_share:.0%} of the time, so some of these delays are "
            "its own. Run fewer bots in each process."
        )
