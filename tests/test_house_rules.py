"""Rules that hold for the whole source."""

import ast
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
    heavy = {"numpy", "pygame", "typer", "rich", "constriction", "redis", "dpkt"}
    program = f"import sys, tickwire; print(sorted({heavy} & sys.modules.keys()))"
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == "[]"
    )
