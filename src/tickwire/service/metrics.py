"""The counters of a dedicated server or a worker, for Prometheus."""

from collections.abc import Iterator
from typing import Any

from tickwire.relay.metrics import counters_by
from tickwire.service.meter import Meter
from tickwire.service.worker import State, Worker


class ServeCollector:
    def __init__(self, meter: Meter, worker: Worker | None = None) -> None:
        self._meter = meter
        self._worker = worker

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        meter, totals = self._meter, self._meter.totals
        yield GaugeMetricFamily("tickwire_serve_rooms", "Open rooms", totals.rooms)
        yield GaugeMetricFamily("tickwire_serve_players", "Players in all rooms", totals.players)
        for name, meaning, count in (
            ("joins", "Players who have joined", meter.joins),
            ("ticks", "Ticks run in all rooms", totals.ticks),
            ("busy_seconds", "Time for which the loop was not asleep", meter.busy_seconds),
            ("sent_bytes", "UDP payload sent to players", totals.bytes_sent),
            ("received_bytes", "UDP payload received from them", totals.bytes_received),
        ):
            yield CounterMetricFamily(f"tickwire_serve_{name}", meaning, count)
        yield counters_by("reason", "tickwire_serve_ended_rooms", "Rooms that have ended", meter.endings)
        yield counters_by("reason", "tickwire_serve_drops", "Datagrams and messages dropped", totals.drops)
        if self._worker:
            is_serving = self._worker.state is State.SERVING
            yield GaugeMetricFamily("tickwire_serve_ready", "1 while it takes rooms from a relay", is_serving)
