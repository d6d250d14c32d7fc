"""Records kept compressed in memory, so that an open replay takes about as much as its file."""

import zlib
from array import array
from bisect import bisect_right

# A page ends with the record that takes it past this. It unpacks in about a millisecond.
_PAGE_BYTES = 256 << 10


class RecordPages:
    def __init__(self) -> None:
        self._pages: list[bytes] = []
        self._last_page = bytearray()
        self._unpacked: tuple[int, bytes] | None = None
        # Where each starts and the last ends, were all records unpacked in a row.
        self._page_starts = array("q", [0])
        self._record_starts = array("q", [0])

    def add(self, record: bytes) -> int:
        """Returns the number under which `get` finds it."""
        self._record_starts.append(self._record_starts[-1] + len(record))
        if len(self._last_page) + len(record) < _PAGE_BYTES:
            self._last_page += record
        else:
            deflater = zlib.compressobj(1)
            self._pages.append(
                deflater.compress(self._last_page) + deflater.compress(record) + deflater.flush()
            )
            self._page_starts.append(self._record_starts[-1])
            self._last_page = bytearray()
        return len(self._record_starts) - 2

    def get(self, number: int) -> memoryview:
        start, end = self._record_starts[number : number + 2]
        page = bisect_right(self._page_starts, start) - 1
        base = self._page_starts[page]
        return memoryview(self._unpack(page))[start - base : end - base]

    def _unpack(self, page: int) -> bytes | bytearray:
        if page == len(self._pages):
            return self._last_page
        if self._unpacked is None or self._unpacked[0] != page:
            self._unpacked = None  # so that two large pages are never held at once
            size = self._page_starts[page + 1] - self._page_starts[page]
            self._unpacked = page, zlib.decompress(self._pages[page], bufsize=size)
        return self._unpacked[1]
