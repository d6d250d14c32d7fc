"""`tickwire new`: writes a small playable game to start from."""

import json
import shlex
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from tickwire.base.errors import ArgumentError, Error


class Mode(StrEnum):
    lockstep = "lockstep"
    rollback = "rollback"
    snapshots = "snapshots"


def register(app: typer.Typer) -> None:
    app.command()(new)


def new(
    name: Annotated[Path, typer.Argument(help="The folder to make.", show_default=False)],
    mode: Annotated[
        Mode, typer.Option(help="Lockstep for many units, rollback for action, snapshots for a server.")
    ] = Mode.lockstep,
) -> None:
    """Write a small playable game, with a determinism test."""
    title = name.absolute().name.replace("_", " ").replace("-", " ").strip().title() or "Game"
    has_server = mode is Mode.snapshots
    values = {
        "heading": title,
        "title": json.dumps(title, ensure_ascii=False),
        "mode": mode.value,
        "sync": "" if has_server else f"\n        sync=tw.{mode.title()}(),",
        "imports": "" if has_server else "\nimport tickwire as tw",
        "things": "session.entities.values()" if has_server else "session.game.things()",
    }
    templates = {
        "game.py": "served_game.py" if has_server else "game.py",
        **{file: file for file in ("main.py", "test_game.py", "README.md")},
    }
    try:
        if taken := [name / file for file in templates if (name / file).exists()]:
            raise ArgumentError(f"{taken[0]} exists already, and nothing was written. Choose another name.")
        name.mkdir(parents=True, exist_ok=True)
        for file, template in templates.items():
            text = (files("tickwire.cli") / "starter" / f"{template}.txt").read_text(encoding="utf-8")
            with (name / file).open("x", encoding="utf-8", errors="replace") as written:
                written.write(Template(text).substitute(values))
    except OSError as error:
        raise Error(f"cannot write the game to {name}: {error.strerror}. Choose another folder.") from None
    print(f"Wrote a {mode.value.removesuffix('s')} game to {name}. Its rules are in game.py. Next:\n")
    print(f"  cd {shlex.quote(str(name))}")
    print("  pip install pygame-ce pytest")
    print("  tickwire dev main.py     # two windows, which restart when you save a file")
    print("  python main.py           # the menus, to play with a friend")
    print("  pytest                   # checks that every machine computes the same game")
