"""The README's and the porting page's examples raise no complaint in an editor."""

import subprocess
import sys

import pytest

from tests.docs.pages import porting_stages, scripts

CHECKERS = {"mypy": ["--check-untyped-defs"], "pyright": ["--pythonpath", sys.executable]}


@pytest.mark.parametrize("checker", CHECKERS)
def test_the_examples_pass(checker, tmp_path):
    files = scripts("README.md") | {f"step{step}.py": source for step, source in enumerate(porting_stages())}
    files["annotated.py"] = (
        "import tickwire as tw\n"
        "def show(session: tw.Session[int], event: tw.Desync) -> tuple[tw.Stats, tw.RosterEntry, tw.Report]:\n"
        "    return session.stats, session.roster[0], event.report\n"
    )
    for name, source in files.items():
        (tmp_path / name).write_text(source, encoding="utf-8")
    command = [sys.executable, "-m", checker, *CHECKERS[checker], *files]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
