"""The room directory that a fleet of relays shares through Redis or Valkey.

Redis holds `tickwire:relays`, a sorted set of addresses scored by their last heartbeat, `tickwire:runs`, the same
for their processes, for each room a set `tickwire:room:<label>` of the relays that hold it, and the tables. All
calls to it are made by one worker thread, so that however slow or dead Redis is, forwarding only ever reads what
the worker last learned.

Redis needs no persistence. The relay uses plain set, sorted-set, hash, `TIME` and `INFO` commands. After any error it
connects afresh, so it follows a name that has moved to a new primary. A Redis Cluster is refused. In the URL's
password, write `/`, `?`, `#` and `@` as `%2F`, `%3F`, `%23` and `%40`. While Redis is down:

- A move to a standby: Works, to the relays last known.
- A player who asks the wrong relay: May not find the room.
- Codes and the list: Each relay knows its own matches alone, and shares them again when Redis is back.
- A relay that starts meanwhile: Serves those who know its address, and joins the fleet when Redis is back.
"""

import hashlib
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from tickwire.base.errors import Error
from tickwire.base.text import printable
from tickwire.net import format_address
from tickwire.relay.directory import Directory, Row
from tickwire.relay.packets import MAX_REFERRALS, room_label
from tickwire.relay.rooms import log
from tickwire.relay.shared_tables import LEASE_SECONDS, RENEW_SECONDS, RUNS_KEY, SharedTables, read_address
from tickwire.transport import Address

# Bounds how long the worker keeps the interpreter from the forwarding loop.
MAX_ROOMS_PER_ROUND = 100
# Closings that wait for Redis. Past it they are forgotten, and their entries expire.
MAX_UNSENT_CLOSINGS = 10_000
# Relays that one relay keeps track of.
MAX_FLEET = 256
# Relays that a room's members are told to move to. A second is for when the first has died too.
MAX_STANDBYS = 2

_ROUND_SECONDS = 0.2
# The least time between two exchanges of rows, so that a busy relay sends them in batches.
_BATCH_SECONDS = 0.01
_TIMEOUT_SECONDS = 1.0
_DEAD_AFTER_SECONDS = 5
_RELAYS_KEY = "tickwire:relays"
# After these words Redis repeats a command that it does not know. That of a login holds the password.
_ECHO = ", with args beginning with"
_CLUSTER = (
    "--redis names a node of a Redis Cluster, which a fleet cannot use. Give it a Redis or Valkey that has "
    "cluster mode switched off."
)


@dataclass
class _Entry:
    opened_at: float
    due_at: float = 0.0
    referrals: tuple[Address, ...] = ()


