"""Notices calls whose answer is not the same on every machine."""

import functools
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from types import BuiltinFunctionType, FrameType, MethodType
from typing import Any

import msgspec

from tickwire.desync.sites import OwnCode, Site, plain

# More than a report shows.
MAX_HAZARDS = 12


class Kind(StrEnum):
    randomness = "randomness"
    clock = "clock"
    interface = "interface"
    variable = "variable"
    group = "group"
    maths = "maths"
    vector = "vector"
    vector_sum = "vector_sum"
    identity = "identity"
    listing = "listing"
    power = "power"
    summing = "summing"
    array_maths = "array_maths"
    array_sum = "array_sum"
    array_sort = "array_sort"
    order = "order"
    environment = "environment"
    file = "file"
    world = "world"
    setting = "setting"
    local = "local"


ROUNDING_KINDS = frozenset(
    {Kind.maths, Kind.vector, Kind.vector_sum, Kind.power, Kind.array_maths, Kind.array_sum}
)
# The call alone does not tell. The check also looks at its arguments, or at what comes of its answer.
_HAVE_CORRECT_USES = (
    Kind.identity,
    Kind.listing,
    Kind.power,
    Kind.summing,
    Kind.array_sum,
    Kind.array_sort,
    Kind.file,
)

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
    Kind.vector: "{} uses this machine's trigonometry, which can differ in its last bit. Use "
    "tickwire.pygame.Vector2, or work the angle out with tw.math.",
    Kind.vector_sum: "{} rounds differently on Arm and x86 processors. Use tickwire.pygame.Vector2, or in three "
    "dimensions write the arithmetic out.",
    Kind.identity: "{} differs from one process to the next. Number things with a counter that the game holds.",
    Kind.listing: "{} lists files in an order that differs between machines. Sort the list.",
    Kind.power: "{} can differ in its last bit between machines. Write x * x for a square, and use tw.math.sqrt "
    "or tw.math.pow for the rest.",
    Kind.summing: "{} of floats rounds differently from Python 3.12 on. Use math.fsum.",
    Kind.array_maths: "{} picks its routine by the processor, and can differ in its last bit. Use tw.math on each "
    "value. NumPy's + - * / and sqrt are safe.",
    Kind.array_sum: "{} adds floats in an order that depends on the processor. Use integers, or write the sum "
    "out, as in (a * b).sum().",
    Kind.array_sort: '{} puts equal values in an order that depends on the processor. Sort with kind="stable".',
    Kind.order: "The order of {} reaches the state, and differs between machines. Use tw.OrderedSet or sorted().",
    Kind.environment: "{} describes this machine, and another player's may differ. Pass the value in the game's "
    "options, or send it as a command.",
    Kind.file: "{} reads a file during play, which may be missing or different on another machine. Load the "
    "game's data when it is imported, and send a player's own settings as a command.",
    Kind.world: "{} uses the world that esper keeps in its module, in esper._entities, which a capture, a "
    "rollback and a late join leave out. Keep the entities on the game.",
    Kind.setting: "step reads {}, which is set outside the game and so can differ between machines. Pass it in "
    "the game's options, with session.send or with session.set_input.",
    Kind.local: "step reads {}, which is marked @tw.local. Each machine has its own, and a restore resets it. "
    "Take it out of @tw.local, or do not let step depend on it.",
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
        return self.kind not in _HAVE_CORRECT_USES

    @property
    def is_transient(self) -> bool:
        """It may give another answer when the same machine runs the tick again."""
        return self.kind in (Kind.randomness, Kind.clock, Kind.interface, Kind.variable)

    @property
    def is_rounding(self) -> bool:
        """It differs only in the last bits of a float, and only between machines."""
        return self.kind in ROUNDING_KINDS

    @property
    def advice(self) -> str:
        return _ADVICE[self.kind].format(plain(self.name, 60))


