"""Reads the lists of bugs, and installs a game with one of them in a machine's folder.

Beside each game's folder is a TOML file with a table for each case. Its keys are the fields of `Case`, and under
`odd` those of `Machine`. An edit is made of hunks, with an empty line between them. A line of a hunk starts with:

    =  a line of the game that stays. With the `-` lines it must match one place, whatever its indentation
    -  a line of the game that goes
    +  a new line, indented from the first line matched
    ^  a new line for the top of that file, below its imports

A line that ends in `#!` is the one that the author must change. Two such lines are equally right. `#!!` marks the
cause of a second desync. The marks are cut off before the game runs.
"""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
GAMES = ("frontier", "catacomb")
MARK = re.compile(r" +#(!!?)$")


@dataclass(frozen=True)
class Machine:
    """How a machine differs from the others."""

    menu: list = field(default_factory=list)  # Buttons clicked before the match.
    clicks: dict = field(default_factory=dict)  # Tick to button.
    habit: str = ""  # A button clicked again and again.
    env: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    edit: str = ""
    newline: str = "\n"
    platform: str = ""  # Code that runs before the game, to imitate another system's library.


@dataclass(frozen=True)
class Case:
    """A game and how it is played. One with no marked line is sound."""

    name: str
    game: str
    edit: str = ""
    odd: Machine = field(default_factory=Machine)
    odd_seat: int = 1
    players: int = 3
    sync: str = "Lockstep"
    every: int = 1
    outside_step: bool = False
    unseen_by_check: str = ""  # Why no run on one machine could show it.

    @property
    def sound(self):
        return "#!" not in self.edit + self.odd.edit


def load():
    return [
        Case(f"{game}.{name}", game, **table | {"odd": Machine(**table.get("odd", {}))})
        for game in GAMES
        for name, table in tomllib.loads((HERE / f"{game}.toml").read_text()).items()
    ]


def apply(hunk, files):
    changes = [(line[0], line[2:]) for line in hunk.splitlines()]
    wanted = [MARK.sub("", text).strip() for sign, text in changes if sign in "=-"]
    places = [
        (lines, start)
        for lines in files.values()
        for start in range(len(lines))
        if [MARK.sub("", line).strip() for line in lines[start : start + len(wanted)]] == wanted
    ]
    if len(places) != 1:
        raise ValueError(f"this hunk must match one place, and matches {len(places)}:\n{hunk}")
    [(lines, start)] = places
    indent = re.match(" *", lines[start])[0]
    lines[start : start + len(wanted)] = [indent + text for sign, text in changes if sign in "=+"]
    imports = [n for n, line in enumerate(lines) if line.startswith(("import ", "from "))]
    top = max(imports, default=0) + 1
    lines[top:top] = [text for sign, text in changes if sign == "^"]


def install(case, machine, folder):
    """Writes the machine's copy of the game. Returns each marked "file:line" with the number of its desync."""
    files = {
        path.relative_to(source).as_posix(): path.read_text().splitlines()
        for source in (HERE / case.game, HERE / "launcher")
        for path in source.rglob("*")
        if path.suffix in (".py", ".json", ".txt")
    }
    for edit in filter(None, (case.edit, machine.edit)):
        for hunk in edit.strip().split("\n\n"):
            apply(hunk, files)
    files |= {name: text.splitlines() for name, text in machine.files.items()}
    causes = {}
    for name, lines in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(MARK.sub("", line) + "\n" for line in lines), newline=machine.newline)
        marks = enumerate(map(MARK.search, lines), 1)
        causes |= {f"{path.name}:{number}": len(mark[1]) for number, mark in marks if mark}
    return causes
