"""Reads a game's options from JSON."""

import enum
from contextlib import suppress
from typing import Any

from tickwire.base.decoding import Decoder
from tickwire.base.errors import ArgumentError, ProtocolError
from tickwire.model.declaration import GameSpec
from tickwire.model.shapes import Choice, Many, Maybe, Record, Row, Scalar, Shape, Table


def parse_options(spec: GameSpec, text: str) -> object:
    if not spec.options.records:
        raise ArgumentError("this game takes no --options. Declare them with @tw.game(options=...).")
    given = Decoder[Any](dict, _refusal, json=True)(text)
    try:
        return _build(spec.options.records[0], given)
    except (ValueError, TypeError, OverflowError) as error:
        raise _refusal(str(error)) from None


def _refusal(problem: str) -> ArgumentError:
    return ArgumentError(f'--options: {problem}. Write a JSON object, such as {{"size": 3}}.')


def _build(shape: Shape, value: Any) -> Any:
    """A value that does not fit is left as it is, for the game's own codec to refuse by name."""
    match shape, value:
        case Choice() as choice, _:
            return _member(choice.kind, value)
        case Maybe(item), _ if value is not None:
            return _build(item, value)
        case Scalar(kind), str() if kind is bytes:
            return value.encode()
        case Many(kind, item), list():
            return kind(_build(item, each) for each in value)
        case Row(items, build), list() if len(items) == len(value):
            return build(list(map(_build, items, value)))
        case Table() as table, dict():
            return {_key(table.key, key): _build(table.value, each) for key, each in value.items()}
        case Record() as record, dict():
            shapes = dict(zip(record.names, record.items, strict=True))
            if unknown := value.keys() - shapes.keys():
                raise ValueError(f"there is no {min(unknown)!r}, only {', '.join(shapes)}")
            return record.kind(**{name: _build(shapes[name], each) for name, each in value.items()})
    return value


def _key(shape: Shape, text: str) -> Any:
    """JSON puts every key in quotes."""
    if shape not in (Scalar(str), Scalar(bytes)):
        with suppress(ProtocolError, ValueError, TypeError):
            return _build(shape, Decoder[Any](Any, json=True)(text))
    return _build(shape, text)


def _member(kind: type[enum.Enum], value: Any) -> enum.Enum:
    if isinstance(value, str) and value in kind.__members__:
        return kind[value]
    try:
        return kind(value)
    except ValueError:
        raise ValueError(f"{kind.__name__} has no {value!r}, only {', '.join(kind.__members__)}") from None
