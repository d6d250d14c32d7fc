"""Reads the value at a path, without running any of the game's code or changing anything."""

from collections.abc import Iterable
from typing import Any

from tickwire.state.envelope import SCALARS
from tickwire.state.keys import sort_members
from tickwire.state.layouts import ClassLayout, layout_of
from tickwire.state.paths import ABSENT, RefusalError, Step


def follow(root: Any, steps: Iterable[Step]) -> Any:
    """The value that `steps` lead to from `root`, or ABSENT."""
    value = root
    try:
        for move, key in steps:
            cls = type(value)
            if move == "item" and (cls is dict or cls is list):
                value = value[key]
            elif cls in SCALARS or value is ABSENT:
                return ABSENT
            else:
                value = _move(layout_of(cls), value, move, key)
    except (LookupError, TypeError, RefusalError):
        return ABSENT
    return value


def _move(layout: ClassLayout, value: Any, move: str, key: Any) -> Any:
    codec = layout.codec
    if move == "attr":
        found = layout.attributes.one(value, key) if layout.attributes else ABSENT
        return codec.fields(value).get(key, ABSENT) if found is ABSENT else found
    if move == "saved":
        return codec.contents(value) if codec.form == "saved" else ABSENT
    if move == "item":
        if codec.form == "mapping":
            return dict.get(value, key, ABSENT)
        if codec.form == "array":
            return value[key]
        return codec.base.__getitem__(value, key) if codec.form == "sequence" else ABSENT
    contents = codec.contents(value)
    if move == "value":
        return list(dict.values(contents))[key]
    return (sort_members(contents) if codec.form == "set" else list(contents))[key]
