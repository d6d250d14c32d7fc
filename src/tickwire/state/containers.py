"""Lists, tuples, dicts, sets and their relatives. A column of them is their lengths, then their contents."""

from array import array
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

from tickwire.portable import OrderedSet
from tickwire.state.codec import ColumnReader, ColumnWriter, Form, Reading, TypeCodec, Writing
from tickwire.state.columns import Column, consume, cut, flatten


class Sequence(TypeCodec):
    base: Any = list
    form: Form = "sequence"
    move = "item"

    def contents(self, value: Any) -> Any:
        return value if type(value) is self.base else list(self.base.__iter__(value))

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        yield self.flatten(writer, column if type(column[0]) is self.base else map(self.contents, column))

    def flatten(self, writer: ColumnWriter, contents: Iterable[Any]) -> tuple[Column, tuple[str, list[int]]]:
        parts = list(contents)
        lengths = writer.put_lengths(list(map(len, parts)))
        return flatten(parts), (self.move, lengths)

    def read(self, reader: ColumnReader, count: int) -> Reading[Iterator[Any]]:
        lengths = reader.take_lengths(count)
        return cut((yield sum(lengths), (self.move, lengths)), lengths)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        lengths = reader.take_lengths(len(column))
        flat, start, extend = (yield sum(lengths), (self.move, lengths)), 0, self.base.extend
        for sequence, length in zip(column, lengths, strict=True):
            if length:
                extend(sequence, flat[start : start + length])
                start += length


class Tuple(Sequence):
    base = tuple
    shared = False
    fill = TypeCodec.fill

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        lengths = reader.take_lengths(count)
        flat = yield sum(lengths), (self.move, lengths)
        if lengths[0] and lengths.count(lengths[0]) == count:
            rows: Iterator[Any] = zip(*repeat(iter(flat), lengths[0]), strict=True)
        else:
            rows = cut(tuple(flat), lengths)
        return list(rows if cls is tuple else map(tuple.__new__, repeat(cls), rows))


class NamedTuple(TypeCodec):
    shared = False

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names

    def fields(self, value: Any) -> dict[str, Any]:
        return dict(zip(self.names, tuple.__iter__(value), strict=True))

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        width = len(self.names)
        writer.put_lengths([width] * len(column))
        for name, part in zip(self.names, zip(*map(tuple.__iter__, column), strict=True), strict=True):
            yield list(part), ("attr", name, type(column[0]))

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        if reader.take_lengths(count)[0] != len(self.names):
            raise reader.changed(cls, "another number of fields")
        parts = []
        for name in self.names:
            parts.append((yield count, ("attr", name)))
        return list(map(tuple.__new__, repeat(cls), zip(*parts, strict=True)))


class Deque(Sequence):
    base = deque

    def fields(self, value: Any) -> dict[str, Any]:
        return {"maxlen": value.maxlen}

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        writer.put([value.maxlen for value in column])
        return super().write(writer, column)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        consume(map(deque.__init__, column, repeat(()), reader.take(len(column))))
        return super().fill(reader, column)


class Array(Sequence):
    """Captured as numbers, since the size and byte order of an item vary with the machine."""

    base = array

    def fields(self, value: Any) -> dict[str, Any]:
        return {"typecode": value.typecode}

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        writer.put([value.typecode for value in column])
        return super().write(writer, column)

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        yield from ()
        return list(map(self.base.__new__, repeat(cls), reader.take(count)))


class Set(Sequence):
    """Captured sorted: the order of a set depends on the hash seed and on its history."""

    base: Any = set
    form = "set"
    move = "member"

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        yield self.flatten(writer, writer.sort_sets(list(map(self.contents, column))))

    def read(self, reader: ColumnReader, count: int) -> Reading[Iterator[Any]]:
        parts = list((yield from super().read(reader, count)))
        reader.require_shallow(flatten(parts))
        return iter(parts)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        consume(map(set.update, column, (yield from self.read(reader, len(column)))))


class FrozenSet(Set):
    base = frozenset
    shared = False
    fill = TypeCodec.fill

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        return list(map(self.base.__new__, repeat(cls), (yield from self.read(reader, count))))


class Members(Sequence):
    base = OrderedSet
    form = "members"
    move = "member"

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        members, label = self.flatten(writer, map(self.contents, column))
        yield members, label
        writer.require_shallow(members)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        consume(map(OrderedSet.__init__, column))
        parts = list((yield from self.read(reader, len(column))))
        reader.when_hashable(flatten(parts), map(OrderedSet.__init__, column, parts))


class Dict(TypeCodec):
    base: Any = dict
    form = "mapping"

    def contents(self, value: Any) -> Any:
        return value if type(value) is dict else dict(self.base.items(value))

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        dicts = column if type(column[0]) is dict else list(map(self.contents, column))
        lengths = writer.put_lengths(list(map(len, dicts)))
        keys = flatten(dicts)
        yield keys, ("member", lengths)
        writer.require_shallow(keys)
        yield flatten(map(dict.values, dicts)), ("value", lengths, keys)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        lengths = reader.take_lengths(len(column))
        keys = yield sum(lengths), ("member", lengths)
        values = yield len(keys), ("value", lengths, keys)
        pairs = map(islice, repeat(zip(keys, values, strict=True)), lengths)
        reader.when_hashable(keys, map(self.update, column, pairs))

    update: Any = staticmethod(dict.update)


class Ordered(Dict):
    base = OrderedDict

    @staticmethod
    def update(target: Any, pairs: Iterable[tuple[Any, Any]]) -> None:
        for key, value in pairs:
            OrderedDict.__setitem__(target, key, value)


class DefaultDict(Dict):
    base = defaultdict

    def fields(self, value: Any) -> dict[str, Any]:
        return {"default_factory": value.default_factory}

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        yield [value.default_factory for value in column], ("attr", "default_factory")
        yield from super().write(writer, column)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        consume(map(defaultdict.__init__, column, (yield len(column), ("attr", "default_factory"))))
        yield from super().fill(reader, column)


class Bytes(TypeCodec):
    base: Any = bytes
    shared = False
    form: Form = "whole"

    def contents(self, value: Any) -> Any:
        return bytes(memoryview(value))

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        writer.put_blobs(column)
        return iter(())

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        yield from ()
        return list(map(self.base.__new__, repeat(cls), reader.take_blobs(count)))


class ByteArray(Bytes):
    base = bytearray
    shared = True
    form = "sequence"
    create = TypeCodec.create

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        yield from ()
        consume(map(bytearray.extend, column, reader.take_blobs(len(column))))
