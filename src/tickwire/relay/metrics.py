"""A relay's counters for Prometheus. They are read when scraped, so forwarding pays nothing for them.

Each name begins with `tickwire_relay_`.

- `rooms`, `peers`, `listed`: Now.
- `unknown_codes_total`: Answers that no match has a code. A joiner asks several times.
- `forwarded_datagrams_total`, `forwarded_bytes_total`: UDP payload.
- `dropped_datagrams_total{reason}`: `rate`, `size`, `malformed`, `stranger`, `no_receiver`, `cookie`, `signature`,
  `join_rate`, `challenge_rate`, `query_rate`, `post_rate`, `replay`.
- `refusals_total{reason}`: `token`, `network`, `rooms`, `peers`, `version`, `worker_token`, `no_workers`, `workers`.
- `workers`, `placements_total{outcome}`: The workers that report here, and the answers to players who seek a room.
- `redis_up`: Only with `--redis`.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tickwire.base.errors import Error
from tickwire.relay.fleet import RedisDirectory
from tickwire.relay.forwarder import Forwarder


def serve_metrics(collector: Any, bind: str, port: int) -> Callable[[], None]:
    """Answers on a thread of prometheus-client's. Returns the function that stops it."""
    try:
        import prometheus_client as prometheus
    except ImportError:
        raise Error("--metrics-port needs prometheus-client: pip install prometheus-client") from None
    registry = prometheus.CollectorRegistry()
    registry.register(collector)
    prometheus.ProcessCollector(registry=registry)
    try:
        server, _ = prometheus.start_http_server(port, bind, registry)
    except (OSError, UnicodeError) as error:
        raise Error(
            f"cannot serve metrics on {bind}, TCP port {port}: {error}. Check --metrics-bind and --metrics-port."
        ) from error
    return server.shutdown


def counters_by(label: str, name: str, meaning: str, counts: Mapping[str, int]) -> Any:
    from prometheus_client.core import CounterMetricFamily

    family = CounterMetricFamily(name, meaning, labels=[label])
    # Copied in one step, since the loop may add to them meanwhile.
    for value, count in dict(counts).items():
        family.add_metric([value], count)
    return family


class RelayCollector:
    def __init__(self, forwarder: Forwarder, directory: RedisDirectory | None) -> None:
        self._forwarder = forwarder
        self._directory = directory

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        relay = self._forwarder
        yield GaugeMetricFamily("tickwire_relay_rooms", "Open rooms", len(relay.rooms))
        yield GaugeMetricFamily("tickwire_relay_peers", "Members of all rooms", len(relay.rooms.by_address))
        yield GaugeMetricFamily("tickwire_relay_listed", "Matches that are listed here", relay.board.listed)
        yield CounterMetricFamily(
            "tickwire_relay_unknown_codes", "Answers that no match has a code", relay.board.wrong_codes
        )
        yield CounterMetricFamily(
            "tickwire_relay_forwarded_datagrams", "Datagrams forwarded", relay.forwarded
        )
        yield CounterMetricFamily(
            "tickwire_relay_forwarded_bytes", "Their UDP payload", relay.forwarded_bytes
        )
        yield counters_by("reason", "tickwire_relay_dropped_datagrams", "Datagrams dropped", relay.drops)
        yield counters_by(
            "reason", "tickwire_relay_refusals", "Requests to join that were refused", relay.refusals
        )
        yield GaugeMetricFamily("tickwire_relay_workers", "Workers that report here", len(relay.dispatcher))
        yield counters_by(
            "outcome",
            "tickwire_relay_placements",
            "Answers to players who seek a room",
            relay.dispatcher.outcomes,
        )
        if self._directory:
            yield GaugeMetricFamily(
                "tickwire_relay_redis_up", "1 if Redis answers", bool(self._directory.healthy)
            )
