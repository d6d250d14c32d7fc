"""The directory's tables in Redis. The forwarding loop says what it wants, and the fleet's worker thread does it.

Each table is a hash `tickwire:table:<name>`. A field is a run's id and a row's key, and its value is that relay's
address, a space and the row's value. A run is one process of a relay, and its rows count while it has a heartbeat.

The tables are `code:<handle>` and `list:<topic>`, and a row's value is the room, the host's id and the body. Whoever
reads the row of a dead run deletes it. A relay reads a table when it is asked about it, and gives no answer until it
has. The asker repeats its question. Rooms and tables expire after five minutes unless a relay renews them.
"""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from tickwire.net import parse_bare_address
from tickwire.net.addresses import parse_ip
from tickwire.relay.directory import Row
from tickwire.relay.settings import DEFAULT_PORT
from tickwire.transport import Address

# Bounds how long the worker keeps the interpreter from the forwarding loop.
MAX_ROWS_PER_ROUND = 200
# Changes that wait for Redis. Past it they are forgotten, and this relay's rows are all written afresh.
MAX_UNSENT_ROWS = 100_000
# Tables of which the other relays' rows are kept. Past it, one more reads as this relay's rows alone.
MAX_CACHED_TABLES = 20_000

RUNS_KEY = "tickwire:runs"
RUN_BYTES = 8
LEASE_SECONDS = 300
RENEW_SECONDS = 60.0

_FRESH_SECONDS = 0.3
# A long table is read less often, since decoding it takes the interpreter from the forwarding loop.
_FRESH_SECONDS_PER_ROW = 0.0005
_KEEP_STALE_SECONDS = 4.0


class _Cached(NamedTuple):
    rows: Sequence[Row]
    stale_at: float


class SharedTables:
    """`own` is a live view of this relay's rows. The two threads share only dicts, and copy one before walking it."""

    def __init__(self, own: Mapping[str, dict[bytes, bytes]], name: str, wake: Callable[[], None]) -> None:
        self.run = os.urandom(RUN_BYTES)
        self._own = own
        self._prefix = name.encode() + b" "
        self._wake = wake
        self._unsent: dict[tuple[str, bytes], None] = {}
        self._renewals: list[tuple[str, bytes]] = []
        self._renew_at = -math.inf
        self._wanted: dict[str, None] = {}
        self._cache: dict[str, _Cached] = {}

    def changed(self, table: str, key: bytes) -> None:
        if len(self._unsent) >= MAX_UNSENT_ROWS:
            # Under a new id, so that the rows whose deletion is forgotten here do not live on.
            self.run = os.urandom(RUN_BYTES)
            self._unsent = {}
        self._unsent[table, key] = None
        self._wake()

    def rows(self, table: str) -> Sequence[Row]:
        cached = self._cache.get(table)
        is_due = cached is None or time.monotonic() >= cached.stale_at
        if is_due and (cached or len(self._cache) + len(self._wanted) < MAX_CACHED_TABLES):
            self._wanted[table] = None
            self._wake()
        return cached.rows if cached else ()

    def is_loading(self, table: str) -> bool:
        return table in self._wanted and table not in self._cache

    # The rest is for the worker thread.

    def write_all_again(self) -> None:
        self._renew_at = -math.inf

    def forget_stale(self) -> None:
        oldest = time.monotonic() - _KEEP_STALE_SECONDS
        self._cache = {table: cached for table, cached in self._cache.items() if cached.stale_at > oldest}

    def exchange(self, redis: Any) -> None:
        self._write(redis)
        if self._wanted:
            self._read(redis)
        if self._unsent or self._wanted or self._renewals:
            self._wake()

    def _write(self, redis: Any) -> None:
        if time.monotonic() >= self._renew_at:
            self._renew_at = time.monotonic() + RENEW_SECONDS
            self._renewals = [(table, key) for table, rows in dict(self._own).items() for key in rows.copy()]
        unsent = self._unsent
        due = list(islice(unsent.copy(), MAX_ROWS_PER_ROUND))
        # Before the values are read, so that a change from now on is sent in the next round.
        for row in due:
            del unsent[row]
        due += [self._renewals.pop() for _ in self._renewals[: MAX_ROWS_PER_ROUND - len(due)]]
        batch = redis.pipeline(transaction=False)
        for table, key in due:
            if (value := self._own.get(table, {}).get(key)) is None:
                batch.hdel(_key(table), self.run + key)
            else:
                batch.hset(_key(table), self.run + key, self._prefix + value).expire(
                    _key(table), LEASE_SECONDS
                )
        try:
            batch.execute()
        except Exception:
            unsent.update(dict.fromkeys(due))
            raise

    def _read(self, redis: Any) -> None:
        tables = list(islice(self._wanted.copy(), MAX_ROWS_PER_ROUND))
        batch = redis.pipeline(transaction=False)
        for table in tables:
            batch.hgetall(_key(table))
        # After the rows, or those of a relay that has just come would be deleted as a dead one's.
        *contents, runs = batch.zrange(RUNS_KEY, 0, -1).execute()
        live_runs = set(runs)
        others = live_runs - {self.run}
        for table, fields in zip(tables, contents, strict=True):
            rows = read_rows(item for item in fields.items() if item[0][:RUN_BYTES] in others)
            fresh_seconds = _FRESH_SECONDS + len(fields) * _FRESH_SECONDS_PER_ROW
            self._cache[table] = _Cached(rows, time.monotonic() + fresh_seconds)
            del self._wanted[table]
            if dead := [field for field in fields if field[:RUN_BYTES] not in live_runs]:
                batch.hdel(_key(table), *dead)
        batch.execute()


def read_rows(fields: Iterable[tuple[bytes, bytes]]) -> list[Row]:
    """Skips those that name no relay."""
    parts = [(field[RUN_BYTES:], *stored.partition(b" ")) for field, stored in fields]
    relays = {name: read_address(name) for name in {name for _, name, _, _ in parts}}
    return sorted(
        (Row(key, value, relays[name]) for key, name, _, value in parts if relays[name]),
        key=attrgetter("key"),
    )


def read_address(name: bytes) -> Address | None:
    """None for whatever is not an IP address and a port."""
    with suppress(ValueError):
        host, port = parse_bare_address(name.decode(), DEFAULT_PORT)
        if "%" not in host and (ip := parse_ip(host)):
            return str(ip), port
    return None


def _key(table: str) -> str:
    return f"tickwire:table:{table}"
