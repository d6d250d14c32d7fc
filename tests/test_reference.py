"""The docs name all that is public, and their links lead somewhere."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import tickwire as tw
from tickwire.cli.main import build_app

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
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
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
