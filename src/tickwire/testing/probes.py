"""What runs at the expressions that `instrumentation` picks.

In the first run a probe only takes notes. What is a fault whatever comes of it is noted as one. What is a fault only
if it reaches the state makes the probe a suspect, and a trial later has it give another machine's answer.
"""

import ast
import functools
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from tickwire.desync.hazards import HAZARD_NAMES, ROUNDING_KINDS, Hazard, Kind, classify, is_harmless_in
from tickwire.desync.sites import plain
from tickwire.state import ABSENT
from tickwire.testing import alterations, rounding
from tickwire.testing.files import FileReads
from tickwire.testing.instrumentation import Instrumentation, Role
from tickwire.testing.logging_code import is_only_logged
from tickwire.testing.origins import Origin, Origins, machine_fact
from tickwire.testing.platforms import sum_of_other_python
from tickwire.testing.sources import Source, Sources, identifier_of

# The tick on which `__init__` is said to run.
INIT_TICK = -1
# Values kept of one read on one tick, and sets that one loop is remembered to have gone through.
MAX_VALUES_KEPT = 2000
# A product that has been of plain numbers this many times loses its probe.
_PRODUCTS_PROBED = 200
_ATOMS = (int, float, str, bytes, bool, type(None))
_Operators = dict[type, Callable[[Any, Any], Any]]
_OPERATORS: _Operators = {ast.Pow: operator.pow, ast.MatMult: operator.matmul, ast.Mult: operator.mul}
_IN_PLACE_OPERATORS: _Operators = {ast.Pow: operator.ipow, ast.MatMult: operator.imatmul}
# `__init__` may seed `random` before it draws, or take the window's surface to convert an image.
_SOUND_IN_INIT = (Kind.randomness, Kind.clock, Kind.interface, Kind.file, Kind.world)
# Here an address or a hash is what Python asks for.
_IDENTITY_METHODS = ("__hash__", "__eq__", "__repr__", "__deepcopy__")


@dataclass(eq=False)
class Probe:
    source: Source
    node: ast.expr
    slot: str
    # What it is suspected of, and the ticks on which it was.
    kind: Kind | None = None
    name: str = ""
    ticks: list[int] = field(default_factory=list)

    @functools.cached_property
    def is_only_logged(self) -> bool:
        return is_only_logged(self.source, self.node)

    @functools.cached_property
    def text(self) -> str:
        return plain(ast.unparse(self.node), 40)

    def hazard(self, kind: Kind, name: str, tick: int) -> Hazard:
        return Hazard(kind, plain(name), tick, self.source.site_of(self.node))


@dataclass
class Trial:
    """The suspects in `flipped` give one answer and the rest the other, or their own if nothing `alters`.

    Reads in `forced` give those values. The call of `id` that is `moved` alone sees the other addresses, and
    those that are `settled` never do.
    """

    flipped: frozenset[Probe] = frozenset()
    forced: Mapping[Probe, Iterator[Any]] = field(default_factory=dict)
    alters: bool = True
    moved: Probe | None = None
    settled: frozenset[Probe] = frozenset()
    addresses: alterations.Addresses = field(default_factory=alterations.Addresses)


Reads = dict[Probe, list[Any]]


