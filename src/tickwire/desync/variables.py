"""Notices changes to the game's module and class variables, default arguments and closures."""

import enum
import functools
import itertools
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from tickwire.base.errors import StateError
from tickwire.desync.hazards import Kind
from tickwire.desync.sites import OwnCode
from tickwire.desync.values import describe
from tickwire.state import ABSENT, diff

# All of them are compared after each tick. The nearest are kept, so only the depths of big tables go unwatched.
MAX_WATCHED_VALUES = 20_000

_ATOMS = frozenset({int, float, str, bytes, bool, type(None)})


class Change(NamedTuple):
    kind: Kind
    name: str


class _Container(NamedTuple):
    """A dict or a collection, with a shallow copy. `label` names one of its keys, or gives None to ignore it."""

    kind: Kind
    target: Any
    copy: Any
    label: Callable[[Any], str | None]

    # Its keys are variables, each with a name of its own.
    is_namespace: bool = False

    def is_untouched(self) -> bool:
        return len(_contents_of(self.target)) == len(self.copy) and self._starts_as_it_did()

    def _starts_as_it_did(self) -> bool:
        views = zip(_views(self.target), _views(self.copy), strict=True)
        return all(all(map(operator.is_, now, then)) for now, then in views)

    def changes(self) -> Iterator["Changed"]:
        if self.is_untouched():
            return
        if type(self.copy) is not dict:
            if len(self.target) != len(self.copy) or not all(map(_same, self.target, self.copy)):
                yield Changed(self.kind, self.label(None) or "", isinstance(self.target, set), self)
            return
        now = _contents_of(self.target)
        grew = len(now) > len(self.copy) and self._starts_as_it_did()
        keys = itertools.islice(now, len(self.copy), None) if grew else {**self.copy, **now}
        for key in list(keys):
            old, new = self.copy.get(key, ABSENT), now.get(key, ABSENT)
            if not (_same(old, new) or _is_loaded(old, new)) and (name := self.label(key)):
                filled = old is ABSENT or old is None or new is ABSENT
                yield Changed(self.kind, name, filled, self, key if self.is_namespace else ABSENT)

    def undo(self) -> None:
        if isinstance(self.target, type):
            for key in vars(self.target).keys() - self.copy.keys():
                delattr(self.target, key)
            for key, value in self.copy.items():
                if vars(self.target).get(key) is not value:
                    setattr(self.target, key, value)
        elif isinstance(self.target, dict):
            for key in self.target.keys() - self.copy.keys():
                del self.target[key]
            # Not `update`, which in a Counter adds.
            for key, value in self.copy.items():
                self.target[key] = value
        elif type(self.target) in (list, deque, set):
            self.target.clear()
            (self.target.update if type(self.target) is set else self.target.extend)(self.copy)


class Changed(NamedTuple):
    """A variable that has changed. `like_a_memo` if entries were only filled in or dropped, and none replaced."""

    kind: Kind
    name: str
    like_a_memo: bool = False
    container: _Container | None = None
    key: Any = ABSENT

    def reset(self) -> None:
        """Puts back what it held before the change, where that can be done."""
        if self.container is None:
            return
        target, old = self.container.target, self.container.copy
        if self.key is ABSENT:
            self.container.undo()
        elif self.key in old:
            (setattr if isinstance(target, type) else operator.setitem)(target, self.key, old[self.key])
        elif self.key in _contents_of(target):
            (delattr if isinstance(target, type) else operator.delitem)(target, self.key)

    def as_it_is_now(self) -> "Changed":
        """Its `reset` comes back to this moment."""
        container = self.container
        return self._replace(container=container and container._replace(copy=_copy_of(container.target)))

    def entries(self) -> dict[Any, Any]:
        """What it holds now, if it is a dict or a variable with a name."""
        now = _contents_of(self.container.target) if self.container else None
        if self.key is not ABSENT and now is not None:
            return {self.key: now.get(self.key)}
        return dict(now) if isinstance(now, dict) else {}


class _Poll(NamedTuple):
    """Something whose contents can only be read out, such as a generator's state."""

    change: Change
    read: Callable[[], Any]
    reading: Any


def _same(first: object, second: object) -> bool:
    return first is second or (type(first) is type(second) and type(first) in _ATOMS and first == second)


def _is_loaded(old: object, new: object) -> bool:
    """Whether a module, image, sound or font has been loaded on first use."""
    cls = type(new)
    if issubclass(cls, functools.cached_property):
        # A capture replaces these when it first meets their class.
        return True
    media = cls.__module__.startswith("pygame") and cls.__name__ in ("Surface", "Sound", "Font", "Mask")
    return (old is ABSENT or old is None) and (media or cls is ModuleType)


