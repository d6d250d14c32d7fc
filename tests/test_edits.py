"""Captures, saves and replays that are opened after the game's code was edited."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest

import tickwire as tw
from tests.editing import Project
from tickwire.match.save import Save
from tickwire.model.declaration import spec_of
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify
from tickwire.state import capture

SAMPLES = Path(__file__).parent / "samples"

# The stored samples were written with this game, so it must stay as it is.
CAMP = """
class Sky(enum.Enum):
    FAIR = enum.auto()
    FOG = enum.auto()

class Mood(enum.Flag):
    TIRED = enum.auto()
    HUNGRY = enum.auto()

class Spot(NamedTuple):
    row: int
    column: int

@dataclass
class Scout:
    stamina: int = 10
    mana: int = 0

@dataclass(slots=True)
class Lamp:
    fuel: int = 5
    wick: int = 1

@dataclass(frozen=True)
class Badge:
    rank: int

    @cached_property
    def stripes(self):
        return self.rank * 2

class Trap:
    def __init__(self, bait):
        self.bait = bait
        self.on_step = self.snap

    def snap(self):
        self.bait = 0

    def rattle(self):
        pass

def howl():
    pass

def wipe():
    pass

@dataclass(frozen=True)
class Hire:
    strength: int
    sky: Sky = Sky.FOG
    mood: Mood = Mood.HUNGRY
    route: tuple[Spot, ...] = (Spot(3, 4),)

@dataclass(frozen=True)
class Lay:
    crumbs: int

@dataclass(frozen=True)
class Keys:
    walk: int = 0

@dataclass(frozen=True)
class Rules:
    pace: int = 1

@tw.game(commands=(Hire, Lay), input=Keys, options=Rules)
class Camp:
    def __init__(self, setup):
        self.rules = setup.options
        self.scouts = [Scout(4, 7)]
        self.lamps = [Lamp(2)]
        self.traps = [Trap(3)]
        self.alarms = ["quiet", self.traps[0].rattle, howl]
        self.sky = Sky.FOG
        self.mood = Mood.HUNGRY
        self.home = Spot(row=1, column=8)
        self.seen = {Spot(row=1, column=8), Spot(row=2, column=0)}
        self.badge = Badge(1)
        self.miles = 0

    def step(self, tick):
        self.miles += self.rules.pace * sum(keys.walk for keys in tick.inputs.values()) * self.badge.stripes
        for _, command in tick.commands:
            if isinstance(command, Hire):
                self.scouts.append(Scout(stamina=command.strength))
                self.lamps.append(Lamp())
                self.sky, self.mood, self.home = command.sky, command.mood, command.route[0]
            else:
                self.traps.append(Trap(command.crumbs))
