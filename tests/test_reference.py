"""The docs name all that is public, and their links lead somewhere."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest
import typer

import tickwire as tw
import tickwire.pygame
from tickwire.cli.main import build_app
from tickwire.lockstep import member
from tickwire.match import states
from tickwire.session.discovery import Discovery, FoundMatch

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


def test_every_public_name_is_listed():
    assert [name for name in tw.__all__ if not re.search(rf"tw\.{name}\b", REFERENCE)] == []


@pytest.mark.parametrize("public", [tw.Session, tw.Server, tw.Client, tw.Tick, tw.Replay])
def test_every_member_is_listed(public):
    members = [name for name in dir(public) if not name.startswith("_")]
    assert [name for name in members if not re.search(rf"`{name}\b", REFERENCE)] == []


@pytest.mark.parametrize(
    "name", ["game", "host", "join", "serve", "connect", "field", "SyncCheck", "Rollback"]
)
def test_every_argument_is_listed(name):
    written = re.search(rf"tw\.{name}\((\*|Game|\w+=).*?\)(?= ->|\n|`)", REFERENCE, re.DOTALL)[0]
    assert [each for each in inspect.signature(getattr(tw, name)).parameters if each not in written] == []


def public_objects():
    modules = [tw, tw.math, tw.testing, tickwire.pygame]
    for each in [
        *(getattr(module, name) for module in modules for name in module.__all__),
        Discovery,
        FoundMatch,
    ]:
        if callable(each) and each.__module__.startswith("tickwire"):
            yield each
            for name, held in inspect.getmembers(each) if inspect.isclass(each) else ():
                held = held.fget if isinstance(held, property) else held
                if name[0] != "_" and inspect.isfunction(held) and held.__module__.startswith("tickwire"):
                    yield held


def test_every_public_name_has_a_docstring_that_names_its_arguments_and_fields():
    unexplained = []
    for each in public_objects():
        text = inspect.getdoc(each) or ""
        names = []
        if dataclasses.is_dataclass(each):
            text = "" if text.startswith(f"{each.__name__}(") else text
            names = [field.name for field in dataclasses.fields(each)]
        elif inspect.isfunction(each):
            names = [name for name in inspect.signature(each).parameters if name not in ("self", "cls")]
        missing = [
            name
            for name in names
            if name[0] != "_" and not re.search(rf"`\**{name}\b|^ +{name}: ", text, re.M)
        ]
        unexplained += [(each.__qualname__, missing)] if missing or not text else []
    assert unexplained == []


def test_the_architecture_page_draws_the_moves_of_the_source_and_names_real_files():
    page = (ROOT / "docs" / "internals" / "architecture.md").read_text(encoding="utf-8")
    moves = {(old.name, new.name) for old, news in member.MOVES.items() for new in news}
    moves |= {(old.__name__, new.__name__) for old, news in states.MOVES.items() for new in news}
    assert set(re.findall(r"(\w+) --> (\w+)", page)) == {move for move in moves if move[1] != "Ended"}
    files = re.findall(r"`([\w/]+\.py)`", page)
    assert files
    assert [name for name in files if not (ROOT / "src" / "tickwire" / name).exists()] == []


def test_every_limit_that_the_docs_name_exists():
    folders = ("src", "soak", "fuzz")
    source = "".join(
        path.read_text(encoding="utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py")
    )
    docs = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md"))
    assert set(re.findall(r"`(MAX_\w+)`", docs)) - set(re.findall(r"\bMAX_\w+", source)) == set()


def flags(command, path):
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            yield from flags(inner, f"{path} {name}")
    else:
        yield from (
            (path, flag) for parameter in command.params for flag in parameter.opts if flag[:2] == "--"
        )


def test_every_flag_is_listed_with_its_command():
    found = list(flags(typer.main.get_command(build_app()), "tickwire"))
    assert len(found) > 30
    assert [each for each in found if not re.search(rf"`{each[0]}\b.*`{each[1]}`", REFERENCE)] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
