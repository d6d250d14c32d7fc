"""The two loops of `tickwire serve`. `signals` grows as the process is asked to stop."""

import signal
import time
from collections.abc import Sequence
from typing import Any

from tickwire.base.errors import EndReason
from tickwire.model.events import Ended
from tickwire.net import format_address
from tickwire.service.log import log, log_events
from tickwire.service.meter import Meter
from tickwire.service.worker import Worker
from tickwire.session.server import Server

_WAIT_SECONDS = 0.25
_METER_SECONDS = 1.0


def run_server(server: Server[Any], meter: Meter, signals: Sequence[int]) -> bool:
    """Until the game ends or a signal comes. False if it ended on a fault, which is in the log."""
    assert server.address is not None
    log.info("listening on %s (UDP). The invite is %s", format_address(server.address), server.invite)
    code, read_at = None, 0.0
    while True:
        began_at = time.perf_counter()
        if signals:
            server.close()
        try:
            events = server.update()
        except Exception:
            log.exception("the game raised an error")
            events = server.update()
        log_events(events)
        meter.count(server, events)
        if events and isinstance(ended := events[-1], Ended):
            return ended.reason in (EndReason.finished, EndReason.closed)
        if server.code and server.code != code:
            log.info("the code is %s", code := server.code)
        if began_at >= read_at:
            read_at = began_at + _METER_SECONDS
            meter.read([server])
        meter.busy_seconds += time.perf_counter() - began_at
        server.wait(_WAIT_SECONDS)


def run_worker(worker: Worker, signals: Sequence[int]) -> None:
    """SIGTERM drains it. Ctrl-C, or a second signal, does not wait for the rooms."""
    try:
        while worker.active and len(signals) < 2 and signal.SIGINT not in signals:
            if signals:
                worker.drain()
            worker.update()
            worker.wait()
    finally:
        worker.close()
