"""Commands, held input and options as bytes, checked when they are sent and again when they arrive.

The byte `c1`, which MessagePack never uses, goes before held input that is overdue: it was set while earlier changes
had waited for over 0.2 s beyond a round trip. The changes that no tick has seen then merge into one tap of each
switch.
"""

from collections.abc import Sequence
from typing import Any

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import CommandError
from tickwire.model.shapes import Record, ShapeError

# A whole map or level fits. More belongs in the game's own files.
MAX_COMMAND_BYTES = 1 << 20
# Goes before a change of input that was made while earlier ones were held up. MessagePack never uses this byte.
OVERDUE = b"\xc1"

_read_plain = Decoder[Any](Any)


class Codec:
    """A value of one of several dataclasses, as a MessagePack array: the class's tag, then its fields."""

    def __init__(self, argument: str, records: Sequence[Record], first_tag: int = 0) -> None:
        self.records = tuple(records)
        self.first_tag = first_tag
        self.argument = argument
        self._by_tag = dict(enumerate(records, first_tag))
        self._tags = {record.kind: tag for tag, record in self._by_tag.items()}

    def encode(self, value: object) -> bytes:
        tag, name = self._tags.get(type(value)), type(value).__name__
        if tag is None:
            declared = ", ".join(record.kind.__name__ for record in self.records) or "nothing"
            raise CommandError(
                f"{name} is not declared in @tw.game({self.argument}=...), which has {declared}. "
                "Pass an instance of a declared dataclass, or declare this one."
            )
        try:
            data = msgspec.msgpack.encode([tag, *self._by_tag[tag].pack(value)])
        except ShapeError as error:
            raise CommandError(f"{name}{error.path} {error}") from None
        _require_size(data, name)
        return data

    def decode(self, data: bytes) -> Any:
        _require_size(data, "a command")
        plain = _read_plain.or_none(data)
        if not (type(plain) is list and plain and type(plain[0]) is int and plain[0] in self._by_tag):
            raise CommandError(f"the bytes are none of the declared {self.argument}")
        record = self._by_tag[plain[0]]
        try:
            return record.unpack(plain[1:])
        except ShapeError as error:
            raise CommandError(f"{record.kind.__name__}{error.path} {error}") from None


def _require_size(data: bytes, name: str) -> None:
    if len(data) > MAX_COMMAND_BYTES:
        raise CommandError(f"{name} takes {len(data):,} bytes and the limit is 1 MB. Send it in parts.")


def is_input(data: bytes) -> bool:
    """Held input travels among the commands, with tag 0. The tag follows an array header of 1 or 3 bytes."""
    data = data.removeprefix(OVERDUE)
    start = 3 if data.startswith(b"\xdc") else 1
    return data[start : start + 1] == b"\x00"
