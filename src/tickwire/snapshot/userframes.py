"""USERFRAME: the acknowledgement, the moment being drawn, and the changes of input the server may lack.

A change is repeated until a FRAME says that the server holds it, so the baseline of input is acknowledged
too. docs/internals/wire-snapshots.md has the layout.

A USERFRAME answers each frame, at most about 15 times a second. It also goes at once when a bool or an enum changes,
once a tick while anything else does, and 15 times a second until the server holds the change. The server applies one
input a tick however many arrive, and every tap lasts for at least a tick. A change that flips no bool or enum may be
left out in favour of the next.
"""

import struct
from typing import Any, NamedTuple

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import ProtocolError
from tickwire.base.varints import Cursor, varints, zigzag
from tickwire.model.commands import MAX_COMMAND_BYTES, Codec
from tickwire.model.inputs import MAX_WAITING_INPUTS, InputQueue
from tickwire.model.shapes import ShapeError
from tickwire.snapshot.messages import USERFRAME, USERFRAME_WITHOUT_BASELINE

_VIEW_STEPS = 16
_ACK_MODULUS = 1 << 16
_FALSE, _TRUE, _DOUBLE, _OTHER = range(4)
_LAST = 4
_DOUBLE_FORMAT = struct.Struct("<d")
_read_plain = Decoder[Any](Any)


class Change(NamedTuple):
    """The input is `value` from `tick` on. Its player was drawing the moment `view` when it changed."""

    tick: int
    view: float
    value: Any


class UserFrame(NamedTuple):
    """`tick` is that of the newest frame decoded or, if the client `needs_whole`, of the one that it could not use."""

    tick: int
    needs_whole: bool
    view: float
    changes: list[Change]


class _Unconfirmed(NamedTuple):
    number: int
    tick: int
    view: float
    fields: list[Any]
    # For each field, the number of the last change to it.
    changed_by: list[int]
    flips_a_switch: bool


class UserFrameSender:
    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._switches = InputQueue(codec)
        self.value: Any = self._switches.next_tick()
        self._fields = _default_fields(codec)
        self._changed_by = [0] * len(self._fields)
        self._number = self._confirmed = 0
        self._waiting: list[_Unconfirmed] = []

    def set(self, value: object, tick: int, view: float) -> bool:
        """Whether that was a change. Raises CommandError for a value that does not fit."""
        copy = self._codec.decode(self._codec.encode(value))
        fields = self._codec.records[0].pack(copy)
        if fields == self._fields:
            return False
        self._number += 1
        history = zip(self._changed_by, self._fields, fields, strict=True)
        self._changed_by = [number if old == new else self._number for number, old, new in history]
        # Only the flip of a switch must arrive for its own sake. Any other change is covered by the next.
        if self._waiting and not self._waiting[-1].flips_a_switch:
            self._waiting.pop()
        flips = self._switches.flips_a_switch(self.value, copy)
        self._waiting.append(_Unconfirmed(self._number, tick, view, fields, self._changed_by, flips))
        del self._waiting[:-MAX_WAITING_INPUTS]
        self.value, self._fields = copy, fields
        return True

    @property
    def switch_waiting(self) -> int:
        """The number of the newest flip that the server may lack, or 0."""
        return max((change.number for change in self._waiting if change.flips_a_switch), default=0)

    @property
    def is_confirmed(self) -> bool:
        return not self._waiting

    def confirm(self, number: int) -> None:
        if self._confirmed < number <= self._number:
            self._confirmed = number
            self._waiting = [change for change in self._waiting if change.number > number]

    def userframe(self, tick: int, needs_whole: bool, view: float, *, with_changes: bool = True) -> bytes:
        view_steps = round((view - tick) * _VIEW_STEPS)
        message = bytearray([USERFRAME_WITHOUT_BASELINE if needs_whole else USERFRAME])
        message += (tick % _ACK_MODULUS).to_bytes(2) + varints(zigzag(view_steps))
        previous = 0
        for change in self._waiting if with_changes else ():
            if len(message) > MAX_COMMAND_BYTES:
                break
            earlier_steps = view_steps - round((change.view - tick) * _VIEW_STEPS)
            message += varints(change.number - previous, zigzag(change.tick - tick), zigzag(earlier_steps))
            known = max(previous, self._confirmed)
            indices = [index for index, number in enumerate(change.changed_by) if number > known]
            for index in indices:
                message += _write_field(index * 8 + (index == indices[-1]) * _LAST, change.fields[index])
            previous = change.number
        return bytes(message)


class UserFrameReceiver:
    """`held` is the number of the newest change that has arrived."""

    def __init__(self, codec: Codec) -> None:
        self.held = 0
        self._codec = codec
        self._fields = _default_fields(codec)

    def receive(self, message: bytes, server_tick: int) -> UserFrame:
        """Returns only the changes that are new. Raises ProtocolError, and keeps nothing, if it is malformed."""
        cursor = Cursor(message, 1)
        tick = server_tick - (server_tick - int.from_bytes(cursor.take(2))) % _ACK_MODULUS
        view = tick + cursor.signed() / _VIEW_STEPS
        fields, number, changes = self._fields, 0, []
        for _ in range(MAX_WAITING_INPUTS):
            if not cursor.more:
                break
            number += cursor.varint()
            for_tick, its_view = tick + cursor.signed(), view - cursor.signed() / _VIEW_STEPS
            updates = _read_fields(cursor, len(fields))
            if number > self.held:
                fields = [updates.get(index, old) for index, old in enumerate(fields)]
                changes.append(Change(for_tick, its_view, self._build(fields)))
        if cursor.more or number >= 1 << 63:
            raise ProtocolError("too many changes of input")
        self.held, self._fields = max(self.held, number), fields
        return UserFrame(tick, message[0] != USERFRAME, view, changes)

    def _build(self, fields: list[Any]) -> Any:
        try:
            return self._codec.records[0].unpack(fields)
        except ShapeError as misfit:
            raise ProtocolError(f"input{misfit.path} {misfit}") from None


def _default_fields(codec: Codec) -> list[Any]:
    return [field for record in codec.records for field in record.pack(record.kind())]


def _write_field(head: int, value: Any) -> bytes:
    if isinstance(value, bool):
        return varints(head + (_TRUE if value else _FALSE))
    if isinstance(value, float):
        return varints(head + _DOUBLE) + _DOUBLE_FORMAT.pack(value)
    packed = msgspec.msgpack.encode(value)
    return varints(head + _OTHER, len(packed)) + packed


def _read_fields(cursor: Cursor, count: int) -> dict[int, Any]:
    fields: dict[int, Any] = {}
    while True:
        head = cursor.varint()
        index, form = head // 8, head % _LAST
        if index >= count or index in fields:
            raise ProtocolError("the input has no such field")
        if form == _DOUBLE:
            (fields[index],) = _DOUBLE_FORMAT.unpack(cursor.take(_DOUBLE_FORMAT.size))
        elif form != _OTHER:
            fields[index] = form == _TRUE
        elif (length := cursor.varint()) <= MAX_COMMAND_BYTES:
            fields[index] = _read_plain(cursor.take(length))
        else:
            raise ProtocolError("the input is too large")
        if head & _LAST:
            return fields
