"""Dict keys and set members: an order for them that is the same everywhere, and a bound on their depth."""

from collections.abc import Collection
from functools import partial
from itertools import pairwise
from types import FunctionType
from typing import Any

from tickwire.state import layouts, names, registry
from tickwire.state.columns import Column, flatten
from tickwire.state.envelope import ASSET, SCALARS, Name
from tickwire.state.layouts import layout_of
from tickwire.state.limits import MAX_KEY_DEPTH
from tickwire.state.paths import RefusalError

_TOO_DEEP = f"a key or member is nested more than {MAX_KEY_DEPTH} deep: use a number or a string for it"


class UnorderedError(RefusalError):
    """A set holds mutable objects."""


def constant_name(value: Any) -> Name | None:
    """The name of an asset, class or function, which are captured by name. None for anything else."""
    if key := registry.asset_keys.get(id(value)):
        return ASSET, key
    if isinstance(value, type):
        return names.class_name(value)
    return names.function_name(value) if type(value) is FunctionType else None


class View:
    """How a capture lays out and names what it holds. This base is today's way."""

    layout_of = staticmethod(layout_of)
    constant_name = staticmethod(constant_name)


TODAY = View()


def exact_key(value: Any, view: View = TODAY, depth: int = 0) -> tuple[Any, ...]:
    """A key that sorts, and is equal only for values that capture alike. Of mutable objects, only a partial has one."""
    cls = type(value)
    if cls is float:
        return "float", value.hex()
    if cls in SCALARS or cls is bytes:
        return cls.__name__, value
    if name := view.constant_name(value):
        return "name", name
    if depth > MAX_KEY_DEPTH:
        raise RefusalError(_TOO_DEEP)
    layout = view.layout_of(cls)
    if layout.shared and (depth or cls is not partial):
        raise UnorderedError(
            f"a set of {cls.__name__} objects has another order on each machine: use tw.OrderedSet, or a list"
        )
    contents = layout.codec.contents(value)
    parts = [
        exact_key(part, view, depth + 1) for part in (contents if layout.codec.form in _MANY else [contents])
    ]
    fields = tuple((name, exact_key(part, view, depth + 1)) for name, part in layout.fields(value).items())
    return "object", layout.name, tuple(sorted(parts) if layout.codec.form == "set" else parts), fields


_MANY = ("fields", "sequence", "set")


def sort_members(members: Collection[Any], view: View = TODAY) -> Column:
    classes = set(map(type, members))
    if classes == {tuple} and tuple not in registry.asset_classes:
        classes = set(map(type, flatten(members)))
    if classes <= {int} or classes == {str}:
        return sorted(members)
    return sorted(members, key=exact_key if view is TODAY else lambda member: exact_key(member, view))


def has_tie(members: Column, shared: set[Any], view: View) -> bool:
    """Whether two sorted partials are alike, and so in the order of their addresses, and `shared` tells them apart."""
    pairs = pairwise(member for member in members if type(member) is partial)
    return any(exact_key(a, view) == exact_key(b, view) for a, b in pairs if a in shared or b in shared)


def require_shallow(keys: Column) -> None:
    """Refuses keys whose hash could overflow the C stack."""
    seen: set[int] = set()
    for _ in range(MAX_KEY_DEPTH + 2):
        parts: Column = []
        for key in keys:
            cls: Any = type(key)
            if isinstance(key, tuple):
                parts += tuple.__iter__(key)
            elif cls not in SCALARS and cls.__hash__ not in (None, object.__hash__) and id(key) not in seen:
                seen.add(id(key))
                if (layout := layouts.cache.get(cls)) and not registry.asset_keys.get(id(key)):
                    # An object that hashes itself may lead to many others, but only its tuples recurse in C.
                    held = [*layout.fields(key).values(), layout.codec.contents(key)]
                    parts += [part for part in held if not layout.shared or isinstance(part, tuple)]
        if not parts:
            return
        keys = parts
    raise RefusalError(_TOO_DEEP)