class RedisDirectory(Directory):
    def __init__(self, url: str, own_address: Address) -> None:
        super().__init__()
        self.healthy: bool | None = None
        self._redis = _connect(url)
        if self._is_cluster():
            self._redis.close()
            raise Error(_CLUSTER)
        self._own = own_address
        self._name = format_address(own_address)
        self._others: tuple[Address, ...] = ()
        self._entries: dict[bytes, _Entry] = {}
        self._closings: list[bytes] = []
        self._stopping, self._has_work = threading.Event(), threading.Event()
        self._shared = SharedTables(self._tables, self._name, self._has_work.set)
        self._round_at = 0.0
        self._worker = threading.Thread(target=self._work, name="directory", daemon=True)
        self._worker.start()

    def opened(self, room: bytes) -> None:
        self._entries[room] = _Entry(time.monotonic())

    def closed(self, room: bytes) -> None:
        del self._entries[room]
        if len(self._closings) < MAX_UNSENT_CLOSINGS:
            self._closings.append(room)

    def referrals(self, room: bytes) -> tuple[Address, ...]:
        entry = self._entries[room]
        return entry.referrals or self._choose(room, ())

    def standbys(self, key: bytes) -> tuple[Address, ...]:
        return self._choose(key, ())

    def is_loading(self, table: str) -> bool:
        return self.healthy is not False and self._shared.is_loading(table)

    def close(self) -> None:
        self._stopping.set()
        self._has_work.set()
        self._worker.join(2 * _TIMEOUT_SECONDS)

    def _rows_of_others(self, table: str) -> Sequence[Row]:
        return self._shared.rows(table) if self.healthy is not False else ()

    def _changed(self, table: str, key: bytes) -> None:
        super()._changed(table, key)
        self._shared.changed(table, key)

    def _work(self) -> None:
        from redis import RedisError

        while not self._stopping.is_set():
            if self.healthy is False and self._is_cluster():
                log.error("%s This relay goes on alone.", _CLUSTER)
                break
            try:
                self._has_work.clear()
                if time.monotonic() >= self._round_at:
                    self._round()
                    self._round_at = time.monotonic() + _ROUND_SECONDS
                self._shared.exchange(self._redis)
            # redis-py finds a wrong option in the URL only when it connects.
            except (RedisError, OSError, ValueError, TypeError) as error:
                # After a failover, the open connection leads to a replica and the name to the new primary.
                self._redis.connection_pool.disconnect()
                self._note_health(error)
                self._stopping.wait(_ROUND_SECONDS)
            else:
                self._note_health(None)
                self._stopping.wait(_BATCH_SECONDS)
                self._has_work.wait(self._round_at - time.monotonic())
        with suppress(RedisError, OSError, ValueError, TypeError), self._redis:
            self._redis.zrem(_RELAYS_KEY, self._name)
            self._redis.zrem(RUNS_KEY, self._shared.run)

    def _is_cluster(self) -> bool:
        """False too if Redis is down, or does not say."""
        from redis import RedisError

        with suppress(RedisError, OSError, ValueError, TypeError):
            return bool(self._redis.info("cluster").get("cluster_enabled"))
        return False

    def _round(self) -> None:
        others = self._heartbeat()
        self._shared.forget_stale()
        if others != self._others:
            log.info("fleet: %s", ", ".join(map(format_address, others)) or "no other relay is up")
        # The forwarding loop changes the entries meanwhile. Copying a dict is atomic; walking one is not.
        entries, now = self._entries.copy(), time.monotonic()
        if others != self._others or not self.healthy:
            self._others = others
            for entry in entries.values():
                entry.due_at = 0.0
        closings = [self._closings.pop() for _ in self._closings[:MAX_ROOMS_PER_ROUND]]
        due = sorted(
            (room for room in entries if entries[room].due_at <= now), key=lambda r: entries[r].due_at
        )
        del due[MAX_ROOMS_PER_ROUND:]
        batch = self._redis.pipeline(transaction=False)
        for room in due:
            key = _key(room)
            batch.sadd(key, self._name).expire(key, LEASE_SECONDS).smembers(key)
        for room in closings:
            if room not in entries:
                batch.srem(_key(room), self._name)
        for room, holders in zip(due, batch.execute()[2::3], strict=False):
            entry = entries[room]
            entry.referrals = self._choose(room, read_addresses(holders))
            # A young room is looked up often, since its members may still be arriving at other relays.
            entry.due_at = now + min(now - entry.opened_at, RENEW_SECONDS)

    def _heartbeat(self) -> tuple[Address, ...]:
        """Returns the other live relays. Times are those of Redis, so the relays' clocks need not agree."""
        now, _ = self._redis.time()
        batch = self._redis.pipeline(transaction=False)
        for key, own in ((_RELAYS_KEY, self._name), (RUNS_KEY, self._shared.run)):
            batch.zadd(key, {own: now}).zremrangebyscore(key, "-inf", now - _DEAD_AFTER_SECONDS)
        _, _, was_missing, _, names = batch.zrange(_RELAYS_KEY, 0, MAX_FLEET - 1).execute()
        if was_missing or not self.healthy:
            # Redis has lost this relay's rows, or the others have taken it for dead and removed them.
            self._shared.write_all_again()
        return tuple(address for address in read_addresses(names) if address != self._own)

    def _choose(self, room: bytes, holders: tuple[Address, ...]) -> tuple[Address, ...]:
        """Every relay ranks the standbys of a room alike, so its members meet again on the same one."""
        ranked = sorted(self._others, key=lambda each: hashlib.sha256(room + repr(each).encode()).digest())
        holding = [each for each in ranked if each in holders]
        return tuple(dict.fromkeys(holding + ranked[:MAX_STANDBYS]))[:MAX_REFERRALS]

    def _note_health(self, error: Exception | None) -> None:
        if error is None and not self.healthy:
            log.info("Redis is up; this relay is %s in the fleet", self._name)
        elif error is not None and self.healthy is not False:
            log.warning(
                "Redis is down (%s). Running matches are untouched and new ones can start. Degraded until it is "
                "back: a player who asks this relay for a room on another may not be sent there, and relays that "
                "start meanwhile are not offered as standbys.",
                printable(str(error).partition(_ECHO)[0], 200),
            )
        self.healthy = error is None


def _connect(url: str) -> Any:
    try:
        from redis import Redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry
    except ImportError:
        raise Error("--redis needs redis-py. Install it with: pip install redis") from None
    try:
        parts = urlsplit(url)
        # Part of the password would pass for a host, a port or an option, and so reach DNS and the log.
        if parts.netloc and "@" in parts.path + parts.query + parts.fragment:
            raise ValueError("a password that is not escaped")
        client = Redis.from_url(
            "redis" + url.removeprefix("valkey") if url.startswith("valkey") else url,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError:
        # The URL may hold a password, so it is not repeated.
        raise Error(
            "--redis takes a URL such as redis://127.0.0.1:6379/0 or rediss://:password@host. "
            "In a password, write / as %2F, ? as %3F, # as %23 and @ as %40."
        ) from None
    # The URL's options win over arguments, and one that is shared with another program may ask for text.
    client.connection_pool.connection_kwargs["decode_responses"] = False
    return client


def _key(room: bytes) -> str:
    return f"tickwire:room:{room_label(room)}"


def read_addresses(names: list[bytes]) -> tuple[Address, ...]:
    """Skips whatever is not an IP address and a port."""
    return tuple(sorted(filter(None, map(read_address, names))))
