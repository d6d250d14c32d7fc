import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def bytecode_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture(autouse=True)
def quick_processes(monkeypatch, bytecode_folder):
    """Where Python is told to keep no bytecode, each of a check's processes would compile tickwire anew."""
    if sys.flags.dont_write_bytecode:
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(bytecode_folder))


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, on a console that knows only ASCII."""

    def run(*arguments):
        variables = {**os.environ, "PYTHONIOENCODING": "ascii"}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=120
        )

    return run
