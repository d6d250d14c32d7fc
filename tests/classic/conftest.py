import json
from dataclasses import dataclass

import pytest
import typer
from typer.testing import CliRunner

from tickwire.base.errors import Error
from tickwire.cli.commands import generals, outpost2


@dataclass
class Run:
    status: int
    out: str
    error: str

    @property
    def objects(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]


@pytest.fixture
def run(tmp_path):
    """Runs a command. An argument of bytes becomes a file."""
    app = typer.Typer()
    generals.register(app)
    outpost2.register(app)

    def as_argument(index, value):
        if isinstance(value, bytes):
            (path := tmp_path / f"input{index}").write_bytes(value)
            return str(path)
        return str(value)

    def run(command, *arguments, stdin=None):
        words = command.split() + [as_argument(*item) for item in enumerate(arguments)]
        try:
            result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
        except Error as error:
            return Run(2, "", str(error))
        return Run(result.exit_code, result.stdout, result.stderr)

    return run
