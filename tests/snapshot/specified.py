"""A parser written from docs/internals/wire-snapshots.md alone, on msgspec's untyped MessagePack."""

import io
import struct
from typing import NamedTuple

from msgspec import msgpack

ALPHABET_SIZES = (4, 16, 810, 256)
COUNTS = (1, *(count << doublings for doublings in range(16) for count in (2, 3)))
CONTROL_MESSAGES = ("Welcome", "Joined", "Left", "Emitted", "Finished", "Command", "ModelHeld")
CONTROL_MESSAGES += ("Say", "Said", "Absence", "Speed", "Slow", "Settled", "Lags")


class Frame(NamedTuple):
    tick: int
    baseline: int | None
    model: int | None
    input_held: int
    avatar: int | None
    still: tuple[int, int] | None
    checksum: bytes
    delta: bytes


class Model(NamedTuple):
    number: int
    counts: dict[int, dict[int, int]]


class Change(NamedTuple):
    number: int
    tick: int
    view: float
    fields: dict[int, object]


class UserFrame(NamedTuple):
    acknowledged: int | None
    view: float
    changes: list[Change]


class ControlMessage(NamedTuple):
    name: str
    fields: list


class Bytes(io.BytesIO):
    @property
    def more(self):
        return self.tell() < len(self.getvalue())

    def take(self, count):
        data = self.read(count)
        assert len(data) == count
        return data

    def varint(self):
        (byte,) = self.take(1)
        return byte if byte < 128 else byte - 128 + 128 * self.varint()

    def signed(self):
        return with_sign(self.varint())


def with_sign(number):
    return -(number + 1) // 2 if number % 2 else number // 2


def parse(message, server_tick):
    body = Bytes(message[1:])
    match message[0]:
        case 1:
            return frame(body)
        case 2:
            return model(body)
        case 3 | 4 as first:
            return userframe(body, first == 3, server_tick)
    tag, *fields = msgpack.decode(message)
    if CONTROL_MESSAGES[tag] == "Command":
        fields[2] = msgpack.decode(fields[2])
    return ControlMessage(CONTROL_MESSAGES[tag], fields)


def frame(body):
    tick, back, model_code, input_held, avatar, still_back = (body.varint() for _ in range(6))
    still = (tick - still_back - body.varint(), tick - still_back) if still_back else None
    avatar, checksum = with_sign(avatar - 1) if avatar else None, body.take(2) if model_code else b""
    baseline, number = tick - back if back else None, model_code - 1 if model_code else None
    return Frame(tick, baseline, number, input_held, avatar, still, checksum, body.read())


def model(body):
    number, context, counts = body.varint(), 0, {}
    while body.more:
        context += body.varint()
        table, symbol = Bytes(body.take(body.varint())), 0
        counts[context] = {}
        while table.more:
            symbol += table.varint()
            assert symbol < ALPHABET_SIZES[context % 4]
            counts[context][symbol] = COUNTS[table.varint()]
            symbol += 1
    return Model(number, counts)


def userframe(body, acknowledges, server_tick):
    tick = server_tick - (server_tick - int.from_bytes(body.take(2))) % 2**16
    view, number, changes = tick + body.signed() / 16, 0, []
    while body.more:
        number += body.varint()
        changes.append(Change(number, tick + body.signed(), view - body.signed() / 16, dict(fields(body))))
    assert len(changes) <= 32
    return UserFrame(tick if acknowledges else None, view, changes)


def fields(body):
    is_last = False
    while not is_last:
        index, rest = divmod(body.varint(), 8)
        is_last, form = divmod(rest, 4)
        if form == 2:
            yield index, struct.unpack("<d", body.take(8))[0]
        else:
            yield index, msgpack.decode(body.take(body.varint())) if form == 3 else bool(form)
