"""The command, when whoever reads its output has gone."""

import subprocess
import sys

import pytest

PROGRAM = """
import errno, io, os, stat, sys
from tickwire.cli.main import main

class ClosedPipe(io.FileIO):
    def write(self, data):
        if stat.S_ISFIFO(os.fstat(1).st_mode):
            raise OSError(code, "nobody reads")
        return super().write(data)

code = getattr(errno, sys.argv.pop(1))
sys.stdout = io.TextIOWrapper(io.BufferedWriter(ClosedPipe(1, "w")))
main()
"""


def run(code, *arguments):
    return subprocess.run([sys.executable, "-c", PROGRAM, code, *arguments], input=b"00", capture_output=True)


@pytest.mark.parametrize("arguments", ["--help", "generals decode --json -"])
@pytest.mark.parametrize("code", ["EPIPE", "EINVAL"])
def test_a_closed_pipe_ends_the_command_quietly(code, arguments):
    done = run(code, *arguments.split())
    assert (done.returncode, done.stderr) == (1, b"")


def test_another_failure_to_write_is_shown():
    assert b"nobody reads" in run("ENOSPC", "--help").stderr
