"""The types of pygame and pygame-ce, which are touched only if the game has imported one of them.

Drawing writes to groups, and interface code puts sprites in groups of its own. None of that is state.

`Rect`, `FRect`, `Vector2`, `Vector3`, `Color`, `Sprite`, `DirtySprite`, every kind of group, and their subclasses need
no set-up. A group's state is its sprites, their order and their layers. A restored `LayeredDirty` has forgotten its
background and clip, so pass the background to `draw`. A sprite's membership of a group outside the state is not state,
and is gone after a restore: keep the groups that `step` uses on the game. In upstream pygame `Sprite.groups()` has no
fixed order, so `step` must not depend on it.
"""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import count, repeat
from typing import Any

from tickwire.state.attributes import Attributes, class_member, constant
from tickwire.state.codec import ColumnReader, ColumnWriter, Reading, TypeCodec, Writing
from tickwire.state.columns import Column, flatten
from tickwire.state.paths import SAME
from tickwire.state.values import Record, exactly

_GROUPS = "_Sprite__g"
# Named so that a path reads `game.enemies.sprites()[3]`.
_SPRITES = "sprites()"
_ALWAYS_DIRTY = 2
_GROUPS_MAY_BE_EQUAL = "a group in the state is compared by value"

_CURES = {
    "Surface": "load it with tickwire.pygame.image(path). Use the screen, and rotate or flash an image, only in "
    "draw. If your code cuts, scales or draws it, do so once at the top of the file and {outside}",
    "Sound": "load it with tickwire.pygame.sound(path). If your code makes it, {outside}",
    "Font": "load it with tickwire.pygame.font(path, size). For a system font, {outside}",
    "Clock": "keep it in the main loop, and let step tell the time by tick.number and tick.dt",
    "Channel": "keep it in the main loop, and let step ask for sounds with tick.emit",
    "Mask": "make it where it is used. To keep one for each image, {outside}",
}


def cure_for(cls: type, outside: str) -> str | None:
    """For a class of pygame's that cannot be captured. `outside` says how to keep anything out of the state."""
    own = [base.__name__ for base in cls.__mro__ if base.__module__.startswith("pygame")]
    return _CURES.get(own[0], "{outside}").format(outside=outside) if own else None


def codecs() -> dict[type, TypeCodec]:
    pygame = sys.modules.get("pygame")
    if not hasattr(pygame, "Rect"):
        return {}
    records = []
    for name, fields in (("Rect", "x y w h"), ("FRect", "x y w h"), ("Color", "r g b a")):
        if base := getattr(pygame, name, None):
            records.append((_Rect if name == "Rect" else Record)(base, fields))
    for name, fields in (("Vector2", "x y"), ("Vector3", "x y z")):
        records.append(Record(getattr(pygame, name), fields, extra="epsilon"))
    return {record.base: record for record in records}


class _Rect(Record):
    """Every sprite has one, and pygame copies it far more quickly than its four ints can be read and set."""

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        if not writer.is_copy or type(column[0]) is not self.base:
            return super().write(writer, column)
        writer.put(list(map(self.base.copy, column)))
        return iter(())

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        if reader.is_copy and cls is self.base:
            return reader.take(count)
        return (yield from super().create(reader, cls, count))

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        if not reader.is_copy or type(column[0]) is not self.base:
            yield from super().fill(reader, column)


def is_built_in(cls: type) -> bool:
    if cls.__module__ == "tickwire.pygame.vector":
        return cls.__name__ == "Vector2"
    return cls.__module__.partition(".")[0] == "pygame" and (
        cls in codecs() or attributes_class(cls) is not Attributes
    )


def attributes_class(cls: type) -> type[Attributes]:
    if _is_a(cls, "Sprite"):
        return _Sprite
    return _Group if _is_a(cls, "AbstractGroup") else Attributes


def kind_of(cls: type) -> str | None:
    return {_Sprite: "sprite", _Group: "sprite group"}.get(attributes_class(cls))  # type: ignore[arg-type]


def _is_a(cls: type, name: str) -> bool:
    return issubclass(cls, getattr(sys.modules.get("pygame.sprite"), name, ()))


class _Renamed(Attributes):
    """Gives attributes that pygame hides behind properties the names that the game knows them by."""

    verbatim = False
    public: Mapping[str, str] = {}

    def of(self, obj: Any) -> dict[str, Any]:
        return self._as_known(super().of(obj))

    def put(self, column: Column, name: str, values: Column) -> None:
        self.put_all(column, {name: values})

    def put_all(self, column: Column, parts: dict[str, Column]) -> None:
        stored = {public: hidden for hidden, public in self.public.items()}
        super().put_all(column, {stored.get(name, name): part for name, part in parts.items()})

    def _as_known(self, found: dict[str, Any]) -> dict[str, Any]:
        return {self.public.get(name, name): value for name, value in found.items()}


