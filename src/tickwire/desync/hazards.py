"""Notices calls whose answer is not the same on every machine."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from types import FrameType
from typing import Any

import msgspec

from tickwire.desync.sites import OwnCode, Site, plain

# More than a report shows. Once these are cured, the next check finds the rest.
MAX_HAZARDS = 12


class Kind(StrEnum):
    randomness = "randomness"
    clock = "clock"
    interface = "interface"
    variable = "variable"
    group = "group"
    maths = "maths"
    vector = "vector"
    identity = "identity"
    listing = "listing"


_ADVICE = {
    Kind.randomness: "{} gives each machine its own numbers. Keep a tw.Random(setup.seed) in the game and draw "
    "from that.",
    Kind.clock: "{} reads this machine's clock. Count ticks instead, with tick.number and tick.dt.",
    Kind.interface: "{} reads this machine's keyboard, mouse or window. Read it in the main loop, and pass it on "
    "with session.set_input or session.send.",
    Kind.variable: "{} changes during play but lives outside the game object, so a rollback, a late join or a "
    "second match gets it wrong. Keep it on the game.",
    Kind.group: "{} is a sprite group kept on a class or a module, where a restored game cannot find it. Keep it "
    "on the game, and pass it to each new sprite.",
    Kind.maths: "{} can differ in its last bit between machines. Use tw.math or tw.Random.",
    Kind.vector: "{} uses this machine's trigonometry, which can differ in its last bit. Work the angle out with "
    "tw.math.",
    Kind.identity: "{} differs from one process to the next. Number things with a counter that the game holds.",
    Kind.listing: "{} lists files in an order that differs between machines. Sort the list.",
}


class Hazard(msgspec.Struct, frozen=True):
    """Something that the game used on `tick`, such as `time.time()`."""

    kind: Kind
    name: str
    tick: int
    site: Site | None = None

    def bounded(self) -> "Hazard":
        return Hazard(self.kind, plain(self.name), self.tick, self.site and self.site.bounded())

    @property
    def is_fault(self) -> bool:
        """The other kinds have correct uses, so they only ever explain a difference."""
        return self.kind not in (Kind.identity, Kind.listing)

    @property
    def is_transient(self) -> bool:
        """It may give another answer when the same machine runs the tick again."""
        return self.kind in (Kind.randomness, Kind.clock, Kind.interface, Kind.variable)

    @property
    def is_rounding(self) -> bool:
        """It differs only in the last bits of a float, and only between machines."""
        return self.kind in (Kind.maths, Kind.vector)

    @property
    def advice(self) -> str:
        return _ADVICE[self.kind].format(plain(self.name, 60))


# By the module of a built-in function, or the class of a built-in method.
_CALLS = {
    (owner, name): kind
    for kind, owners, names in [
        (Kind.clock, "time", "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time"),
        (Kind.clock, "datetime date", "now utcnow today"),
        (Kind.clock, "pygame.time", "get_ticks"),
        (Kind.clock, "Clock", "tick tick_busy_loop get_time get_rawtime get_fps"),
        (Kind.randomness, "posix nt", "urandom"),
        (Kind.randomness, "Random", "random getrandbits"),
        (Kind.interface, "pygame.key", "get_pressed get_just_pressed get_just_released get_mods get_focused"),
        (Kind.interface, "pygame.mouse", "get_pos get_rel get_pressed get_just_pressed get_just_released"),
        (Kind.interface, "pygame.event", "get poll peek wait"),
        (Kind.interface, "pygame.display", "get_surface get_window_size Info"),
        (Kind.interface, "Joystick JoystickType", "get_axis get_button get_hat"),
        (
            Kind.maths,
            "math",
            "sin cos tan asin acos atan atan2 sinh cosh tanh exp expm1 log log10 log1p pow cbrt",
        ),
        (Kind.vector, "Vector2 Vector3", "rotate rotate_ip rotate_rad rotate_rad_ip angle_to slerp"),
        (Kind.vector, "Vector2 Vector3", "as_polar from_polar as_spherical from_spherical"),
        (Kind.identity, "builtins", "id hash"),
        (Kind.listing, "posix nt", "listdir scandir"),
    ]
    for owner in owners.split()
    for name in names.split()
}
_NAMES = frozenset(name for _, name in _CALLS)
# The modules that make such calls on the game's behalf. Any other, such as logging, has its own reasons.
_WRAPPER_MODULES = {
    Kind.randomness: ("random", "uuid", "secrets"),
    Kind.maths: ("random",),
    Kind.listing: ("os", "glob", "pathlib"),
}
# How a game writes the call, where that is not with its owner's name.
_PREFIXES = {"posix": "os.", "nt": "os.", "builtins": "", "Random": "random."}
_GLOBAL_GENERATOR = getattr(random.random, "__self__", None)


class CallWatch:
    """Collects the first such call of each line. The caller keeps `tick` up to date."""

    def __init__(self, own: OwnCode) -> None:
        self.tick = 0
        self._own = own
        self._found: dict[tuple[str, str, int], Hazard] = {}

    @property
    def hazards(self) -> list[Hazard]:
        return list(self._found.values())

    @contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.getprofile()
        if previous is not None and not callable(previous):
            # cProfile's hook could not be put back.
            yield
            return
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            sys.setprofile(previous)

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and function.__name__ in _NAMES and (known := _classify(function)):
            self._note(frame, *known)

    def _note(self, frame: FrameType, kind: Kind, name: str) -> None:
        while not self._own.runs_in(frame):
            module, function = str(frame.f_globals.get("__name__")).partition(".")[0], frame.f_code.co_name
            if module not in _WRAPPER_MODULES.get(kind, ()) or frame.f_back is None:
                return
            # random.sample takes a logarithm too, but only to choose between two methods.
            if kind is Kind.maths and not function.endswith(("gauss", "variate")):
                return
            name, frame = f"{module}.{function}()", frame.f_back
        # A sorted list takes a logarithm to size its index, which changes none of its answers.
        if kind is Kind.maths and frame.f_globals.get("__package__") == "sortedcontainers":
            return
        key = name, frame.f_code.co_filename, frame.f_lineno
        if key in self._found or frame.f_code.co_name == "__hash__":
            return
        # Counted apart, so that harmless calls of id() cannot crowd out a fault.
        if sum(hazard.kind is kind for hazard in self._found.values()) < MAX_HAZARDS:
            self._found[key] = Hazard(kind, name, self.tick, Site.of(frame.f_code, frame.f_lineno))


def classify(function: Any) -> tuple[Kind, str] | None:
    if getattr(function, "__self__", None) is _GLOBAL_GENERATOR:
        return Kind.randomness, f"random.{function.__name__}()"
    return _classify(function) if type(function) is type(len) else None


def _classify(function: Any) -> tuple[Kind, str] | None:
    name, holder = function.__name__, function.__self__
    if function.__module__ is not None:
        owners = [function.__module__]
    else:
        owners = [kind.__name__ for kind in (holder if isinstance(holder, type) else type(holder)).__mro__]
    for owner in owners:
        if (owner, name) in _CALLS and (owner != "Random" or holder is _GLOBAL_GENERATOR):
            prefix = _PREFIXES.get(owner, f"{owner}.")
            return _CALLS[owner, name], f"{prefix}{name}()"
    return None