_DRAWS = "random getrandbits randbytes randrange randint choice choices sample shuffle uniform triangular"
_CURVED_DRAWS = (
    "gauss normalvariate lognormvariate expovariate vonmisesvariate gammavariate betavariate paretovariate "
    "weibullvariate binomialvariate"
)
_AXIS_TURNS = " ".join(f"rotate{axis}{unit}" for axis in ("", "_x", "_y", "_z") for unit in ("", "_rad"))
# By the module of a function, or the class of a method. NumPy's inner modules count as `numpy`.
_CALLS = {
    (owner, name): kind
    for kind, owners, names in [
        (Kind.clock, "time", "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns"),
        (Kind.clock, "time", "process_time process_time_ns thread_time thread_time_ns"),
        (Kind.clock, "time", "clock_gettime clock_gettime_ns localtime gmtime ctime strftime"),
        (Kind.clock, "datetime date", "now utcnow today"),
        (Kind.clock, "pygame.time", "get_ticks"),
        (Kind.clock, "Clock", "tick tick_busy_loop get_time get_rawtime get_fps"),
        (Kind.randomness, "os", "urandom"),
        (Kind.randomness, "SystemRandom random", f"{_DRAWS} {_CURVED_DRAWS}"),
        (Kind.randomness, "uuid", "uuid1 uuid4 uuid6 uuid7"),
        (Kind.randomness, "secrets", "randbelow token_bytes token_hex token_urlsafe"),
        (Kind.interface, "pygame.key", "get_pressed get_just_pressed get_just_released get_mods get_focused"),
        (Kind.interface, "pygame.mouse", "get_pos get_rel get_pressed get_just_pressed get_just_released"),
        (Kind.interface, "pygame.event", "get poll peek wait"),
        (Kind.interface, "pygame.display", "get_surface get_window_size Info"),
        (Kind.interface, "Joystick JoystickType", "get_axis get_button get_hat"),
        (Kind.maths, "math cmath", "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
        (Kind.maths, "math cmath", "exp exp2 expm1 log log2 log10 log1p pow cbrt erf erfc gamma lgamma"),
        (Kind.maths, "math", "hypot dist sumprod"),
        (Kind.maths, "cmath", "phase polar rect sqrt"),
        (Kind.maths, "statistics", "geometric_mean"),
        (Kind.maths, "NormalDist", "pdf cdf inv_cdf"),
        (Kind.maths, "Random", _CURVED_DRAWS),
        (
            Kind.vector,
            "Vector2 Vector3",
            f"{_AXIS_TURNS} {_AXIS_TURNS.replace(' ', '_ip ')}_ip angle_to slerp",
        ),
        (Kind.vector, "Vector2 Vector3", "as_polar from_polar as_spherical from_spherical"),
        (Kind.vector_sum, "Vector2 Vector3", "length length_squared magnitude magnitude_squared dot cross"),
        (Kind.vector_sum, "Vector2 Vector3", "distance_to distance_squared_to move_towards move_towards_ip"),
        (Kind.vector_sum, "Vector2 Vector3", "normalize normalize_ip scale_to_length reflect reflect_ip"),
        (Kind.vector_sum, "Vector2 Vector3", "clamp_magnitude clamp_magnitude_ip lerp smoothstep project"),
        (Kind.vector_sum, "pygame.math", "lerp smoothstep remap"),
        (Kind.array_maths, "numpy", "sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh sinc angle i0"),
        (Kind.array_maths, "numpy", "arcsinh arccosh arctanh exp exp2 expm1 log log2 log10 log1p cbrt hypot"),
        (Kind.array_maths, "numpy", "logaddexp logaddexp2 float_power logspace geomspace interp"),
        (Kind.array_maths, "numpy", "hanning hamming blackman kaiser polyfit roots cov corrcoef"),
        (Kind.array_maths, "numpy.fft", "fft ifft fft2 ifft2 fftn ifftn hfft ihfft"),
        (Kind.array_maths, "numpy.fft", "rfft irfft rfft2 irfft2 rfftn irfftn"),
        (Kind.array_maths, "numpy.linalg", "inv pinv solve lstsq det slogdet cholesky qr svd svdvals cond"),
        (Kind.array_maths, "numpy.linalg", "eig eigh eigvals eigvalsh tensorinv tensorsolve"),
        (
            Kind.array_maths,
            "Generator RandomState",
            "normal standard_normal randn lognormal multivariate_normal",
        ),
        (
            Kind.array_maths,
            "Generator RandomState",
            "exponential standard_exponential gamma standard_gamma beta",
        ),
        (
            Kind.array_maths,
            "Generator RandomState",
            "chisquare dirichlet gumbel laplace logistic pareto rayleigh",
        ),
        (Kind.array_maths, "Generator RandomState", "standard_cauchy standard_t vonmises wald weibull"),
        (Kind.array_sum, "numpy ndarray", "dot vdot inner matmul vecdot matvec vecmat tensordot einsum"),
        (Kind.array_sum, "numpy", "convolve correlate"),
        (Kind.array_sum, "numpy.linalg", "norm vector_norm matrix_norm matrix_power multi_dot"),
        (Kind.array_sum, "numpy.linalg", "matmul vecdot tensordot"),
        (Kind.array_sort, "numpy ndarray", "argsort argpartition partition"),
        (Kind.power, "builtins operator numpy", "pow power"),
        (Kind.summing, "builtins", "sum"),
        (Kind.identity, "builtins", "id hash"),
        (Kind.listing, "os", "listdir scandir walk fwalk"),
        (Kind.listing, "glob", "glob iglob"),
        (Kind.listing, "Path", "iterdir glob rglob walk"),
        (Kind.environment, "os", "getenv getenvb getpid getlogin cpu_count uname"),
        (Kind.environment, "platform", "system machine node platform processor release python_version"),
        (Kind.environment, "socket", "gethostname"),
        (Kind.environment, "getpass", "getuser"),
        (Kind.environment, "locale", "getlocale getdefaultlocale"),
        (Kind.file, "builtins", "open"),
        (Kind.file, "Path", "open read_text read_bytes exists is_file stat"),
        (Kind.file, "os.path", "exists isfile getsize getmtime"),
        (Kind.file, "os", "stat"),
        (Kind.file, "numpy", "load loadtxt genfromtxt fromfile"),
        (Kind.file, "RawConfigParser", "read"),
        (Kind.world, "esper", "create_entity delete_entity entity_exists clear_database clear_dead_entities"),
        (
            Kind.world,
            "esper",
            "add_component remove_component try_remove_component has_component has_components",
        ),
        (
            Kind.world,
            "esper",
            "get_component get_components try_component try_components process timed_process",
        ),
        (Kind.world, "esper", "component_for_entity components_for_entity"),
    ]
    for owner in owners.split()
    for name in names.split()
}
# A function with another name is never a hazard.
HAZARD_NAMES = frozenset(name for _, name in _CALLS)
# Modules by the names that a game knows them by.
_PUBLIC_MODULES = {
    "posix": "os",
    "nt": "os",
    "io": "builtins",
    "_io": "builtins",
    "_socket": "socket",
    "_operator": "operator",
    "genericpath": "os.path",
    "posixpath": "os.path",
    "ntpath": "os.path",
}
# The modules that make such calls on the game's behalf. Any other, such as logging, has its own reasons.
_WRAPPER_MODULES = {
    Kind.randomness: ("random", "uuid", "secrets"),
    Kind.maths: ("random",),
    Kind.listing: ("os", "glob", "pathlib"),
}
# How a game writes the call, where that is not with its owner's name.
_PREFIXES = {
    "builtins": "",
    "Random": "random.",
    "SystemRandom": "secrets.",
    "RawConfigParser": "ConfigParser.",
}
_COMPILED_TYPES = ("cython_function_or_method", "fused_cython_function")
_GLOBAL_GENERATOR = getattr(random.random, "__self__", None)


def classify(function: Any) -> tuple[Kind, str] | None:
    """The kind of hazard that a call of `function` is, and its name for a report. Nothing is called."""
    while type(function) is functools.partial:
        function = function.func
    # Any other object may answer for its attributes with code of its own.
    cls = type(function)
    if cls.__module__.partition(".")[0] not in ("builtins", "numpy") and cls.__name__ not in _COMPILED_TYPES:
        return None
    name = getattr(function, "__name__", None)
    if name not in HAZARD_NAMES:
        return None
    for owner in _owners(function):
        if kind := _CALLS.get((owner, name)):
            return kind, f"{_PREFIXES.get(owner, f'{owner}.')}{name}()"
    return None


def _owners(function: Any) -> list[str]:
    """The module that defines it, or its class and that class's bases."""
    cls, holder = type(function), getattr(function, "__self__", None)
    if holder is _GLOBAL_GENERATOR:
        return ["random"]
    if issubclass(type(holder), random.SystemRandom):
        return ["SystemRandom"]
    if cls is MethodType:
        return _owners(function.__func__)
    if cls is BuiltinFunctionType and function.__module__ is None:
        return [base.__name__ for base in (holder if isinstance(holder, type) else type(holder)).__mro__]
    if defining_class := getattr(function, "__objclass__", None):
        return [defining_class.__name__]
    module = "numpy" if cls.__name__ == "ufunc" else str(getattr(function, "__module__", ""))
    package = module.partition(".")[0]
    if class_name := getattr(function, "__qualname__", "").rpartition(".")[0]:
        # The game's own Path or Vector2 is not the library's.
        is_library = package == "numpy" or package in sys.stdlib_module_names
        return [class_name.replace("PathBase", "Path")] if is_library else []
    if package == "numpy":
        return [".".join(module.split(".")[:2]), package]
    return [_PUBLIC_MODULES.get(module, module)]


def is_harmless_in(namespace: Mapping[str, Any], kind: Kind) -> bool:
    """A sorted list takes a logarithm to size its index, which changes none of its answers."""
    return kind is Kind.maths and namespace.get("__package__") == "sortedcontainers"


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
        if event == "c_call" and function.__name__ in HAZARD_NAMES and (known := classify(function)):
            self._note(frame, *known)

    def _note(self, frame: FrameType, kind: Kind, name: str) -> None:
        # These are everywhere, and nearly always on integers.
        if kind in (Kind.power, Kind.summing):
            return
        while not self._own.runs_in(frame):
            module, function = str(frame.f_globals.get("__name__")).partition(".")[0], frame.f_code.co_name
            if module not in _WRAPPER_MODULES.get(kind, ()) or frame.f_back is None:
                return
            # random.sample takes a logarithm too, but only to choose between two methods.
            if kind is Kind.maths and not function.endswith(("gauss", "variate")):
                return
            name, frame = f"{module}.{function}()", frame.f_back
        if is_harmless_in(frame.f_globals, kind):
            return
        key = name, frame.f_code.co_filename, frame.f_lineno
        if key in self._found or frame.f_code.co_name == "__hash__":
            return
        # Counted apart, so that harmless calls of id() cannot crowd out a fault.
        if sum(hazard.kind is kind for hazard in self._found.values()) < MAX_HAZARDS:
            self._found[key] = Hazard(kind, name, self.tick, Site.of(frame.f_code, frame.f_lineno))