class Probes:
    def __init__(self, sources: Sources) -> None:
        self.faults: dict[Probe, Hazard] = {}
        self.suspects: list[Probe] = []
        # What the latest run read of local attributes and of variables that have changed, in order.
        self.reads: Reads = {}
        self.locals: dict[Probe, str] = {}
        self._sources = sources
        self._origins = Origins(sources)
        self._files = FileReads(sources.game_file)
        self._probes: dict[tuple[Role, ast.expr], Probe] = {}
        self._changed: set[str] = set()
        self._tick = INIT_TICK
        self._trial: Trial | None = None
        self._world_carries_over = False
        self._instrumentation = Instrumentation(sources, self._attach)
        self._compile()

    def watch(self, identifiers: Iterable[str]) -> None:
        """From now on, notes the reads of variables with these names."""
        if new := set(identifiers) - self._changed:
            self._changed |= new
            self._compile()

    @contextmanager
    def running(self, tick: int, trial: Trial | None = None) -> Iterator[None]:
        if self._sources.refresh():
            self._compile()
        self._tick, self._trial, self.reads = tick, trial, defaultdict(list)
        # A world that is built anew within each tick is sound.
        self._world_carries_over = bool(getattr(sys.modules.get("esper"), "_entities", None))
        with self._instrumentation.applied():
            yield

    def _compile(self) -> None:
        local = {name for source in self._sources for name in source.local_attributes()}
        vector_angles = {"angle", "angle_rad"} if "pygame" in sys.modules else set()
        self._instrumentation.compile(self._changed | local | vector_angles | self._origins.variables.keys())

    def _attach(self, role: Role, source: Source, node: ast.expr) -> str:
        if (role, node) not in self._probes:
            probe = self._probes[role, node] = Probe(source, node, f"probe{len(self._probes)}")
            make = {
                Role.callee: self._callee,
                Role.iterable: self._iterable,
                Role.operator: self._operator,
                Role.variable: self._variable,
                Role.attribute: self._attribute,
                Role.machine_fact: self._machine_fact,
            }[role]
            setattr(self._instrumentation.slots, probe.slot, make(probe))
        return self._probes[role, node].slot

    def _fault(self, probe: Probe, kind: Kind, name: str) -> None:
        sound = self._tick == INIT_TICK and kind in _SOUND_IN_INIT
        sound = sound or is_harmless_in(probe.source.namespace, kind)
        if not (self._trial or sound or probe in self.faults or probe.is_only_logged):
            self.faults[probe] = probe.hazard(kind, name, self._tick)

    def _suspect(self, probe: Probe, kind: Kind, name: str) -> None:
        if self._trial or probe.ticks[-1:] == [self._tick] or probe.is_only_logged:
            return
        if not probe.ticks:
            probe.kind, probe.name = kind, name
            self.suspects.append(probe)
        probe.ticks.append(self._tick)

    @property
    def _alters(self) -> bool:
        return self._trial is not None and self._trial.alters

    def _is_flipped(self, probe: Probe) -> bool:
        return self._trial is not None and probe in self._trial.flipped

    def _rounded(self, probe: Probe, kind: Kind, name: str, result: Any) -> Any:
        """`__init__` may well draw its images with the machine's own maths, so there it takes a trial."""
        is_init = self._tick == INIT_TICK and not is_harmless_in(probe.source.namespace, kind)
        other = alterations.other_number(result) if is_init else ABSENT
        if other is ABSENT:
            self._fault(probe, kind, name)
            return result
        self._suspect(probe, kind, name)
        return other if self._is_flipped(probe) else result

    def _callee(self, probe: Probe) -> Callable[[Any], Any]:
        def look(function: Any) -> Any:
            name = getattr(function, "__name__", None) if type(function).__module__ == "builtins" else ""
            if name == "pop" and type(getattr(function, "__self__", None)) is set:
                return functools.partial(self._pop, go_through, function.__self__)
            if (
                (name and name not in HAZARD_NAMES)
                or probe in self.faults
                or not (known := classify(function))
            ):
                return function
            return functools.partial(self._call, probe, *known, function)

        go_through = self._iterable(probe)
        return look

    def _pop(self, go_through: Callable[[Any], Any], members: set[Any]) -> Any:
        ordered = go_through(members)
        if ordered is members:
            return members.pop()
        members.remove(ordered[0])
        return ordered[0]

    def _call(
        self, probe: Probe, kind: Kind, name: str, function: Any, /, *given: Any, **options: Any
    ) -> Any:
        if kind is Kind.summing and given:
            return self._sum(probe, name, list(given[0]), *given[1:], **options)
        holder, word = getattr(function, "__self__", None), name.removesuffix("()").rpartition(".")[2]
        arguments = [*([] if holder is None or isinstance(holder, ModuleType) else [holder]), *given]
        arguments[:0] = getattr(function, "args", ())
        # Before the call, which may raise, or change its arguments.
        differs = self._is_fault(kind, word, arguments, options)
        if kind is Kind.environment and given:
            name = f"{name[:-1]}{given[0]!r})"
        if differs and kind not in ROUNDING_KINDS:
            self._fault(probe, kind, name)
        result = function(*given, **options)
        if kind is Kind.identity:
            return self._identity(probe, name, given[0], result)
        if kind is Kind.listing:
            self._suspect(probe, kind, name)
            is_walk, flipped = "walk" in word, self._is_flipped(probe)
            return alterations.listing(result, is_walk=is_walk, flipped=flipped) if self._alters else result
        if kind is Kind.power:
            differs = len(arguments) == 2 and rounding.power_differs(arguments[0], arguments[1], result)
        elif kind is Kind.array_sum:
            differs = rounding.product_differs(arguments, result)
        return self._rounded(probe, kind, name, result) if differs and kind in ROUNDING_KINDS else result

    def _is_fault(self, kind: Kind, word: str, arguments: list[Any], options: dict[str, Any]) -> bool:
        if kind is Kind.file:
            return self._tick != INIT_TICK and self._files.is_fault(self._tick, word, arguments, options)
        if kind is Kind.world:
            self._world_carries_over &= word != "clear_database"
            return self._world_carries_over
        return kind not in (Kind.identity, Kind.listing) and rounding.call_differs(
            kind, word, arguments, options
        )

    def _sum(self, probe: Probe, name: str, items: list[Any], /, start: Any = 0) -> Any:
        total = sum(items, start)
        if type(total) is float and total == total != (other := sum_of_other_python(items, start)):
            self._suspect(probe, Kind.summing, name)
            return other if self._is_flipped(probe) else total
        return total

    def _identity(self, probe: Probe, name: str, value: Any, result: int) -> int:
        is_address = name == "id()" or alterations.hashes_by_address(value)
        if not (is_address or alterations.hash_varies(value)):
            return result
        if getattr(probe.source.function_of(probe.node), "name", "") in _IDENTITY_METHODS:
            return result
        self._suspect(probe, Kind.identity, name)
        if self._trial and self._alters and is_address:
            # Every line must get the same address for one object, so they all flip together.
            together = any(each.name == name for each in self._trial.flipped)
            flipped = self._trial.moved is probe or (together and probe not in self._trial.settled)
            return self._trial.addresses.of(value, flipped=flipped) >> (0 if name == "id()" else 4)
        return ~result if self._is_flipped(probe) else result

    def _iterable(self, probe: Probe) -> Callable[[Any], Any]:
        call = probe.source.parents[probe.node]
        sorts = isinstance(call, ast.Call) and identifier_of(call.func) in ("sorted", "min", "max")
        by_value = sorts and not any(each.arg == "key" for each in getattr(call, "keywords", ()))
        name = probe.text if probe.text.startswith("set(") else f"the set {probe.text.removesuffix('.pop')}"
        earlier: dict[int, tuple[Any, int, frozenset[Any]]] = {}

        def has_history(members: Any) -> bool:
            """Numbers hash alike everywhere, but where they lie depends on what the set held before a restore."""
            if id(members) not in earlier and len(earlier) >= MAX_VALUES_KEPT:
                earlier.clear()
            if id(members) not in earlier:
                earlier[id(members)] = members, self._tick, frozenset(members)
            _, tick, then = earlier[id(members)]
            return tick != self._tick and then != members

        def look(value: Any) -> Any:
            if (type(value) is not set and type(value) is not frozenset) or len(value) < 2:
                return value
            if self._trial:
                alters = self._alters and probe.ticks
                return alterations.members_of(value, flipped=self._is_flipped(probe)) if alters else value
            if probe.ticks[-1:] == [self._tick] or (by_value and type(next(iter(value))) in (*_ATOMS, tuple)):
                return value
            if probe.ticks or alterations.order_varies(value) or has_history(value):
                self._suspect(probe, Kind.order, name)
            return value

        return look

    def _operator(self, probe: Probe) -> Callable[[Any, Any], Any]:
        parent = probe.source.parents[probe.node]
        if isinstance(parent, ast.AugAssign) and parent.target is probe.node:
            symbol = type(parent.op)
            apply = _IN_PLACE_OPERATORS[symbol]
        else:
            assert isinstance(probe.node, ast.BinOp)
            symbol = type(probe.node.op)
            apply = _OPERATORS[symbol]
        countdown = _PRODUCTS_PROBED

        def power(base: Any, exponent: Any) -> Any:
            result = apply(base, exponent)
            if (
                type(result) is int
                or probe in self.faults
                or not rounding.power_differs(base, exponent, result)
            ):
                return result
            return self._rounded(probe, Kind.power, "** on floats", result)

        def matrix_product(left: Any, right: Any) -> Any:
            result = apply(left, right)
            differs = type(result).__module__ == "numpy" and rounding.product_differs((left, right), result)
            return self._rounded(probe, Kind.array_sum, "@ on floats", result) if differs else result

        def product(left: Any, right: Any) -> Any:
            nonlocal countdown
            result = left * right
            if type(result) is float and rounding.multiplies_vectors(left, right):
                if rounding.product_differs((left, right), result):
                    return self._rounded(probe, Kind.vector_sum, "* of two vectors", result)
            elif (countdown := countdown - 1) == 0:
                setattr(self._instrumentation.slots, probe.slot, operator.mul)
            return result

        return {ast.Pow: power, ast.MatMult: matrix_product, ast.Mult: product}[symbol]

    def _machine_fact(self, probe: Probe) -> Callable[[Any], Any]:
        name = machine_fact(probe.source, probe.node) or ""
        user = probe.source.parents[probe.node]
        user = probe.source.parents[user] if isinstance(user, ast.Attribute) else user
        keys = [each.value for each in ast.walk(user) if isinstance(each, ast.Constant)]
        name += f"[{keys[0]!r}]" if keys and name == "os.environ" else ""

        def look(value: Any) -> Any:
            self._fault(probe, Kind.environment, name)
            return value

        return look

    def _variable(self, probe: Probe) -> Callable[[Any], Any]:
        assert isinstance(probe.node, ast.Name)
        name = probe.node.id
        origins = self._origins.variables.get(name, []) if probe.source.is_global(probe.node) else []
        home = sys.modules.get(probe.source.namespace["__name__"])
        # Another module has its own binding, which only what happened on import can have reached.
        origins = [origin for origin in origins if origin.holder is home or origin.is_shared_by_import]

        def look(value: Any) -> Any:
            origin = next((each for each in origins if each.value is value), None) if origins else None
            return self._read(probe, name, value, origin)

        return look

    def _attribute(self, probe: Probe) -> Callable[[Any], Any]:
        assert isinstance(probe.node, ast.Attribute)
        name = probe.node.attr
        origins = self._origins.variables.get(name, [])
        is_local: dict[type, bool] = {}
        is_angle: dict[type, bool] = {}

        def look(owner: Any) -> Any:
            value, cls = getattr(owner, name), type(owner)
            if cls not in is_local:
                is_local[cls] = any(name in vars(base).get("__tickwire_local__", ()) for base in cls.__mro__)
                is_angle[cls] = name.startswith("angle") and rounding.is_from_pygame(cls, name)
            if is_local[cls]:
                return self._local(probe, cls, name, value)
            if is_angle[cls]:
                return self._rounded(probe, Kind.vector, f"Vector2.{name}", value)
            origin = (
                next((each for each in origins if each.is_read_through(owner)), None) if origins else None
            )
            return self._read(probe, name, value, origin)

        return look

    def _local(self, probe: Probe, cls: type, name: str, value: Any) -> Any:
        if probe not in self.locals:
            self.locals[probe] = f"{cls.__name__}.{name}"
        if name in self._origins.set_only_outside and (other := alterations.other_value(value)) is not ABSENT:
            self._suspect(probe, Kind.local, self.locals[probe])
            value = other if self._is_flipped(probe) else value
        return self._noted(probe, value)

    def _read(self, probe: Probe, name: str, value: Any, origin: Origin | None) -> Any:
        if origin and origin.kind is not Kind.setting:
            if probe not in self.faults and not probe.is_only_logged and alterations.holds_floats(value):
                self.faults[probe] = Hazard(origin.kind, origin.call, self._tick, origin.site)
        elif (
            origin and (other := alterations.other_value(value, self._origins.keys_of(origin))) is not ABSENT
        ):
            self._suspect(probe, Kind.setting, f"{probe.text} (see {origin.site})")
            value = other if self._is_flipped(probe) else value
        return self._noted(probe, value) if name in self._changed else value

    def _noted(self, probe: Probe, value: Any) -> Any:
        if probe.is_only_logged:
            return value
        if self._trial and probe in self._trial.forced:
            value = next(self._trial.forced[probe], value)
        if len(values := self.reads[probe]) < MAX_VALUES_KEPT:
            values.append(value if type(value) in _ATOMS else _outline(value))
        return value


def is_outline(noted: Any) -> bool:
    """Whether a noted read only describes its value."""
    return type(noted) is tuple


def _outline(value: Any) -> tuple[Any, ...]:
    if type(value) not in (list, tuple, dict, set):
        return (type(value),)
    items = value.values() if type(value) is dict else value
    return len(value), *(item for item, _ in zip(items, range(16), strict=False) if type(item) in _ATOMS)
