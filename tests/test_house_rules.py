"""Rules that hold for the whole source."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tickwire as tw

SOURCE = Path(tw.__file__).parent
SANS_IO = ["model", "sim", "snapshot", "transport", "lobby", "lockstep", "match", "server", "base", "classic"]


def imports(folder):
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [alias.name for alias in node.names]
                )
                yield from (
                    (path.relative_to(SOURCE).as_posix(), name.split(".")[0]) for name in names if name
                )


@pytest.mark.parametrize("package", SANS_IO)
def test_protocol_code_has_no_clock_socket_or_global_randomness(package):
    found = list(imports(SOURCE / package))
    assert found
    banned = {"time", "socket", "random", "secrets", "threading", "asyncio"}
    assert [each for each in found if each[1] in banned] == [], (
        "take `now` and `entropy` as arguments instead"
    )


def test_nothing_is_unpickled():
    assert [each for each in imports(SOURCE) if each[1] in {"pickle", "marshal", "shelve"}] == [], (
        "use tw.capture"
    )


def test_importing_tickwire_loads_no_heavy_library():
    heavy = {"numpy", "pygame", "typer", "rich", "redis", "dpkt"}
    program = f"import sys, tickwire; print(sorted({heavy} & sys.modules.keys()))"
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == "[]"
    )


# Named tuples begin their public names with an underscore.
PRIVATE_NAME = re.compile(r"_(?!(?:replace|asdict|fields|make)$)\w*[^\W_]")
TAKES_A_NAME = {"getattr", "setattr", "delattr", "hasattr", "patch", "object", "attrgetter"}


def names_used(node):
    match node:
        case ast.Attribute(attr=name):
            return [name]
        case ast.ImportFrom(module=module, names=aliases):
            return [*(module or "").split("."), *(alias.name for alias in aliases)]
        case ast.Call(func=ast.Name(id=function) | ast.Attribute(attr=function)) if function in TAKES_A_NAME:
            texts = [each.value for each in node.args[:2] if isinstance(each, ast.Constant)]
        case ast.Subscript(
            value=ast.Call(func=ast.Name(id="vars")) | ast.Attribute(attr="__dict__"),
            slice=ast.Constant(value=text),
        ):
            texts = [text]
        case _:
            texts = []
    return [name for text in texts for name in str(text).split(".")]


def names_defined(cls):
    """In the class's body, or on `self` or `cls`. What a subclass only reads may be its base's."""
    for node in ast.walk(cls):
        match node:
            case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                if isinstance(node.ctx, ast.Store) or not cls.bases:
                    yield name


def foreign_private_names(source):
    """The private names that `source` uses and that none of its own classes defines."""
    nodes = list(ast.walk(ast.parse(source)))
    own = {name for node in nodes if isinstance(node, ast.ClassDef) for name in names_defined(node)}
    return {name for node in nodes for name in names_used(node) if PRIVATE_NAME.fullmatch(name)} - own


@pytest.mark.parametrize("folder", ["tests", "soak", "fuzz", "bench", "platforms"])
def test_tests_and_tools_touch_no_private_names_but_their_own(folder):
    root = Path(__file__).parents[1]
    found = {
        path.relative_to(root).as_posix(): foreign_private_names(path.read_bytes())
        for path in (root / folder).rglob("*.py")
    }
    assert found
    assert {path: names for path, names in found.items() if names} == {}, (
        "go through public behaviour instead"
    )


@pytest.mark.parametrize(
    "source",
    [
        "session._core.update()",
        "def wrapper(self): self._core = None",
        "class Mine(Session):\n def peek(self): return self._core",
        "from tickwire.session import _core",
        "getattr(session, '_core')",
        "monkeypatch.setattr('tickwire.session._core', None)",
        "mock.patch.object(session, '_core')",
        "vars(session)['_core']",
    ],
)
def test_each_way_to_a_private_name_is_noticed(source):
    assert foreign_private_names(source) == {"_core"}


def test_nobody_is_told_to_install_tickwire_by_name():
    root = Path(__file__).parents[1]
    by_name = re.compile(r"""tickwire\[|\b(install|add) +(-\S+ +)*["']?tickwire\b""")
    pages = [*root.glob("*.md"), *(root / "docs").rglob("*.md"), *(root / "examples").rglob("*.py")]
    found = [path.name for path in (*pages, *SOURCE.rglob("*.py")) if by_name.search(path.read_text("utf-8"))]
    assert found == [], "that name may be a stranger's package: name the extra's own packages, or the clone"
