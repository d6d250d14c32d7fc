"""Tells the game's own code from libraries, and quotes its lines."""

import linecache
import sys
from pathlib import PureWindowsPath
from types import CodeType, FrameType, ModuleType
from typing import Annotated

import msgspec

from tickwire.base.text import printable

# A line of a report, less its indent and line number.
MAX_QUOTE_CHARS = 88
# Enough to tell who used a helper such as `damage()`, and as many as fit beside its name.
MAX_CALLERS = 2

# A line as it runs, and the line that called its function.
Place = tuple[CodeType, int, "Place | None"]


def plain(text: str, max_chars: int = MAX_QUOTE_CHARS) -> str:
    """One line of ASCII with no escapes. A long text loses its middle, as both ends of a path matter."""
    if len(text) > 2 * max_chars:
        text = text[:max_chars] + text[-max_chars:]
    safe = printable(text).encode("ascii", "backslashreplace").decode()
    half = (max_chars - 3) // 2
    return safe if len(safe) <= max_chars else f"{safe[:half]}...{safe[-half:]}"


class Site(msgspec.Struct, frozen=True):
    """A line of the game. `file` has no folder, which differs between machines and may name their users."""

    file: str
    line: int
    function: str = ""
    source: str = ""
    # As "units.py:42", nearest first.
    callers: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_CALLERS)] = ()

    def __str__(self) -> str:
        return f"{plain(self.file, 60)}:{self.line}"

    def bounded(self) -> "Site":
        callers = tuple(plain(caller, 40) for caller in self.callers)
        return Site(plain(self.file, 60), self.line, plain(self.function, 40), plain(self.source), callers)

    @classmethod
    def of(cls, code: CodeType, line: int, caller: Place | None = None) -> "Site":
        source = linecache.getline(code.co_filename, line).strip()
        function = code.co_qualname.rpartition("<locals>.")[2]
        return cls(_file_of(code), line, function, source, _callers(code, caller)).bounded()


def _file_of(code: CodeType) -> str:
    # The Windows flavour splits on both kinds of slash.
    return PureWindowsPath(code.co_filename).name


def _callers(callee: CodeType, place: Place | None) -> tuple[str, ...]:
    lines: list[str] = []
    while place and len(lines) < MAX_CALLERS:
        code, line, place = place
        # A comprehension is a call only before Python 3.12, and machines must agree.
        if callee.co_name not in ("<listcomp>", "<dictcomp>", "<setcomp>"):
            lines.append(f"{_file_of(code)}:{line}")
        callee = code
    return tuple(lines)


class OwnCode:
    """The game's package and its `types=`, and whatever else is neither installed nor part of Python."""

    def __init__(self, game_class: type) -> None:
        declared = getattr(game_class, "__tickwire_types__", ())
        modules = [game_class.__module__, *(m.__name__ for m in declared if isinstance(m, ModuleType))]
        self._packages = {module.partition(".")[0] for module in modules}
        # A game typed at a prompt has a file name like that of generated code.
        self._step_file = getattr(
            getattr(vars(game_class).get("step"), "__code__", None), "co_filename", None
        )
        self._known: dict[int, tuple[bool, CodeType]] = {}

    def runs_in(self, frame: FrameType) -> bool:
        code = frame.f_code
        known = self._known.get(id(code))
        if known is None:
            file = code.co_filename
            generated = file.startswith("<") and (
                file != self._step_file or "__create_fn__" in code.co_qualname
            )
            own = not generated and self.has_module(str(frame.f_globals.get("__name__")), file)
            known = self._known[id(code)] = own, code
        return known[0]

    def has_module(self, name: str, file: str) -> bool:
        package = name.partition(".")[0]
        if package == "tickwire":
            return name.startswith("tickwire.demos.")
        installed = "site-packages" in file or "dist-packages" in file
        return package in self._packages or not (installed or package in sys.stdlib_module_names)
