"""Reads the value at a path, without running any of the game's code or changing anything."""

from collections.abc import Iterable
from typing import Any

from tickwire.state.envelope import SCALARS
from tickwire.state.keys import sort_members
from tickwire.state.kinds import Kind, kind_of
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
                value = _move(kind_of(cls), value, move, key)
    except (LookupError, TypeError, RefusalError):
        return ABSENT
    return value


def _move(kind: Kind, value: Any, move: str, key: Any) -> Any:
    core = kind.core
    if move == "attr":
        found = kind.attributes.one(value, key) if kind.attributes else ABSENT
        return core.fields(value).get(key, ABSENT) if found is ABSENT else found
    if move == "saved":
        return core.contents(value) if core.form == "saved" else ABSENT
    if move == "item":
        if core.form == "mapping":
            return dict.get(value, key, ABSENT)
        if core.form == "array":
            return value[key]
        return core.base.__getitem__(value, key) if core.form == "sequence" else ABSENT
    contents = core.contents(value)
    if move == "value":
        return list(dict.values(contents))[key]
    return (sort_members(contents) if core.form == "set" else list(contents))[key]
