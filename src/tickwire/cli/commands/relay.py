"""`tickwire relay`."""

import logging
from contextlib import ExitStack
from typing import Annotated

import typer

from tickwire.base.errors import Error
from tickwire.cli.daemon import MetricsBind, MetricsPort, catch_stop_signals
from tickwire.relay.settings import DEFAULT_PORT, Limits

_DEFAULTS = Limits()
_OWN_NETWORKS = (
    "for this machine and its own networks only. For players on the internet, start it with --token TOKEN, "
    "or with --open to serve anyone"
)


def register(app: typer.Typer) -> None:
    app.command()(relay)


def relay(
    bind: Annotated[str | None, typer.Option(help="The address to listen on. By default, all.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="UDP. 0 picks a free one.")] = DEFAULT_PORT,
    token: Annotated[
        str | None,
        typer.Option(envvar="TICKWIRE_RELAY_TOKEN", help="Only hosts that know it may open rooms."),
    ] = None,
    worker_token: Annotated[
        str | None,
        typer.Option(
            envvar="TICKWIRE_WORKER_TOKEN",
            help="Workers must know this in place of --token, which players may have.",
        ),
    ] = None,
    open_to_all: Annotated[
        bool,
        typer.Option("--open", help="With no token, serve anyone, not only this machine's own networks."),
    ] = False,
    redis: Annotated[
        str | None, typer.Option(envvar="TICKWIRE_RELAY_REDIS", help="The URL of a fleet's Redis or Valkey.")
    ] = None,
    public: Annotated[
        str | None,
        typer.Option(help="HOST[:PORT] at which players reach this relay, for the fleet to pass on."),
    ] = None,
    metrics_port: MetricsPort = None,
    metrics_bind: MetricsBind = "127.0.0.1",
    max_rooms: Annotated[int, typer.Option(min=1, help="Rooms in all.")] = _DEFAULTS.rooms,
    max_peers: Annotated[int, typer.Option(min=1, help="Peers in all.")] = _DEFAULTS.peers,
    max_room_peers: Annotated[int, typer.Option(min=1, help="Peers in one room.")] = _DEFAULTS.room_peers,
    max_address_rooms: Annotated[
        int, typer.Option(min=1, help="Rooms opened from one IP address.")
    ] = _DEFAULTS.address_rooms,
    max_address_peers: Annotated[
        int, typer.Option(min=1, help="Peers at one IP address.")
    ] = _DEFAULTS.address_peers,
    max_rate: Annotated[int, typer.Option(min=1, help="Datagrams a second in one room.")] = _DEFAULTS.rate,
    idle_seconds: Annotated[
        int, typer.Option(min=2, help="Forget a peer after this much silence.")
    ] = _DEFAULTS.idle_seconds,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log each room as it opens and closes.")] = False,
) -> None:
    """Forward encrypted traffic between players who cannot reach each other."""
    from tickwire.net import RealMedium, format_address, is_loopback
    from tickwire.relay.fleet import RedisDirectory
    from tickwire.relay.forwarder import Forwarder
    from tickwire.relay.metrics import RelayCollector, serve_metrics
    from tickwire.relay.rooms import log
    from tickwire.relay.server import RelayServer

    if token is not None and not token.strip():
        raise Error("the access token is empty. Give one, or pass --open in its place to serve anyone.")
    if worker_token is not None and not worker_token.strip():
        raise Error(
            "the workers' token is empty. Give one, or leave out --worker-token and TICKWIRE_WORKER_TOKEN."
        )
    if token and open_to_all:
        raise Error(
            "--open serves anyone, but --token or TICKWIRE_RELAY_TOKEN is set too. Keep only one of the two."
        )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    signals = catch_stop_signals()

    limits = Limits(
        max_rooms, max_peers, max_room_peers, max_address_rooms, max_address_peers, max_rate, idle_seconds
    )
    medium = RealMedium()
    socket = medium.open(bind, port)
    with ExitStack() as cleanup:
        cleanup.callback(socket.close)
        directory = None
        if redis is not None:
            directory = RedisDirectory(redis, _public_address(public, socket.addresses[0]))
            cleanup.callback(directory.close)
        serves = (lambda _: True) if open_to_all else medium.is_own_network
        # A proxy in front of an open relay makes all the internet look like this machine.
        trusts = (lambda _: False) if open_to_all else is_loopback
        token, worker_token = token and token.strip(), worker_token and worker_token.strip()
        forwarder = Forwarder(medium.entropy, limits, token, directory, serves, worker_token, trusts)
        if metrics_port:
            cleanup.callback(serve_metrics(RelayCollector(forwarder, directory), metrics_bind, metrics_port))
        server = RelayServer(medium, socket, forwarder)
        access = "with an access token" if token else "open to anyone" if open_to_all else _OWN_NETWORKS
        log.info("listening on %s (UDP), %s", ", ".join(map(format_address, socket.addresses)), access)
        server.run(lambda: bool(signals))
        server.close()


def _public_address(public: str | None, own: tuple[str, int]) -> tuple[str, int]:
    from tickwire.net import RealMedium, parse_bare_address

    if public is None:
        return own
    resolved = RealMedium().resolve(*parse_bare_address(public, own[1]))
    if not resolved:
        raise Error(f"--public {public!r}: the name is unknown. Give the address that players use.")
    # More players have IPv4.
    return min(resolved, key=lambda address: ":" in address[0])
