import sys

import pytest

from tickwire.cli.main import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `tickwire` in this process, and gives its exit status and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tickwire", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            main()
        return leaving.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
