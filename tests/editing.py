"""A game in a folder, which a test edits and imports again as a new process would."""

import importlib
import sys
import textwrap

from tickwire.state.names import all_classes

PREAMBLE = """
import enum
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple
import tickwire as tw
"""


class Project:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.source = ""
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(self, source, **others):
        """Returns the module `edited_game`. `others` are the sources of more modules."""
        self.close()
        self.source = textwrap.dedent(source)
        for name, text in {"edited_game": self.source, **others}.items():
            (self.folder / f"{name}.py").write_text(PREAMBLE + textwrap.dedent(text))
        importlib.invalidate_caches()
        return importlib.import_module("edited_game")

    def edit(self, changes, declare="", **others):
        """Replaces each key of `changes`, and adds the arguments `declare` to `@tw.game`."""
        source = self.source
        for old, new in changes.items():
            assert old in source
            source = source.replace(old, new)
        return self.write(
            source.replace("@tw.game(", f"@tw.game({declare}, ") if declare else source, **others
        )

    def close(self):
        """Python keeps old classes alive, so they get names that no file has."""
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(self.folder)):
                del sys.modules[name]
                for cls in all_classes():
                    if vars(cls).get("__module__") == name:
                        cls.__name__ = cls.__qualname__ = "Retired"
