"""A set of integers kept as runs."""

from bisect import bisect_left, bisect_right


class Ranges:
    """Every range is half open. `edges` is sorted, and alternates between starts and ends."""

    def __init__(self) -> None:
        self.edges: list[int] = []

    @property
    def size(self) -> int:
        return sum(self.edges[1::2]) - sum(self.edges[::2])

    def add(self, start: int, end: int) -> None:
        self._set(start, end, inside=True)

    def remove(self, start: int, end: int) -> None:
        self._set(start, end, inside=False)

    def gaps(self, start: int, end: int) -> list[tuple[int, int]]:
        """The parts of a range that are not in the set."""
        if start >= end:
            return []
        low, high = bisect_right(self.edges, start), bisect_left(self.edges, end)
        edges = [start] * (low % 2 == 0) + self.edges[low:high] + [end] * (high % 2 == 0)
        return list(zip(edges[::2], edges[1::2], strict=True))

    def pop_through(self, position: int) -> int:
        """Removes the first run if it starts at `position`, and returns where the unbroken part then ends."""
        if self.edges and self.edges[0] == position:
            position = self.edges[1]
            del self.edges[:2]
        return position

    def _set(self, start: int, end: int, inside: bool) -> None:
        if start < end:
            low, high = bisect_left(self.edges, start), bisect_right(self.edges, end)
            self.edges[low:high] = [start] * (low % 2 != inside) + [end] * (high % 2 != inside)
