"""Players with the same file and different Pythons must not be told that their files differ."""

import importlib
import sys

from tickwire.desync.fingerprints import files_of, fingerprints_of

SOURCE = '''
class Game:
    def lines(self, scores, /, *, width=8):
        self.labels = {
            "best": f"{scores[-1]}: {scores[0]!r:>{width}} of {9:02}",
            "told": "a " f"{width + 1=}" " b",
            "long": f"""one {2}
                three {4:{5}.{6}f}""",
        }
        match scores:
            case [1, *rest] | (2, *rest):
                print(f"The {rest[0]} wins", b"\\xff", u"\\xe9", 1e-3, lambda: ...)
'''


def test_every_python_gives_a_source_file_the_same_fingerprint(tmp_path, monkeypatch):
    (tmp_path / "scoreboard.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    game = importlib.import_module("scoreboard").Game
    found = fingerprints_of(files_of(game))
    del sys.modules["scoreboard"]
    assert found == {"scoreboard.py": 1178975493}
