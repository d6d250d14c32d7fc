"""NumPy's arrays, scalars and generators. NumPy is touched only if the game has imported it."""

import math
import re
import sys
from typing import Any

from tickwire.state.codec import ColumnReader, ColumnWriter, Reading, TypeCodec, Writing
from tickwire.state.columns import Column
from tickwire.state.paths import SAME, RefusalError
from tickwire.state.values import Converted, exactly, plain
from tickwire.state.views import require_separate

# Long doubles are left out: their size and padding vary with the machine.
_SIMPLE_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|c8|c16|[SU][1-9]\d*|[mM]8(\[\w+\])?|O)")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def codec_of(cls: type) -> TypeCodec | None:
    if cls.__module__.partition(".")[0] != "numpy":
        return None
    numpy = sys.modules["numpy"]
    if cls is numpy.ndarray:
        return _Array()
    if issubclass(cls, numpy.generic):
        return (_Row if issubclass(cls, numpy.void) else Converted)(_save_scalar, _load_scalar)
    if cls.__name__ in ("Generator", "RandomState"):
        return _Generator()
    return None


def _describe(dtype: Any) -> Any:
    """A dtype as plain values: little-endian, and without padding."""
    if dtype.names and not dtype.hasobject:
        return tuple((name, _describe(dtype[name].base), dtype[name].shape) for name in dtype.names)
    if dtype.kind in "biufcSUmMO" and _SIMPLE_DTYPE.fullmatch(text := dtype.str.replace(">", "<")):
        return text
    raise RefusalError(f"NumPy's dtype {dtype} is not the same on every machine: use one such as float64")


def _build(description: Any) -> Any:
    numpy = sys.modules["numpy"]
    if type(description) is tuple:
        dtype = numpy.dtype(
            [(name, _build(inner), exactly(tuple, shape)) for name, inner, shape in description]
        )
        if dtype.itemsize and not dtype.hasobject:
            return dtype
    elif _SIMPLE_DTYPE.fullmatch(description):
        return numpy.dtype(description)
    raise ValueError("an array has no known dtype")


def canonical(array: Any) -> Any:
    """A copy in C order with one byte order and one NaN."""
    copy = array.astype(_build(_describe(array.dtype)), order="C")
    _unify_nans(copy)
    return copy


def _unify_nans(array: Any) -> None:
    if array.dtype.names:
        for name in array.dtype.names:
            _unify_nans(array[name])
    elif array.dtype.kind == "c":
        _unify_nans(array.real)
        _unify_nans(array.imag)
    elif array.dtype.kind == "f":
        array[array != array] = math.nan


def _save_scalar(scalar: Any) -> tuple[Any, bytes]:
    array = sys.modules["numpy"].asarray(scalar)
    return _describe(array.dtype), canonical(array).tobytes()


def _load_scalar(cls: Any, saved: tuple[Any, bytes]) -> Any:
    numpy = sys.modules["numpy"]
    scalar = numpy.frombuffer(exactly(bytes, saved[1]), _build(saved[0])).copy().reshape(())[()]
    # Two classes of integer may share a dtype, as `longlong` and `int64` do.
    return cls(scalar) if scalar.dtype.kind in "iu" and issubclass(cls, numpy.integer) else scalar


class _Row(Converted):
    """One element of an array with named fields. Unlike other scalars, it is a view of that array."""

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        require_separate(writer, column)
        return super().write(writer, column)


class _Array(TypeCodec):
    """A view is captured as an array of its own, so two that overlap are refused."""

    form = "array"

    def fields(self, value: Any) -> dict[str, Any]:
        return {"dtype": _describe(value.dtype), "shape": value.shape}

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        require_separate(writer, column)
        layouts = []
        for index, array in enumerate(column):
            try:
                layouts.append((_describe(array.dtype), array.shape))
            except RefusalError as refusal:
                writer.refuse(refusal, index)
        if len(layouts) < len(column):
            return
        yield layouts, SAME
        writer.put_blobs([b"" if array.dtype.hasobject else canonical(array).tobytes() for array in column])
        for index, array in enumerate(column):
            if array.dtype.hasobject:
                writer.labels.append(("at", index))
                yield list(array.flat), ("item", [array.size])
                writer.labels.pop()

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        numpy = sys.modules["numpy"]
        layouts = plain((yield count, SAME))
        column = []
        for (description, shape), data in zip(layouts, reader.take_blobs(count), strict=True):
            dtype, shape = _build(description), exactly(tuple, shape)
            if dtype.hasobject:
                reader.reserve(abs(math.prod(map(int.__index__, shape))))
                column.append(numpy.empty(shape, dtype))
            else:
                column.append(numpy.frombuffer(data, dtype).reshape(shape).copy())
        return column

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        for index, array in enumerate(column):
            if array.dtype.hasobject:
                reader.labels.append(("at", index))
                cells = array.reshape(-1)
                for place, value in enumerate((yield array.size, ("item", [array.size]))):
                    cells[place] = value
                reader.labels.pop()


class _Generator(TypeCodec):
    form = "whole"

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        states = [
            each.bit_generator.state if hasattr(each, "bit_generator") else each.get_state(legacy=False)
            for each in column
        ]
        yield states, SAME

    def create(self, reader: ColumnReader, cls: Any, count: int) -> Reading[Column]:
        column = []
        for state in (yield count, SAME):
            if exactly(str, exactly(dict, state)["bit_generator"]) not in _BIT_GENERATORS:
                raise ValueError("a NumPy generator is of no known sort")
            parts = [*state.values(), *exactly(dict, state["state"]).values()]
            if not {int, float, str, dict, sys.modules["numpy"].ndarray}.issuperset(map(type, parts)):
                raise ValueError("a NumPy generator has a part of the wrong type")
            # NumPy does not check these positions, and would read outside its buffers.
            if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
                raise ValueError("a NumPy generator is out of its range")
            generator = cls(getattr(sys.modules["numpy.random"], state["bit_generator"])(0))
            if hasattr(generator, "bit_generator"):
                generator.bit_generator.state = state
            else:
                generator.set_state(state)
            column.append(generator)
        return column
