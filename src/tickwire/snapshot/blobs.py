"""Values of any length: text, bytes, lists and dicts. A table's cell holds only a hash, which leads to the blob."""

from hashlib import blake2b
from typing import Any, Self

# A level's tiles fit many times over, and a frame of them still fits the bulk lane.
MAX_BLOB_BYTES = 8 << 20


class Blob(bytes):
    """`values` keeps what it has been decoded to, so that a map which stays the same is decoded once."""

    cell: int
    values: dict[object, Any]

    def __new__(cls, data: bytes | bytearray = b"") -> Self:
        blob = super().__new__(cls, data)
        # Players choose what is hashed, so a quick hash would let them make two texts that pass for one.
        blob.cell = int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True) if data else 0
        blob.values = {}
        return blob


Blobs = dict[int, Blob]


class Memo:
    """One reading of the world. It takes over from the reading before, so what has not changed is not packed again."""

    def __init__(self, before: "Memo | None" = None) -> None:
        self.blobs: Blobs = {0: Blob()}
        # A blob counts once for each field that holds it, as it travels once for each.
        self.size_bytes = 0
        self._before = before._kept if before else {}
        self._kept: dict[object, dict[Any, Any]] = {}

    def of(self, layout: object) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """What that layout kept last time, and where it keeps things now."""
        return self._before.get(layout, {}), self._kept.setdefault(layout, {})

    def cells(self, blobs: list[Blob]) -> list[int]:
        cells = [blob.cell for blob in blobs]
        self.blobs.update(zip(cells, blobs, strict=True))
        self.size_bytes += sum(map(len, blobs))
        return cells