"""
TRAP = CAMP[CAMP.index("class Trap") : CAMP.index("def wipe")]


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path, monkeypatch)
    yield made
    made.close()


def record(game, folder):
    """Writes a capture, a save and a replay. The save has a held input, and a command that has yet to run."""
    net = tw.testing.Network()
    with tw.host(
        game.Camp, record=folder / "camp.replay", options=game.Rules(pace=3), network=net
    ) as session:
        while session.tick < 40:
            net.advance(1 / 30)
            session.update()
            if session.tick == 5:
                session.set_input(game.Keys(walk=1))
            if session.tick == 10:
                session.send(game.Hire(6))
            if session.tick == 20:
                session.send(game.Lay(9))
        (folder / "camp.capture").write_bytes(tw.capture(session.game))
        session.send(game.Lay(11))
        (folder / "camp.save").write_bytes(session.save())
        return session.game.miles


@pytest.fixture
def miles(project):
    return record(project.write(CAMP), project.folder)


@pytest.fixture
def released(project):
    project.write(CAMP)
    for kind in ("capture", "save", "replay"):
        shutil.copy(SAMPLES / f"camp-1.{kind}", project.folder / f"camp.{kind}")


def restore(project, game_class):
    return tw.restore((project.folder / "camp.capture").read_bytes(), game_class)


def resume(project, game_class, ticks=0):
    net = tw.testing.Network()
    with tw.host(game_class, resume=project.folder / "camp.save", network=net) as session:
        while session.game is None or session.tick < 40 + ticks:
            net.advance(1 / 30)
            session.update()
        return session.game


def replay(project, game_class):
    path = project.folder / "camp.replay"
    played = tw.Replay(path, game_class)
    game = played.seek(played.ticks)
    assert verify(Recording.read(path), spec_of(game_class)).checksum == tw.checksum(game)
    return game


OPENERS = (restore, resume, replay)

# The edit, what the game declares for it, what to look at, and what that must be.
FOLLOWED = {
    "nothing": ({}, "", "g.scouts[1].stamina", 6),
    "field with a factory": (
        {"mana: int = 0": "mana: int = 0\n    bag: list = field(default_factory=list)"},
        "",
        "g.scouts[0].bag, g.scouts[0].bag is g.scouts[1].bag",
        ([], False),
    ),
    "slot": ({"wick: int = 1": "wick: int = 1\n    lit: bool = True"}, "", "g.lamps[0].lit", True),
    "constants in __init__": (
        {"self.bait = bait": "self.bait = bait; self.fuse = -9; self.prey = []"},
        "",
        "g.traps[0].fuse, g.traps[0].prey",
        (-9, []),
    ),
    "containers in __init__": (
        {
            "class Trap:": "class Trap:\n    bag = ['sword']",
            "self.bait = bait": "self.bait = bait; self.bag = ['sword']; self.seen = set(); "
            "self.map = {'a': [0, 0, 0], 'b': ({1, 2, 3}, {4: []})}",
        },
        "",
        "g.traps[0].bag, g.traps[0].seen, g.traps[0].map, g.traps[0].bag is g.traps[1].bag, "
        "g.traps[0].map['a'] is g.traps[1].map['a']",
        (["sword"], set(), {"a": [0, 0, 0], "b": ({1, 2, 3}, {4: []})}, False, False),
    ),
    "class default": (
        {
            "class Trap:": "class Trap:\n    size = 2",
            "self.bait = bait": "self.bait = bait; self.size = bait",
        },
        "",
        "g.traps[0].size",
        2,
    ),
    "appended declarations": (
        {
            "(Hire, Lay)": "(Hire, Lay, Badge)",
            "walk: int = 0": "walk: int = 0\n    run: bool = False",
            "pace: int = 1": "pace: int = 1\n    name: str = 'x'",
        },
        "",
        "g.rules.name, g.rules.pace",
        ("x", 3),
    ),
    "renamed field": ({"stamina": "energy"}, "renamed={'Scout.stamina': 'energy'}", "g.scouts[0].energy", 4),
    "renamed twice": (
        {"stamina": "energy"},
        "renamed={'Scout.stamina': 'vigour', 'Scout.vigour': 'energy'}",
        "g.scouts[0].energy",
        4,
    ),
    "renamed methods": (
        {"snap": "shut", "rattle": "clank", "howl": "bay"},
        "renamed={'Trap.snap': 'shut', 'Trap.rattle': 'clank', 'howl': 'bay'}",
        "[each.__name__ for each in (g.traps[1].on_step, *g.alarms[1:])]",
        ["shut", "clank", "bay"],
    ),
    "renamed class": ({"Trap": "Snare"}, "renamed={'Trap': 'Snare'}", "type(g.traps[1]).__name__", "Snare"),
}
FOLLOWED_WITH_DEFINITIONS = {
    "renamed class and slot": (
        {"Lamp": "Torch", "fuel": "zeal"},
        "renamed={'Lamp': 'Torch', 'Lamp.fuel': 'zeal'}",
        "repr(g.lamps[0])",
        "Torch(zeal=2, wick=1)",
    ),
    "reordered tuple": (
        {"row: int\n    column: int": "column: int\n    row: int\n    floor: int = 5"},
        "",
        "g.home._asdict(), sorted(spot.row for spot in g.seen)",
        ({"column": 4, "row": 3, "floor": 5}, [1, 2]),
    ),
    "renumbered members": (
        {"    TIRED": "    WET = enum.auto()\n    TIRED", "    FAIR": "    SNOW = enum.auto()\n    FAIR"},
        "",
        "g.mood.name, g.sky.name",
        ("HUNGRY", "FOG"),
    ),
    "renamed members": (
        {"FOG": "MIST", "HUNGRY": "STARVED", "column": "file"},
        "renamed={'Sky.FOG': 'MIST', 'Mood.HUNGRY': 'STARVED', 'Spot.column': 'file'}",
        "g.mood.name, g.sky.name, g.home.file",
        ("STARVED", "MIST", 4),
    ),
    "reordered fields, now frozen and slotted": (
        {
            "@dataclass\nclass Scout": "@dataclass(frozen=True, slots=True)\nclass Scout",
            "stamina: int = 10\n    mana: int = 0": "mana: int = 0\n    stamina: int = 10",
        },
        "",
        "repr(g.scouts)",
        "[Scout(mana=7, stamina=4), Scout(mana=0, stamina=6)]",
    ),
    "reordered and renamed declarations": (
        {
            "(Hire, Lay)": "(Badge, Lay, Hire)",
            "Lay": "Set",
            "walk": "go",
            "crumbs: int": "n: int = field(default=0, kw_only=True)\n    crumbs: int",
        },
        "renamed={'Lay': 'Set', 'Keys.walk': 'go'}",
        "g.traps[1].bait",
        9,
    ),
    "swapped names": (
        {"stamina": "TEMPORARY", "mana": "stamina", "TEMPORARY": "mana"},
        "renamed={'Scout.stamina': 'mana', 'Scout.mana': 'stamina'}",
        "g.scouts[0].mana, g.scouts[0].stamina",
        (4, 7),
    ),
    "renamed game": ({"Camp": "Base"}, "renamed={'Camp': 'Base'}", "type(g).__name__", "Base"),
}


def look(expression, game):
    return eval(expression, {"g": game})


@pytest.mark.parametrize("edit", FOLLOWED | FOLLOWED_WITH_DEFINITIONS)
def test_every_file_follows_an_edit(project, miles, edit, caplog):
    changes, declare, expression, expected = (FOLLOWED | FOLLOWED_WITH_DEFINITIONS)[edit]
    module = project.edit(changes, declare)
    game_class = getattr(module, "Camp", None) or module.Base
    for open_it in OPENERS:
        game = open_it(project, game_class)
        assert (look(expression, game), game.miles) == (expected, miles), open_it.__name__
        assert look(expression, tw.restore(tw.capture(game), game_class)) == expected
    later = resume(project, game_class, ticks=10)
    assert (later.miles, later.traps[-1].bait) == (miles + 6, 11)  # the held input lasts one more tick
    assert not caplog.messages


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("edit", FOLLOWED)
def test_files_of_format_1_follow_an_edit(project, edit):
    changes, declare, expression, expected = FOLLOWED[edit]
    game_class = project.edit(changes, declare).Camp
    assert [look(expression, open_it(project, game_class)) for open_it in OPENERS] == [expected] * 3


def test_the_stored_capture_of_format_2_opens_and_is_written_alike(project, miles):
    stored = (SAMPLES / "camp-2.capture").read_bytes()
    assert (project.folder / "camp.capture").read_bytes() == stored
    game = tw.restore(stored, project.edit({"    TIRED": "    WET = enum.auto()\n    TIRED"}).Camp)
    assert (game.mood.name, game.miles) == ("HUNGRY", miles)


@pytest.mark.parametrize("files", ["miles", "released"])
def test_a_class_and_a_function_moved_to_another_file(project, files, request):
    request.getfixturevalue(files)
    game_class = project.edit(
        {TRAP: "import traps\nTrap = traps.Trap\n", "howl]": "traps.howl]"}, traps=TRAP
    ).Camp
    for open_it in OPENERS:
        game = open_it(project, game_class)
        assert (type(game.traps[1]).__module__, game.alarms[2].__module__) == ("traps", "traps")


def test_a_namesake_does_not_stand_in_for_a_class_that_is_gone_or_not_imported(project):
    source = "import red, blue\n@tw.game()\nclass Camp:\n    def step(self, tick): pass"
    old = project.write(source, red="class Unit: pass", blue="class Unit: pass")
    both, one = tw.capture([old.red.Unit(), old.blue.Unit()]), tw.capture([old.red.Unit()])
    with pytest.raises(tw.StateError, match=r"game\[0\].*red\.Unit.*import"):
        tw.restore(one, project.edit({"red, blue": "blue"}).Camp)
    (project.folder / "red.py").unlink()
    with pytest.raises(tw.StateError, match=r"game\[0\].*red\.Unit.*renamed="):
        tw.restore(both, project.edit({}).Camp)
    new = project.edit({}, "renamed={'red.Unit': 'blue.Unit'}")
    assert list(map(type, tw.restore(both, new.Camp))) == [new.blue.Unit] * 2


REFUSED = {
    "field": ({"stamina": "energy"}, "", r'game\.scouts\[0\].*renamed=\{"Scout.stamina": "energy"\}'),
    "slot": ({"fuel": "oil"}, "", r'game\.lamps\[0\].*"Lamp.fuel": "oil"'),
    "attribute": ({"self.bait": "self.lure"}, "", r'game\.traps\[0\].*"Trap.bait": "lure"'),
    "computed attribute": (
        {"self.bait = bait": "self.bait = bait; self.size = bait"},
        "",
        r"game\.traps\[0\].*size.*upgrade=",
    ),
    "mutable class default": (
        {
            "class Trap:": "class Trap:\n    bag = []",
            "self.bait = bait": "self.bait = bait; self.bag = [bait]",
        },
        "",
        r"game\.traps\[0\].*bag",
    ),
    "value that depends on a condition": (
        {"self.bait = bait": "self.bait = bait; self.bag = [1 if bait else 2, 3]"},
        "",
        r"game\.traps\[0\].*bag",
    ),
    "field, beside unrelated code": (
        {
            "stamina": "energy",
            "def wipe():": "class Ox:\n    def __init__(self): self.stamina = 1\n"
            "def tire(ox): ox.stamina = 0\ndef wipe():",
        },
        "",
        r'game\.scouts\[0\].*"Scout.stamina": "energy"',
    ),
    "field, in a game that calls __new__": (
        {"stamina": "energy", "def wipe():": "def blank(): return Scout.__new__(Scout)\ndef wipe():"},
        "",
        r'game\.scouts\[0\].*"Scout.stamina": "energy"',
    ),
    "move to another class": (
        {},
        "renamed={'Scout.mana': 'Camp.mana'}",
        r"game\.scouts\[0\].*cannot move.*upgrade=",
    ),
    "list that __init__ fills": (
        {"self.bait = bait": "self.bait = bait; self.log = []; self.log.append(bait)"},
        "",
        r"game\.traps\[0\].*log",
    ),
    "default that __post_init__ replaces": (
        {
            "mana: int = 0": "mana: int = 0\n    top: int = 0\n    def __post_init__(self): self.top = self.mana"
        },
        "",
        r"game\.scouts\[0\].*top.*a default will not do",
    ),
    "method": ({"snap": "shut"}, "", r'game\.traps\[0\]\.on_step.*"Trap.snap"'),
    "method in a list": ({"rattle": "clank"}, "", r"game\.alarms\[1\].*rattle"),
    "function": ({"howl": "bay"}, "", r"game\.alarms\[2\].*howl.*renamed="),
    "class": ({"Lamp": "Torch"}, "", r'game\.lamps\[0\].*"Lamp"'),
    "misspelt attribute": (
        {"stamina": "energy"},
        "renamed={'Scout.stamina': 'enrgy'}",
        'enrgy.*"Scout.stamina": "energy"',
    ),
    "misspelt class": ({"Lamp": "Torch"}, "renamed={'Lamp': 'Troch'}", "Troch.*Lamp"),
    "two into one": (
        {"    mana: int = 0\n": ""},
        "renamed={'Scout.mana': 'stamina'}",
        "both stamina and mana",
    ),
    "function that is only called": (
        {"self.traps[0].rattle, howl]": "self.traps[0].rattle, wipe()]", "def howl": "def other"},
        "renamed={'howl': 'wipe'}",
        r"game\.alarms\[2\].*never uses the function wipe",
    ),
    "method that is never used": (
        {"self.traps[0].rattle": "None", "def rattle": "def wreck"},
        "renamed={'Trap.rattle': 'wreck'}",
        r"game\.alarms\[1\].*never uses the function Trap.wreck",
    ),
}
REFUSED_WITH_DEFINITIONS = {
    "dropped member": ({"FOG": "MIST"}, "renamed={'Sky.FOG': None}", r"game\.sky.*member that replaces it"),
    "member": ({"FOG": "MIST"}, "", r'game\.sky.*"Sky.FOG"'),
    "flag": ({"HUNGRY": "STARVED"}, "", r'game\.mood.*"Mood.HUNGRY"'),
    "tuple field": ({"column": "file"}, "", r'game\.home.*"Spot.column": "file"'),
    "kind": (
        {"class Spot(NamedTuple)": "@dataclass(frozen=True)\nclass Spot"},
        "",
        r"game\.home.*named tuple",
    ),
    "conditional constant": (
        {"self.bait = bait": "self.bait = bait\n        if bait: self.armed = True"},
        "",
        r"game\.traps\[0\].*armed",
    ),
    "attribute that became a method": (
        {"self.bait = bait": "pass", "self.bait = 0": "pass\n    def bait(self): pass"},
        "",
        r"game\.traps\[0\].*hide the method",
    ),
}


@pytest.mark.parametrize(
    ("files", "edit"),
    [
        *(("miles", edit) for edit in REFUSED | REFUSED_WITH_DEFINITIONS),
        *(("released", edit) for edit in REFUSED),
    ],
)
def test_an_edit_that_needs_explaining_is_refused(project, files, edit, request):
    request.getfixturevalue(files)
    changes, declare, message = (REFUSED | REFUSED_WITH_DEFINITIONS)[edit]
    game_class = project.edit(changes, declare).Camp
    for open_it in OPENERS:
        with pytest.raises(tw.StateError, match=message):
            open_it(project, game_class)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"(Hire, Lay)": "(Hire, Badge)"}, 'command Lay.*"Lay"'),
        ({"crumbs": "seeds"}, '"Lay.crumbs": "seeds"'),
        ({"crumbs: int": "crumbs: int\n    size: int"}, "Lay from before that had size"),
        ({"crumbs: int": "crumbs: Sky"}, r"Lay\.crumbs was of the type int"),
    ],
)
def test_a_command_that_cannot_be_carried_over_is_refused_where_it_lies(project, miles, changes, message):
    game_class = project.edit(changes).Camp
    played = tw.Replay(project.folder / "camp.replay", game_class)
    assert len(played.seek(20).scouts) == 2
    with pytest.raises(tw.FormatError, match=rf"tick 2\d of the replay.*{message}"):
        played.seek(40)
    with pytest.raises(tw.FormatError, match=message):
        resume(project, game_class)


def test_a_dropped_command_is_skipped_and_a_wider_type_is_converted(project, miles):
    game_class = project.edit(
        {"(Hire, Lay)": "(Hire,)", "pace: int": "pace: float | None"}, "renamed={'Lay': None}"
    )
    assert [trap.bait for trap in resume(project, game_class.Camp, ticks=10).traps] == [3, 9]
    game_class = project.edit({"strength: int": "strength: float"}).Camp
    assert (
        repr(tw.Replay(project.folder / "camp.replay", game_class, verify=False).seek(40).scouts[1].stamina)
        == "6.0"
    )


def test_a_replay_that_plays_differently_names_the_tick(project, miles):
    edit = {
        "        for _, command": "        self.miles += tick.number == 17\n        for _, command",
        "stamina": "zest",
    }
    game_class = project.edit(edit, "renamed={'Scout.stamina': 'zest'}").Camp
    played = tw.Replay(project.folder / "camp.replay", game_class)
    for tick in (40, 18):
        with pytest.raises(tw.FormatError, match=r"differs after tick 17\..*verify=False"):
            played.seek(tick)
        assert played.tick == 0
        assert played.seek(17).scouts[1].zest == 6
    assert tw.Replay(project.folder / "camp.replay", game_class, verify=False).seek(40).miles == miles + 1


def test_a_class_that_first_appears_during_a_replay_may_be_edited(project):
    source = CAMP.replace("[Trap(3)]", "[]").replace("self.traps[0].rattle, ", "")
    record(project.write(source), project.folder)
    moved = TRAP.replace("self.bait = bait", "self.bait = bait; self.size = bait")
    assert (
        replay(project, project.edit({TRAP: "from traps import Trap, howl\n"}, traps=moved).Camp)
        .traps[0]
        .size
        == 9
    )


def test_a_removed_attribute_stays_or_is_dropped_aloud(project, miles, caplog):
    game_class = project.edit({"    wick: int = 1\n": "", "    mana: int = 0\n": "", "4, 7": "4"}).Camp
    game = restore(project, game_class)
    assert (repr(game.lamps[0]), game.scouts[0].mana) == ("Lamp(fuel=2)", 7)
    assert ["Lamp.wick" in message for message in caplog.messages] == [True]
    with pytest.raises(tw.FormatError, match=r"after tick 0\. It was recorded with Scout.mana.*verify=False"):
        replay(project, game_class)
    assert tw.Replay(project.folder / "camp.replay", game_class, verify=False).seek(40).miles == miles
    caplog.clear()
    game = restore(project, project.edit({}, "renamed={'Lamp.wick': None, 'Scout.mana': None}").Camp)
    assert (vars(game.scouts[0]), caplog.messages) == ({"stamina": 4}, [])


def test_an_old_name_may_be_used_again(project, miles):
    game = project.edit(
        {"stamina: int = 10": "energy: int = 10\n    stamina: int = 99"},
        "renamed={'Scout.stamina': 'energy'}",
    )
    scout = restore(project, game.Camp).scouts[0]
    assert (scout.energy, scout.stamina) == (4, 99)
    assert tw.restore(tw.capture(scout), game.Camp) == scout


CENTS = {"mana: int = 0": "cents: int = 0", "self.bait = bait": "self.bait = bait; self.size = bait"}
UPGRADE = """
calls = []
def upgrade(game, version):
    calls.append(version)
    for scout in game.scouts:
        scout.cents = scout.mana * 100
    game.traps.pop()
    game.traps[0].size = 1