class _Sprite(_Renamed):
    """A sprite's groups are written after all else, when it is known which of them are in the state."""

    def __init__(self, cls: Any, codec_bases: Collection[type]) -> None:
        super().__init__(cls, codec_bases)
        self.local[_GROUPS] = None
        sprite = sys.modules["pygame.sprite"].Sprite
        kept = [name for name in ("image", "rect") if class_member(cls, name) is vars(sprite).get(name)]
        self.public = {f"_Sprite__{name}": name for name in kept}
        self.has_ordered_groups = type(vars(sprite())[_GROUPS]) is dict  # a set in upstream pygame
        self.tracks_dirt = _is_a(cls, "DirtySprite")

    def of(self, obj: Any) -> dict[str, Any]:
        found = super().of(obj)
        if self.tracks_dirt and "dirty" in found:
            found["dirty"] = _undrawn(found["dirty"])
        return found

    def uniform_columns(self, column: Column) -> dict[str, Column] | None:
        if (columns := super().uniform_columns(column)) is None:
            return None
        if self.tracks_dirt and "dirty" in columns:
            columns["dirty"] = list(map(_undrawn, columns["dirty"]))
        return self._as_known(columns)

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        writer.deferred.append(self._write_groups(writer, column))
        return super().write(writer, column)

    def _write_groups(self, writer: ColumnWriter, column: Column) -> Writing:
        number_of = writer.references.number_of

        def in_state(groups: tuple[Any, ...]) -> tuple[Any, ...]:
            captured = filter(number_of, groups)
            return tuple(captured if self.has_ordered_groups else sorted(captured, key=number_of))

        # Most sprites are in the same groups as many others, so each such list is dealt with once.
        memberships = map(tuple, map(dict.get, map(self.dict_of, column), repeat(_GROUPS), repeat(())))
        if _GROUPS_MAY_BE_EQUAL in writer.notes:
            distinct, marks = list(map(in_state, memberships)), list(range(len(column)))
        else:
            numbers: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
            marks = list(map(numbers.__getitem__, memberships))
            distinct = list(map(in_state, numbers))
        if writer.is_copy:
            writer.put(marks)
        yield distinct if writer.is_copy else list(map(distinct.__getitem__, marks)), SAME

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        reader.deferred.append(self._read_groups(reader, column))
        return super().fill(reader, column)

    def _read_groups(self, reader: ColumnReader, column: Column) -> Reading[None]:
        marks = reader.take(len(column)) if reader.is_copy else None
        memberships = yield max(set(marks)) + 1 if marks else len(column), SAME
        if set(map(type, memberships)) != {tuple} or not all(
            _is_a(cls, "AbstractGroup") for cls in set(map(type, flatten(memberships)))
        ):
            raise ValueError("a sprite is in something other than a group")
        held: Iterator[Any] = (
            map(dict.fromkeys, memberships, repeat(0)) if self.has_ordered_groups else map(set, memberships)
        )
        if marks:
            held = map(dict.copy if self.has_ordered_groups else set, map(list(held).__getitem__, marks))
        self.put(column, _GROUPS, list(held))


def _undrawn(dirty: Any) -> Any:
    """Drawing clears it, and a restored sprite has yet to be drawn."""
    return dirty if dirty == _ALWAYS_DIRTY else 1


class _Group(_Renamed):
    """A group is its sprites in order, with their layers. Where it last drew them is left out."""

    def __init__(self, cls: Any, codec_bases: Collection[type]) -> None:
        super().__init__(cls, codec_bases)
        self.local.update(spritedict=None, lostsprites=list, _spritelist=None, _spritelayers=None)
        module = sys.modules["pygame.sprite"]
        # Upstream's OrderedUpdates keeps a list of its own. That of pygame-ce is an empty shell.
        self.keeps_list = _is_a(cls, "OrderedUpdates") and "add_internal" in vars(module.OrderedUpdates)
        # Its sprite is an ordinary attribute, and enters `spritedict` only when drawn.
        self.single = _is_a(cls, "GroupSingle")
        if self.single:
            self.public = {"_GroupSingle__sprite": "sprite"}
        if _is_a(cls, "LayeredDirty"):
            fresh = vars(module.LayeredDirty())
            for name in ("_clip", "_use_update", "_time_threshold", "_bgd"):
                self.local[name] = constant(fresh[name])

    def of(self, obj: Any) -> dict[str, Any]:
        held = vars(obj)
        sprites = tuple(held.get("_spritelist", held.get("spritedict", ())))
        found: dict[str, Any] = {} if self.single else {_SPRITES: sprites}
        if "_spritelayers" in held:
            found["_spritelayers"] = tuple(map(held["_spritelayers"].get, sprites))
        return found | super().of(obj)

    def uniform_columns(self, column: Column) -> None:
        return None

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        if self.cls.__hash__ is not object.__hash__:
            writer.notes[_GROUPS_MAY_BE_EQUAL] = True
        return super().write(writer, column)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        reader.deferred.append(self._rebuild(reader, column))
        return super().fill(reader, column)

    def _rebuild(self, reader: ColumnReader, column: Column) -> Reading[None]:
        """Comes last, since a sprite that hashes itself needs its attributes."""
        yield from ()
        for group in column:
            held = group.__dict__
            sprites = list(exactly(tuple, held.pop(_SPRITES, ())))
            reader.require_shallow(sprites)
            held["spritedict"] = dict.fromkeys(sprites, getattr(self.cls, "_init_rect", None))
            if "_spritelayers" in held:
                held["_spritelayers"] = dict(zip(sprites, exactly(tuple, held["_spritelayers"]), strict=True))
            if "_spritelayers" in held or self.keeps_list:
                held["_spritelist"] = sprites


def groups_of(value: Any) -> Collection[Any]:
    """Those of a sprite, which are state though they are not among its attributes."""
    groups: Collection[Any] = vars(value).get(_GROUPS, ()) if _is_a(type(value), "Sprite") else ()
    return groups