class Variables:
    """A snapshot of what can be reached from the game's class without going through a game object."""

    def __init__(self, game_class: type, own: OwnCode) -> None:
        self.caches: list[Any] = []
        self.modules: list[ModuleType] = []
        self.groups: list[str] = []
        self._own = own
        self._named: list[tuple[str, Any]] = []
        self._containers: list[_Container] = []
        self._polls: list[_Poll] = []
        self._views: list[Iterable[Any]] = []
        self._flat: list[Any] = []
        self._pending: deque[tuple[Kind, str, Any]] = deque([(Kind.variable, "", game_class)])
        seen: dict[int, Any] = {}
        while self._pending and len(self._flat) + len(seen) < MAX_WATCHED_VALUES:
            kind, name, value = self._pending.popleft()
            if id(value) not in seen:
                seen[id(value)] = value
                self._named.append((name, value))
                self._visit(kind, name, value)
        self._pending.clear()
        if numpy_random := sys.modules.get("numpy.random"):
            self._poll(Kind.randomness, "numpy.random", lambda: _numpy_state(numpy_random))

    def holding(self, *copies: Any) -> str:
        """The variable, if any, that holds an object equal to all of `copies`. Its keys may be private."""
        for name, value in self._named:
            with suppress(StateError):
                if name and all(type(value) is type(copy) and not diff(value, copy) for copy in copies):
                    return name.partition("[")[0]
        return ""

    def changes(self) -> list[Change]:
        return list(dict.fromkeys(Change(changed.kind, changed.name) for changed in self.changed()))

    def changed(self) -> list[Changed]:
        """As `changes`, with the means to undo each. A dict is there once for each entry that changed."""
        found = [Changed(*poll.change) for poll in self._polls if not _same(poll.read(), poll.reading)]
        flat = list(itertools.chain.from_iterable(self._views))
        if len(flat) != len(self._flat) or not all(map(operator.is_, flat, self._flat)):
            found += [changed for container in self._containers for changed in container.changes()]
        return found

    def accept(self, changes: Iterable[Changed]) -> None:
        """Takes these changes for the new normal. What they brought in is not searched for more to watch."""
        touched = {id(changed.container) for changed in changes}
        self._polls = [poll._replace(reading=poll.read()) for poll in self._polls]
        self._watch_only(
            each._replace(copy=_copy_of(each.target)) if id(each) in touched else each
            for each in self._containers
            if id(each) not in touched or len(_contents_of(each.target)) <= MAX_WATCHED_VALUES // 4
        )

    def rewind(self) -> None:
        """From now on watches only what has changed. That is put back where it can be, to change once more."""
        touched = [container for container in self._containers if any(container.changes())]
        for container in touched:
            container.undo()
        moved = [poll for poll in self._polls if not _same(poll.read(), poll.reading)]
        self._polls = [poll._replace(reading=poll.read()) for poll in moved]
        self._watch_only(touched)

    def _watch_only(self, containers: Iterable[_Container]) -> None:
        self._containers = list(containers)
        self._views = [view for container in self._containers for view in _views(container.target)]
        self._flat = list(itertools.chain.from_iterable(self._views))

    @property
    def size(self) -> int:
        return len(self._flat) + len(self._polls)

    def _visit(self, kind: Kind, name: str, value: Any) -> None:
        # Not isinstance, which would ask a proxy or a mock for its `__class__`.
        is_a = functools.partial(issubclass, type(value))
        if is_a(ModuleType):
            if self._is_own(value.__name__):
                self.modules.append(value)
                self._watch_names(kind, vars(value), str)
        elif is_a(type):
            self._visit_class(value)
        elif is_a(FunctionType):
            self._visit_function(value)
        elif is_a((staticmethod, classmethod, property)):
            self._follow(kind, name, value.fget if is_a(property) else value.__func__)
        elif is_a(functools._lru_cache_wrapper):
            if self._is_own(value.__module__):
                self.caches.append(value)
                self._follow(kind, name, value.__wrapped__)
        elif is_a((dict, list, tuple, deque, set)):
            self._visit_collection(kind, name, value)
        elif reader := _reader(value):
            self._poll(kind, name, functools.partial(reader, value))
        else:
            self._visit_object(kind, name, value)

    def _visit_class(self, kind: type) -> None:
        if self._is_own(kind.__module__):
            if not issubclass(kind, enum.Enum):
                self._watch_names(Kind.variable, kind, f"{kind.__name__}.{{}}".format)
            for other in (*kind.__bases__, sys.modules.get(kind.__module__)):
                self._follow(Kind.variable, "", other)

    def _visit_function(self, function: FunctionType) -> None:
        code = function.__code__
        if not self._is_own(function.__module__) or code.co_filename.startswith("<string"):
            return
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        for name, value in {**defaults, **(function.__kwdefaults__ or {})}.items():
            self._follow(Kind.variable, f"the default `{name}` of {function.__name__}()", value)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            # Python's own cells. The second, from 3.14 on, is a class's namespace, which is watched by name.
            if name not in ("__class__", "__classdict__"):
                self._poll_and_follow(Kind.variable, name, functools.partial(_in_cell, cell))
        if vars(function):
            self._watch_names(Kind.variable, vars(function), f"{function.__name__}.{{}}".format)
        self._follow(Kind.variable, "", sys.modules.get(function.__module__))

    def _visit_collection(self, kind: Kind, name: str, value: Any) -> None:
        if len(value) > MAX_WATCHED_VALUES // 4:
            self._poll(kind, name, value.__len__)
            return
        if not isinstance(value, tuple):
            self._watch(_Container(kind, value, _copy_of(value), lambda key: name))
        if kind is not Kind.group and not isinstance(value, set):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if type(item) not in _ATOMS:
                    self._follow(kind, f"{name}[{describe(key)}]", item)

    def _visit_object(self, kind: Kind, name: str, value: Any) -> None:
        cls = type(value)
        if any(
            base.__module__ == "pygame.sprite" and base.__name__ == "AbstractGroup" for base in cls.__mro__
        ):
            self.groups.append(name)
            self._follow(Kind.group, name, vars(value).get("spritedict"))
        elif self._is_own(cls.__module__) or cls.__module__.startswith(("tickwire.portable", "types")):
            self._follow(kind, "", cls)
            if issubclass(cls, enum.Enum):
                return

            def label(key: str) -> str | None:
                return (
                    None
                    if isinstance(getattr(cls, key, None), functools.cached_property)
                    else f"{name}.{key}"
                )

            if hasattr(value, "__dict__"):
                self._watch_names(kind, vars(value), label)
            members = (member for base in cls.__mro__ for member in vars(base).values())
            for slot in (member.__name__ for member in members if type(member) is MemberDescriptorType):
                self._poll_and_follow(kind, f"{name}.{slot}", functools.partial(getattr, value, slot, None))

    def _watch_names(self, kind: Kind, target: Any, label: Callable[[str], str | None]) -> None:
        def public_label(key: Any) -> str | None:
            # Python keeps its own books under such names, `__warningregistry__` for one.
            return None if str(key).startswith("__") else label(key)

        self._watch(_Container(kind, target, _copy_of(target), public_label, is_namespace=True))
        for key, value in _contents_of(target).items():
            if type(value) is FunctionType or public_label(key):
                self._follow(kind, public_label(key) or "", value)

    def _watch(self, container: _Container) -> None:
        self._containers.append(container)
        for view in _views(container.target):
            self._views.append(view)
            self._flat += view

    def _poll(self, kind: Kind, name: str, read: Callable[[], Any]) -> None:
        self._polls.append(_Poll(Change(kind, name), read, read()))

    def _poll_and_follow(self, kind: Kind, name: str, read: Callable[[], Any]) -> None:
        self._poll(kind, name, read)
        self._follow(kind, name, read())

    def _follow(self, kind: Kind, name: str, value: Any) -> None:
        if type(value) not in _ATOMS:
            self._pending.append((kind, name, value))

    def _is_own(self, module: object) -> bool:
        file = getattr(sys.modules.get(str(module)), "__file__", None)
        return self._own.has_module(str(module), file or "site-packages")


def _contents_of(target: Any) -> Any:
    return vars(target) if isinstance(target, type) else target


def _copy_of(target: Any) -> Any:
    contents = _contents_of(target)
    return (dict if hasattr(contents, "values") else list)(contents)


def _views(target: Any) -> list[Iterable[Any]]:
    contents = _contents_of(target)
    return [contents, contents.values()] if hasattr(contents, "values") else [contents]


def _reader(value: object) -> Callable[[Any], Any] | None:
    """How to read out an object that keeps its contents in C."""
    cls = type(value)
    if issubclass(cls, random.Random) and not issubclass(cls, random.SystemRandom):
        return lambda generator: (
            hash(generator.getstate()[1]) if cls is random.Random else repr(generator.getstate())
        )
    if cls.__module__.startswith("numpy.random") and cls.__name__ == "Generator":
        return lambda generator: repr(generator.bit_generator.state)
    if cls is itertools.count or (
        cls.__module__.startswith("pygame") and cls.__name__.endswith(("Rect", "r2", "r3"))
    ):
        return repr
    return bytes if cls is bytearray else None


def _in_cell(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _numpy_state(module: Any) -> bytes:
    _, words, position, *_ = module.get_state()
    return bytes(words.data) + b"%d" % position