@tw.game("""


@pytest.mark.parametrize("files", ["miles", "released"])
def test_an_upgrade_runs_once_before_a_guest_gets_the_state(project, files, request):
    request.getfixturevalue(files)
    game = project.edit({**CENTS, "@tw.game(": UPGRADE}, "version='2', upgrade=upgrade")
    net = tw.testing.Network()
    host = tw.host(game.Camp, resume=project.folder / "camp.save", max_players=2, network=net)
    host.accepting = True
    guest = tw.join(game.Camp, host.invite, network=net)
    for _ in range(60):
        net.advance(1 / 30)
        assert not any(isinstance(event, tw.Desync) for event in [*host.update(), *guest.update()])
    assert (guest.game.scouts[0].cents, guest.game.traps[0].size) == (700, 1)
    tw.host(game.Camp, resume=host.save(), network=tw.testing.Network())
    assert game.calls == [""]
    with pytest.raises(tw.FormatError, match="version"):
        replay(project, game.Camp)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scout.cents = scout.mana * 100", "pass", r"game\.scouts\[0\]: after the upgrade.*mana.*cents"),
        ("game.traps.pop()", "pass", r"game\.traps\[1\]: after the upgrade.*size"),
        ("scout.mana", "scout.gold", "upgrade= raised AttributeError"),
        ("game.traps[0].size = 1", "return object.__new__(Camp)", "returned another game"),
    ],
)
def test_an_upgrade_that_leaves_work_undone_is_refused(project, miles, old, new, message):
    game = project.edit({**CENTS, "@tw.game(": UPGRADE.replace(old, new)}, "version='2', upgrade=upgrade")
    with pytest.raises(tw.Error, match=message):
        resume(project, game.Camp)


def test_a_save_of_another_version_asks_for_an_upgrade(project, miles):
    with pytest.raises(tw.FormatError, match=r"yours is '2'.*upgrade="):
        resume(project, project.edit({}, "version='2'").Camp)


@pytest.mark.parametrize(
    "declared",
    [{"renamed": ["A"]}, {"renamed": {Path: "A"}}, {"renamed": {"A.": "B"}}, {"upgrade": lambda game: 0}],
)
def test_a_wrong_declaration_is_refused_at_once(declared):
    with pytest.raises(tw.Error, match=f"{next(iter(declared))}="):
        tw.game(**declared)


def test_forged_definitions_and_schemas_give_only_the_documented_errors(project, miles):
    save = Save.read((project.folder / "camp.save").read_bytes())
    game = project.edit(
        {"stamina": "energy", "walk: int = 0": "walk: int = 0\n    run: bool = False"},
        "renamed={'Scout.stamina': 'energy'}",
    )
    junk = [
        -1,
        0,
        1,
        3,
        99,
        None,
        True,
        [],
        [0],
        [[]],
        ["row"],
        "",
        "flag",
        "record",
        "optional",
        "named tuple",
        "Spot",
        "\x1b",
    ]
    rng, opened = tw.Random(1), 0
    for attempt in range(300):
        part = ("schema", "definitions")[attempt % 2]
        lists = [json.loads(getattr(save, part))]
        for each in lists:
            lists += [inner for inner in each if type(inner) is list and inner]
        target = rng.choice(lists)
        target[rng.randrange(len(target))] = rng.choice(junk)
        forged = msgspec.structs.replace(save, **{part: json.dumps(lists[0])}).encode()
        with contextlib.suppress(tw.FormatError, tw.StateError):
            Save.decode(forged, spec_of(game.Camp))
            opened += 1
    assert 0 < opened < 200


DEN = """
import types
class Beast:
    RAGE = 0
    def __init__(self):
        self.legs = 4
    def idle(self): return "base"

class Fox(Beast):
    def __init__(self):
        super().__init__()
        self.legs = 3
        self.pace = 5
    def idle(self): return "own"

@dataclass
class Bone:
    size: int = 1

@tw.game()
class Camp:
    def __init__(self, setup):
        self.fox = Fox()
        self.fox.gold = 0
        self.plan = self.fox.idle
        self.stash = [Bone()]
        self.notes = types.SimpleNamespace(days=2)
    def step(self, tick):
        self.fox.gold += 7
        self.fox.RAGE += 8
        self.fox.legs += 6
"""


@pytest.fixture
def den(project):
    game = project.write(DEN).Camp(None)
    game.step(None)
    game.fox.pace = 25
    return tw.capture(game)


# The edit, what the error says, the entries that cure it, what to look at, and what that must be.
CURED = {
    "a base keeps the name": (
        {"self.pace": "self.gait", "RAGE = 0": "RAGE = 0; pace = 1"},
        '"Fox.pace": "gait"',
        {"Fox.pace": "gait"},
        "g.fox.gait, g.fox.pace",
        (25, 1),
    ),
    "a method keeps the name": (
        {"self.pace = 5": "self.gait = 5\n    def rest(self): self.pace = 0"},
        'If it is still in use, give "pace"',
        {"Fox.pace": "pace"},
        "g.fox.gait, g.fox.pace",
        (5, 25),
    ),
    "a base's constructor keeps the name": (
        {"self.legs = 3": "self.paws = 3"},
        '"Fox.legs": "paws"',
        {"Fox.legs": "paws"},
        "g.fox.paws, g.fox.legs",
        (9, 4),
    ),
    "upper case": ({"RAGE": "FURY"}, '"Fox.RAGE": "FURY"', {"Fox.RAGE": "FURY"}, "g.fox.FURY", 8),
    "other code set it": (
        {"gold": "coins", "self.pace = 5": "self.pace = 5; self.coins = 0"},
        '"Fox.gold": "coins"',
        {"Fox.gold": "coins"},
        "g.fox.coins",
        7,
    ),
    "misspelt class in a key": (
        {"gold": "coins", "@tw.game(": "@tw.game(renamed={'Fax.gold': 'coins'}"},
        '"Fox.gold": "coins"',
        {"Fox.gold": "coins"},
        "g.fox.coins",
        7,
    ),
    "misspelt attribute in a key": (
        {"gold": "coins", "@tw.game(": "@tw.game(renamed={'Fox.glod': 'coins'}"},
        '"Fox.gold": "coins"',
        {"Fox.gold": "coins"},
        "g.fox.coins",
        7,
    ),
    "another class gains it": (
        {"self.pace = 5": "pass", "self.fox = Fox()": "self.fox = Fox(); self.pace = 5"},
        r'Fox has lost.*upgrade=.*"Fox.pace": None',
        {"Fox.pace": None},
        "g.pace",
        5,
    ),
    "renamed override": (
        {'idle(self): return "own"': 'prowl(self): return "own"', "fox.idle": "fox.prowl, self.fox.idle"},
        r'game\.plan.*"Fox.idle"',
        {"Fox.idle": "prowl"},
        "g.plan()",
        "own",
    ),
    "removed override": (
        {'def idle(self): return "own"': ""},
        'give "idle"',
        {"Fox.idle": "idle"},
        "g.plan()",
        "base",
    ),
    "deleted class": (
        {
            "class Bone": "class Other",
            "self.stash = [Bone()]": "pass",
            "@tw.game(": "@tw.game(renamed={'Bone': None}",
        },
        r"game\.stash\[0\].*drops the class Bone",
        {"Bone": None, "Camp.stash": None},
        "hasattr(g, 'stash')",
        False,
    ),
}


@pytest.mark.parametrize("edit", CURED)
def test_a_refusal_names_a_cure_that_works(project, den, edit):
    changes, message, entries, expression, expected = CURED[edit]
    with pytest.raises(tw.StateError, match=message):
        tw.restore(den, project.edit(changes).Camp)
    cured = project.write(re.sub(r"@tw.game\(.*", f"@tw.game(renamed={entries})", project.source)).Camp
    game = tw.restore(den, cured)
    assert look(expression, game) == look(expression, tw.restore(tw.capture(game), cured)) == expected


@pytest.mark.parametrize(
    ("changes", "declare", "expression", "expected"),
    [
        ({"        self.pace = 5": "    pace = 7"}, "", "g.fox.pace", 7),
        ({"self.pace = 5": "self.pace = 5; self.age = 1"}, "", "g.fox.age, g.fox.gold", (1, 7)),
        ({"        self.pace = 5": "    LIMIT = 3"}, "", "g.fox.LIMIT", 3),
        ({'def idle(self): return "base"': ""}, "", "g.plan()", "own"),
        ({}, "renamed={'SimpleNamespace.days': 'nights'}", "vars(g.notes)", {"nights": 2}),
        ({}, "renamed={'Wolf.gold': 'coins'}", "g.fox.gold", 7),
    ],
)
def test_a_harmless_edit_is_not_taken_for_a_rename(project, den, changes, declare, expression, expected):
    assert look(expression, tw.restore(den, project.edit(changes, declare).Camp)) == expected


def test_a_replay_plays_after_an_attribute_became_a_constant(project):
    miles = record(
        project.write(CAMP.replace("self.bait = bait", "self.size = 2; self.bait = bait")), project.folder
    )
    game = replay(
        project, project.edit({"self.size = 2; ": "", "class Trap:": "class Trap:\n    size = 2"}).Camp
    )
    assert (game.miles, "size" in vars(game.traps[0])) == (miles, False)


def test_a_class_may_move_out_of_a_file_that_is_no_longer_imported(project):
    source = "import red\n@tw.game()\nclass Camp:\n    def step(self, tick): pass"
    data = tw.capture(project.write(source, red="class Unit: pass").red.Unit())
    new = project.edit({"red": "blue"}, red="LIMIT = 1", blue="class Unit: pass")
    assert type(tw.restore(data, new.Camp)) is new.blue.Unit


def test_an_upgrade_sees_new_defaults_and_moves_values_out_of_a_deleted_class(project):
    upgrade = """
def upgrade(game, version):
    game.bait = sum(trap.bait for trap in game.traps)
    game.traps.clear()
    for scout in game.scouts:
        scout.bag.append(scout.mana)

@tw.game("""
    source = CAMP.replace("self.on_step = self.snap", "pass").replace("self.traps[0].rattle, ", "")
    record(project.write(source), project.folder)
    changes = {"class Trap": "class Other", "mana: int = 0": "bag: list = field(default_factory=list)"}
    new = project.edit(
        {**changes, "@tw.game(": upgrade}, "version='2', upgrade=upgrade, renamed={'Trap': None}"
    )
    game = resume(project, new.Camp)
    assert (game.bait, [scout.bag for scout in game.scouts]) == (12, [[7], [0]])
    with pytest.raises(tw.StateError, match=r"game\.scouts\[0\]: after the upgrade.*mana.*bag"):
        resume(project, project.edit({"scout.bag.append(scout.mana)": "pass"}).Camp)


def test_a_pydantic_model_gains_a_field_and_by_upgrade_a_private_attribute(project):
    pytest.importorskip("pydantic")
    model = "import pydantic\nclass Tent(pydantic.BaseModel):\n    poles: int = 1\n@tw.game("
    source = CAMP.replace("@tw.game(", model).replace(
        "self.miles = 0", "self.miles = 0; self.tent = Tent(poles=4)"
    )
    record(project.write(source), project.folder)
    assert (
        restore(
            project, project.edit({"poles: int = 1": "poles: int = 1\n    pegs: list = []"}).Camp
        ).tent.pegs
        == []
    )
    upgrade = "    _wear: int = 5\ndef upgrade(game, version): game.tent = Tent(**vars(game.tent))\n@tw.game("
    tent = resume(project, project.edit({"@tw.game(": upgrade}, "version='2', upgrade=upgrade").Camp).tent
    assert (tent.poles, tent.__pydantic_private__) == (4, {"_wear": 5})


ODDITIES = """
import random

class Clamped:
    def __set__(self, obj, value): obj._stored = min(value, 9)

class Dice(random.Random):
    def __init__(self):
        super().__init__(1)
        self.sides = 6

class Wolf:
    speed = Clamped()
    def __init__(self):
        self.speed, self.teeth = 20, 42

class Ghost:
    def __init__(self):
        self.chains = 1

@dataclass
class Crate:
    size: int = 1

@tw.game()
class Camp:
    def __init__(self, setup):
        self.things = [Dice(), Wolf(), Wolf(), Crate()]
        self.things[3].label = "tea"
        ODDITY
    def step(self, tick): pass
"""


@pytest.mark.parametrize("oddity", ["pass", "del self.things[1].teeth", "self.things[1].__class__ = Ghost"])
def test_format_1_is_not_taken_for_edited_where_the_code_explains_it(project, oddity):
    old = project.write(ODDITIES.replace("ODDITY", oddity)).Camp
    data = capture(old(None))
    assert capture(tw.restore(data, old)) == data


def test_format_1_gains_a_field_though_another_class_has_its_own_new(project):
    data = capture(project.write(ODDITIES.replace("ODDITY", "pass")).Camp(None))
    changes = {
        "class Ghost:": "class Ghost:\n    def __new__(cls): return super().__new__(cls)",
        "size: int = 1": "size: int = 1\n    load: list = field(default_factory=list)",
    }
    assert tw.restore(data, project.edit(changes).Camp).things[3].load == []


def test_format_1_keeps_attributes_that_other_code_sets_beside_a_new_one(project):
    data = capture(project.write(ODDITIES.replace("ODDITY", "pass")).Camp(None))
    new = project.edit(
        {"sides = 6": "sides = 6; self.rolls = 0", "size: int = 1": "size: int = 1\n    lid: int = 2"}
    )
    dice, *_, crate = tw.restore(data, new.Camp).things
    assert (dice.rolls, vars(crate)) == (0, {"size": 1, "label": "tea", "lid": 2})


@pytest.mark.usefixtures("released")
def test_a_difference_that_a_cache_of_format_1_may_explain_is_a_warning(project, caplog):
    game = project.edit(
        {"        for _, command": "        self.miles += tick.number == 17\n        for _, command"}
    )
    assert tw.Replay(project.folder / "camp.replay", game.Camp).seek(40).miles == 211
    assert ["tick 17" in message and "Badge.stripes" in message for message in caplog.messages] == [True]
