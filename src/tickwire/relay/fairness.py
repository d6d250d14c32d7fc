"""Rate limits that a few busy addresses cannot use up for everyone else."""

import math
import socket
from collections import Counter, OrderedDict
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from tickwire.transport import Address, TokenBucket

T = TypeVar("T")

WINDOWS_PER_SECOND = 20
# Requests that wait for their turn in one queue. Half of the places are kept for origins that have none.
MAX_WAITING_REQUESTS = 4096

# A classroom behind one router may all mistype at once. After that, guessing is slower than typing.
MAX_WRONG_CODES_AT_ONCE = 20
MAX_WRONG_CODES_PER_ADDRESS_PER_SECOND = 0.1
# From all addresses together. Half is kept for each address's first few in an hour.
MAX_WRONG_CODES_PER_SECOND = 20
MAX_FIRST_WRONG_CODES = 3
# Addresses whose wrong codes are remembered. It takes the best part of an hour to see so many.
MAX_CODE_GUESSERS = 65_536

_WAIT_SECONDS = 0.25
_SHARED_BURST_SECONDS = 10
_HOUR_SECONDS = 3600
# A joiner repeats its question for less than this, and that is one guess.
_SAME_GUESS_SECONDS = 10.0


def origin_of(address: Address, ipv6_bytes: int = 8) -> str:
    """What limits count as one sender. With IPv6 a single line has a whole /64."""
    host = address[0]
    return (
        socket.inet_pton(socket.AF_INET6, host.partition("%")[0])[:ipv6_bytes].hex() if ":" in host else host
    )


class Quota:
    """So many a second for each origin, and so many in all, for requests that must leave no state behind.

    The second half of each short window is kept for origins that have had nothing of it.
    """

    def __init__(self, each: int, total: int) -> None:
        self._each, self._total = each // WINDOWS_PER_SECOND, total // WINDOWS_PER_SECOND
        self._left = self._total
        self._used: Counter[str] = Counter()

    def take(self, source: Address) -> bool:
        origin = origin_of(source)
        used = self._used[origin]
        if used >= self._each or self._left <= (self._total // 2 if used else 0):
            return False
        self._left -= 1
        self._used[origin] += 1
        return True

    def renew(self) -> None:
        self._left = self._total
        self._used.clear()


class FairQueue(Generic[T]):
    """So many a second for each origin, and so many in all. Origins take turns, however often each asks."""

    def __init__(self, each: int, total: int) -> None:
        self._each, self._total = each // WINDOWS_PER_SECOND, total // WINDOWS_PER_SECOND
        self._depth = math.ceil(each * _WAIT_SECONDS)
        self._left = self._total
        self._used: Counter[str] = Counter()
        self._waiting: OrderedDict[str, dict[Address, T]] = OrderedDict()
        # Origins that have had their share of this window.
        self._resting: dict[str, dict[Address, T]] = {}
        self._count = 0

    def add(self, source: Address, request: T) -> bool:
        """It takes the place of an earlier one from that socket. False if it is dropped."""
        origin = origin_of(source)
        line = self._resting if self._used[origin] >= self._each else self._waiting
        requests = line.get(origin, {})
        if source not in requests:
            room = MAX_WAITING_REQUESTS // 2 if requests else MAX_WAITING_REQUESTS
            if len(requests) >= self._depth or self._count >= room:
                return False
            self._count += 1
        requests[source] = request
        line[origin] = requests
        return True

    def due(self) -> Iterator[tuple[T, Address]]:
        while self._waiting and self._left:
            origin, requests = self._waiting.popitem(last=False)
            source = next(iter(requests))
            request = requests.pop(source)
            self._left -= 1
            self._count -= 1
            self._used[origin] += 1
            if requests:
                (self._resting if self._used[origin] >= self._each else self._waiting)[origin] = requests
            yield request, source

    def renew(self) -> None:
        self._left = self._total
        self._used.clear()
        self._waiting.update(self._resting)
        self._resting.clear()


class _Guesser(NamedTuple):
    allowance: TokenBucket
    firsts: TokenBucket


class Guesses:
    """Every code that is asked for counts as wrong until it proves right, so that no answer comes for free."""

    def __init__(self) -> None:
        half = MAX_WRONG_CODES_PER_SECOND / 2
        self._firsts, self._repeats = (
            TokenBucket(half, half * _SHARED_BURST_SECONDS, -math.inf) for _ in "12"
        )
        self._guessers: OrderedDict[str, _Guesser] = OrderedDict()
        self._paid: OrderedDict[tuple[str, bytes], tuple[float, list[TokenBucket]]] = OrderedDict()

    def take(self, source: Address, handle: bytes, now: float) -> bool:
        while self._paid and next(iter(self._paid.values()))[0] < now - _SAME_GUESS_SECONDS:
            self._paid.popitem(last=False)
        origin = _site_of(source)
        if (origin, handle) in self._paid:
            return True
        guesser = self._guessers.get(origin) or _Guesser(
            TokenBucket(MAX_WRONG_CODES_PER_ADDRESS_PER_SECOND, MAX_WRONG_CODES_AT_ONCE, now),
            TokenBucket(MAX_FIRST_WRONG_CODES / _HOUR_SECONDS, MAX_FIRST_WRONG_CODES, now),
        )
        for buckets in (
            [guesser.allowance, guesser.firsts, self._firsts],
            [guesser.allowance, self._repeats],
        ):
            if _take_from_all(buckets, now):
                self._paid[origin, handle] = now, buckets
                self._guessers[origin] = guesser
                self._guessers.move_to_end(origin)
                if len(self._guessers) > MAX_CODE_GUESSERS:
                    self._guessers.popitem(last=False)
                return True
        return False

    def refund(self, source: Address, handle: bytes, now: float) -> None:
        for bucket in self._paid.pop((_site_of(source), handle))[1]:
            bucket.take(now, -1)


def _site_of(source: Address) -> str:
    """A /48 is free for the asking, and would otherwise count as 65,536 guessers."""
    return origin_of(source, ipv6_bytes=6)


def _take_from_all(buckets: list[TokenBucket], now: float) -> bool:
    for index, bucket in enumerate(buckets):
        if not bucket.take(now):
            for paid in buckets[:index]:
                paid.take(now, -1)
            return False
    return True
