"""`@tw.game`: what a game class declares, checked at once."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import xxhash

from tickwire.base.errors import ArgumentError, CommandError
from tickwire.base.identity import MATCH_MODE, Identity
from tickwire.model.commands import OVERDUE, Codec, is_input
from tickwire.model.shapes import Record, ShapeCompiler
from tickwire.model.tick import Player, Setup
from tickwire.state import libraries_of
from tickwire.state.declarations import declare_game
from tickwire.state.renames import check_renamed

G = TypeVar("G")

# It travels in the first packet of a join.
MAX_VERSION_CHARS = 100


@dataclasses.dataclass(frozen=True)
class GameSpec:
    """A game class with its declarations. `input` and `options` have one record each, or none."""

    game_class: type[Any]
    commands: Codec
    input: Codec
    options: Codec
    replicated: tuple[type, ...]
    version: str
    fingerprint: bytes
    # What the fingerprint covers of `replicated`.
    entities: list[Any]
    upgrade: Callable[[Any, str], object] | None

    def identity(self, mode: str = MATCH_MODE) -> Identity:
        # Only a snapshot game's server runs its rules.
        libraries = libraries_of(self.game_class) if mode == MATCH_MODE else {}
        return Identity(mode, self.game_class.__name__, self.version, self.fingerprint, libraries)

    def decode(self, payload: bytes) -> Any:
        """A command or an input, whichever it is."""
        if is_input(payload):
            return self.input.decode(payload.removeprefix(OVERDUE))
        return self.commands.decode(payload)

    def encode_options(self, options: object) -> bytes:
        """None stands for the defaults."""
        if options is None:
            return _encode_default(self.options)
        try:
            return self.options.encode(options)
        except CommandError as error:
            raise ArgumentError(f"options: {error}") from None

    def decode_options(self, data: bytes) -> Any:
        return self.options.decode(data) if self.options.records else None


def game(
    *,
    commands: Iterable[type] = (),
    input: type | None = None,
    options: type | None = None,
    replicated: Iterable[type] = (),
    types: Iterable[type | ModuleType | Callable[..., Any]] = (),
    version: str = "",
    renamed: Mapping[str, str | None] | None = None,
    upgrade: Callable[[Any, str], object] | None = None,
) -> Callable[[type[G]], type[G]]:
    """Declares a class with `__init__(self, setup)` and `step(self, tick)` as a game.

    `commands`: the dataclasses that players may pass to `send`. A command runs once, on one tick.
    `input`: the dataclass for `set_input`, whose value holds until it is set again. Every field needs a default.
    `options`: the dataclass of settings that the host chooses, for `setup.options`. Every field needs a default.
    `replicated`: for a snapshot game, the dataclasses of the entities that the server sends to its clients.
    `types`: classes or modules that the state may hold, beyond the game's own, and functions or methods that it
    may hold though the game's code never names them as values.
    `version`: any short text, such as "1.2". A joiner whose version or declarations differ is refused.
    `renamed`: old names to new ones, for what older captures, saves and replays hold, as in
    `{"Flare": "Torch", "Scout.stamina": "energy"}`. None as the new name drops an attribute.
    `upgrade`: a function of (game, version) that mends, in place, a resumed save of another `version`. Without
    it, such a save is refused.

    A mistake in the declarations raises `tw.Error` at once.

    `upgrade` also gets the saves of a newer version, and does not run for `tw.restore`. An attribute that the class
    has lost is still there for `upgrade` to read, unless the class has slots. There, rename it to its successor and
    convert the value. New attributes have their defaults already, with one exception: on an object that has also lost
    an attribute, a default such as a number is filled in afterwards. If a new attribute has no value after `upgrade`,
    resuming raises an error, and the file is left as it was.
    """
    frame = inspect.currentframe()
    compiler = ShapeCompiler(frame.f_back.f_locals if frame and frame.f_back else {})
    command_codec = Codec("commands", _records(compiler, "commands", commands), first_tag=1)
    input_codec = _codec_with_defaults(compiler, "input", input)
    options_codec = _codec_with_defaults(compiler, "options", options)
    entities = _records(compiler, "replicated", replicated)
    extra_types = [
        each.__func__ if isinstance(each, MethodType) else each for each in _listed("types", types)
    ]
    for extra in extra_types:
        if not isinstance(extra, type | ModuleType | FunctionType):
            raise ArgumentError(
                f"types= takes classes, functions written in Python and imported modules, not {extra!r}"
            )
    if not isinstance(version, str) or len(version) > MAX_VERSION_CHARS or not version.isprintable():
        raise ArgumentError(f'version= must be text of at most {MAX_VERSION_CHARS} characters, such as "1.2"')
    if upgrade is not None and not _takes_two_arguments(upgrade):
        raise ArgumentError(f"upgrade= takes a function of (game, version), not {upgrade!r}")
    renames = check_renamed({} if renamed is None else renamed)
    described = describe_codecs(codec.records for codec in (command_codec, input_codec, options_codec))
    entity_texts = [
        (r.describe(), [dict(field.metadata) for field in dataclasses.fields(r.kind)]) for r in entities
    ]

    def declare(game_class: Any) -> Any:
        if not isinstance(game_class, type) or not callable(getattr(game_class, "step", None)):
            raise ArgumentError(
                f"{game_class!r} cannot be a game: it must be a class with `step(self, tick)`"
            )
        declared: Any = game_class
        declare_game(game_class, (*extra_types, *compiler.classes, Player, Setup), renames)
        declared.__tickwire_spec__ = GameSpec(
            game_class,
            command_codec,
            input_codec,
            options_codec,
            tuple(record.kind for record in entities),
            version,
            fingerprint_of(described, input_codec.records, entity_texts),
            entity_texts,
            upgrade,
        )
        return game_class

    return declare


def describe_codecs(declared: Iterable[Iterable[Record]]) -> list[list[str]]:
    return [[record.describe() for record in records] for records in declared]


def fingerprint_of(described: Iterable[list[str]], input: Iterable[Record], entities: list[Any]) -> bytes:
    """`described` are the commands, the input and the options."""
    default_input = _encode_default(Codec("input", list(input)))
    return xxhash.xxh3_64_digest(ascii([list(described), default_input, entities]).encode())


def spec_of(game_class: object) -> GameSpec:
    spec = getattr(game_class, "__tickwire_spec__", None)
    if not isinstance(spec, GameSpec):
        raise ArgumentError(f"{game_class!r} is not a game. Put @tw.game() above its class.")
    if not isinstance(game_class, type):
        raise ArgumentError(f"pass the class {type(game_class).__name__}, not an instance of it")
    return spec if spec.game_class is game_class else dataclasses.replace(spec, game_class=game_class)


def _takes_two_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except (TypeError, ValueError):
        return False
    return True


def _listed(argument: str, values: Any) -> tuple[Any, ...]:
    if not isinstance(values, Iterable) or isinstance(values, str | type | set | frozenset):
        example = getattr(values, "__name__", "First, Second")
        raise ArgumentError(f"{argument}= takes a tuple or a list, as in {argument}=({example},)")
    return tuple(values)


def _records(compiler: ShapeCompiler, argument: str, kinds: Any) -> list[Record]:
    listed = _listed(argument, kinds)
    for kind in listed:
        if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
            raise ArgumentError(f"{argument}= takes dataclasses, and {kind!r} is not one. Add @dataclass.")
        if listed.count(kind) > 1:
            raise ArgumentError(f"{argument}= lists {kind.__name__} twice")
    return [compiler.record(kind) for kind in listed]


def _codec_with_defaults(compiler: ShapeCompiler, argument: str, kind: type | None) -> Codec:
    codec = Codec(argument, _records(compiler, argument, () if kind is None else (kind,)))
    for record in codec.records:
        for field in dataclasses.fields(record.kind):
            if field.default is field.default_factory is dataclasses.MISSING:
                raise ArgumentError(
                    f"{record.kind.__name__}.{field.name} needs a default, as every field of {argument}= does"
                )
    try:
        _encode_default(codec)
    except CommandError as error:
        raise ArgumentError(f"the default of {error}") from None
    return codec


def _encode_default(codec: Codec) -> bytes:
    return codec.encode(codec.records[0].kind()) if codec.records else b""
