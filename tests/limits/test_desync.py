"""A game that outgrows what a diagnosis looks at still gets its report."""

import random
import sys
import threading

import msgspec
import numpy as np
import pytest

import tickwire as tw
from tests.desync.sides import evidence_of, findings_of, marked
from tests.editing import Project
from tests.match.games import Say
from tests.match.table import Table
from tests.state.things import Thing
from tickwire.desync import fingerprints, flow, summaries
from tickwire.desync.blame import MAX_REPLAYED_TICKS, replay
from tickwire.desync.finding import Finding
from tickwire.desync.fingerprints import MAX_LINES_COMPARED, FileLines, files_of, fingerprints_of
from tickwire.desync.flow_recorder import MAX_OPENING_STEPS, MAX_WINDOW_STEPS
from tickwire.desync.reads import MAX_READ_CHARS
from tickwire.desync.report import Basis, build_report
from tickwire.desync.sites import Site
from tickwire.desync.sources import MAX_SOURCE_FILES
from tickwire.desync.stray_writes import MAX_STRAY_WRITES, MAX_WATCHED_LINES, StrayWatch
from tickwire.desync.work import finish
from tickwire.match import messages
from tickwire.match.compression import pack_finding, unpack_finding
from tickwire.match.host.diagnosis import MAX_DIAGNOSIS_SECONDS
from tickwire.model.declaration import spec_of
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import MAX_SECONDS_SINCE_RELOAD, World, first_checkpoint
from tickwire.state.offenders import MAX_ATTRIBUTES_SHOWN, MAX_PROBLEMS_OF_ATTRIBUTE

GAME = """
from tests.desync.sides import machine
FOLDER = "data"
{top}
@tw.game()
class Game:
    def __init__(self, setup):
        self.hp = 0

    def step(self, tick):
        {step}
        self.hp += 1 + machine.faulty  # blamed
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    (tmp_path / "data").mkdir()
    yield lambda top="", step="pass", **others: project.write(GAME.format(top=top, step=step), **others)
    project.close()


def compared(game):
    """The names of its files, as the host gets them."""
    sent = messages.Files(fingerprints_of(files_of(game)), True)
    return set(messages.read_to_host(msgspec.msgpack.encode(sent)).fingerprints)


def test_of_too_many_data_files_some_are_left_out(write, tmp_path):
    for number in range(fingerprints.MAX_FILES):
        (tmp_path / "data" / f"{number}.txt").touch()
    names = compared(write().Game)
    assert (len(names), "edited_game.py" in names) == (fingerprints.MAX_FILES, True)


def test_a_long_name_loses_its_start(write, tmp_path):
    name = "a" * (fingerprints.MAX_FILE_NAME_CHARS + 1 - len("data/"))
    try:
        (tmp_path / "data" / name).touch()
    except OSError:
        pytest.skip("this system has no paths that long")
    assert f"ata/{name}" in compared(write().Game)


def test_a_large_file_and_one_past_the_total_are_not_compared(write, tmp_path):
    size_bytes = fingerprints.MAX_DATA_FILE_BYTES
    count = fingerprints.MAX_DATA_BYTES // size_bytes
    sizes = {"a": size_bytes + 1, **{f"b{number}": size_bytes for number in range(count)}, "c": 1}
    for name, size in sizes.items():
        with (tmp_path / "data" / name).open("wb") as file:
            file.truncate(size)
    names = compared(write().Game)
    assert {name for name in sizes if f"data/{name}" not in names} == {"a", "c"}


def test_of_too_many_modules_the_last_is_left_out(write):
    others = {f"part{number}": "" for number in range(MAX_SOURCE_FILES)}
    names = compared(write("import " + ", ".join(others), **others).Game)
    for name in others:
        del sys.modules[name]
    assert len(names) == MAX_SOURCE_FILES
    assert ("part0.py" in names, f"part{MAX_SOURCE_FILES - 1}.py" in names) == (True, False)


@pytest.mark.parametrize("name", ["map.json", "map.txt"])
def test_the_lines_past_the_limit_count_as_one(write, tmp_path, name):
    game, versions = write().Game, []
    for last in b"01":
        (tmp_path / "data" / name).write_bytes(b"0\n" * MAX_LINES_COMPARED + bytes([last]))
        versions.append(files_of(game)[f"data/{name}"])
    ours, theirs = unpack_finding(pack_finding(Finding(files=versions))).files
    assert [line for line, _ in ours.differing_from(theirs)] == [MAX_LINES_COMPARED]


def test_the_largest_file_of_text_that_never_ends_is_read_once(write, tmp_path):
    (tmp_path / "data" / "map.json").write_bytes(b'"\\' * (fingerprints.MAX_DATA_FILE_BYTES // 2))
    assert "data/map.json" in compared(write().Game)


@pytest.mark.parametrize("marks", ["a map", "every other line"])
def test_the_longest_files_that_are_alike_all_over_are_lined_up_within_a_limit(marks):
    ours = bytearray(random.Random(0).choices(b"\0\0\0\1", k=MAX_LINES_COMPARED))
    theirs, edited = ours.copy(), [100, 4000] if marks == "a map" else range(100, MAX_LINES_COMPARED, 2)
    for place in edited:
        theirs[place] = 2
    ours, theirs = (FileLines("map", bytes(each), [*range(MAX_LINES_COMPARED)]) for each in (ours, theirs))
    lines = [line for line, _ in ours.differing_from(theirs)]
    assert (lines[0], set(edited) <= set(lines)) == (100, True)


def lines_of(pattern, count, indent=4):
    return ("\n" + " " * indent).join(pattern.format(number) for number in range(count))


NAMES = flow.MAX_NAMES_PER_STATEMENT + 1
READERS = flow.MAX_FLOW_READS // 50 + 1
LARGE_GAMES = {
    "steps": ("", f"for number in range({MAX_OPENING_STEPS + MAX_WINDOW_STEPS + 1}): self.hp += 1"),
    "statements": ("", lines_of("a = {}", flow.MAX_FLOW_STATEMENTS + 1, 8)),
    "reads": (
        f"{lines_of('A{0} = {0}', 50, 0)}",
        lines_of(f"a = {'+'.join(f'A{n}' for n in range(50))}", READERS, 8),
    ),
    "names": (
        f"{lines_of('A{0} = {0}', NAMES, 0)}\ndef wide({','.join(f'a{n}' for n in range(NAMES))}): pass",
        f"{','.join(f'b{n}' for n in range(NAMES))} = [wide({','.join(f'A{n}' for n in range(NAMES))})] * {NAMES}",
    ),
    "calls": ("def down(depth):\n    return depth and down(depth - 1)", "for _ in range(30): down(400)"),
    "a long name": (f"{'A' * (MAX_READ_CHARS + 1)} = 1", f"a = {'A' * (MAX_READ_CHARS + 1)}"),
}


@pytest.mark.parametrize("part", LARGE_GAMES)
def test_a_tick_that_outgrows_the_record_of_its_flow_still_has_its_line(write, part):
    game = write(*LARGE_GAMES[part]).Game
    findings = findings_of(game)
    report = finish(build_report(tick=0, players={1: "Bea"}, basis=Basis.majority, **findings))
    assert [(each.problem, bool(each.flow.steps)) for each in findings.values()] == [("", True)] * 2
    assert all(len(read.name) <= MAX_READ_CHARS for read in findings["wrong"].flow.reads)
    assert report.differences[0].path == "game.hp"
    assert part == "steps" or report.differences[0].where == marked(game)


SITE = Site("game.py", 1)
FINDINGS = {
    "steps": lambda past: flow_of(steps=[flow.FlowStep(0, 0, 1, 0, b"")] * (flow.MAX_FLOW_STEPS + past)),
    "statements": lambda past: flow_of(
        statements=[flow.FlowStatement(0, SITE)] * (flow.MAX_FLOW_STATEMENTS + past)
    ),
    "reads": lambda past: flow_of(reads=[flow.Read(flow.Origin.call, "", 1)] * (flow.MAX_FLOW_READS + past)),
    "names": lambda past: flow_of(
        statements=[flow.FlowStatement(0, SITE, binds=("a",) * (NAMES - 1 + past))]
    ),
    "files": lambda past: Finding(files=[FileLines("a", b"", [])] * (fingerprints.MAX_FILES_COMPARED + past)),
    "lines": lambda past: Finding(files=[FileLines("a", bytes(MAX_LINES_COMPARED + past), [])]),
}


def flow_of(**parts):
    least = {"statements": [flow.FlowStatement(0, SITE)], "calls": [flow.Call(None, 0, 0, 0, 0)]}
    return Finding(flow=flow.Flow(**least | parts))


@pytest.mark.parametrize("part", FINDINGS)
def test_a_peers_finding_past_a_limit_counts_as_missing(part):
    assert [unpack_finding(pack_finding(FINDINGS[part](past))) for past in (0, 1)] == [
        FINDINGS[part](0),
        None,
    ]


def test_of_too_many_ticks_between_checks_the_first_are_compared(write):
    game = write().Game
    evidence = evidence_of(game, faulty=False, ticks=MAX_REPLAYED_TICKS + 1)
    assert len(finish(replay(spec_of(game), evidence)).checksums) == MAX_REPLAYED_TICKS


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda size, last: "a" * (size - 1) + str(last), summaries.MAX_TEXT_CHARS),
        (lambda size, last: np.array([0] * (size - 1) + [last], np.uint8), summaries.MAX_ARRAY_BYTES_SUMMED),
        (lambda size, last: [0] * (size - 1) + [last] + [0] * 9, summaries.MAX_ITEMS_SUMMED),
    ],
    ids=["text", "array", "list"],
)
def test_a_value_is_looked_at_only_up_to_its_limit(make, limit):
    mark = summaries.Summariser([b""], set()).mark
    assert [len({mark(make(size, last)) for last in range(5)}) > 1 for size in (limit, limit + 1)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("lines", "is_seen"), [(MAX_WATCHED_LINES - 1000, True), (MAX_WATCHED_LINES + 1, False)]
)
def test_drawing_code_runs_on_unwatched_past_the_limit(write, lines, is_seen):
    module = write(f"def draw(game):\n    for _ in range({lines // 2}):\n        pass\n    game.hp = 5")
    game, watch = module.Game(None), StrayWatch(module.Game)
    with watch.watching(game):
        module.draw(game)
    assert (game.hp, watch.best({".hp"}) is not None) == (5, is_seen)


def test_of_too_many_lines_that_change_the_game_the_first_are_remembered(write):
    count = MAX_STRAY_WRITES + 1
    module = write(f"def draw(game):\n    {lines_of('game.parts[{0}].a{0} = 1', count)}")
    game, watch = module.Game(None), StrayWatch(module.Game)
    game.parts = [module.Game(None) for _ in range(count)]
    with watch.watching(game):
        module.draw(game)
    lines = [watch.best({f".a{number}"}).write.line for number in range(count)]
    assert lines == [*range(lines[0], lines[0] + MAX_STRAY_WRITES), lines[0]]


def test_an_error_lists_only_so_many_attributes_and_problems():
    lock = threading.Lock()
    with pytest.raises(tw.StateError, match="and 1 more attributes"):
        tw.capture(Thing(**{f"lock{number}": lock for number in range(MAX_ATTRIBUTES_SHOWN + 1)}))
    sealed = [type(f"Sealed{number}", (), {})() for number in range(MAX_PROBLEMS_OF_ATTRIBUTE + 1)]
    for each in sealed:
        tw.register(type(each), save=lambda value: {}[type(value).__name__], load=lambda saved: None)
    with pytest.raises(tw.StateError) as refusal:
        tw.capture(Thing(all=sealed))
    assert str(refusal.value).count("all, at ") == MAX_PROBLEMS_OF_ATTRIBUTE


def test_the_ticks_since_a_reload_are_kept_only_while_they_are_few(write):
    spec = spec_of(write().Game)
    world = World(
        spec, first_checkpoint(spec, seed=1, tick_rate=2, options=b"", players={}), is_reload_point=True
    )
    for _ in range(2 * MAX_SECONDS_SINCE_RELOAD):
        world.step(TickInput())
    assert len(world.reloaded[1]) == world.tick
    world.step(TickInput())
    assert world.reloaded is None


def test_a_desync_is_reported_in_time_though_the_states_are_still_on_their_way():
    table = Table()
    host, _, wrong = table.start(3, timeout=600, absent_after=None, check=tw.SyncCheck(every=1, repair=False))
    host.send(Say("keep", random.Random(1).randbytes(600_000)))
    table.until(lambda: wrong.game.ballast)
    table.net.link(wrong, bandwidth=5000)
    table.faults = {wrong: {"skips hits"}}
    host.send(Say("hit"))
    waited = table.until(lambda: table.events(host, tw.Desync), within=MAX_DIAGNOSIS_SECONDS + 5)
    assert waited > MAX_DIAGNOSIS_SECONDS
    assert table.events(host, tw.Desync)[0].players == (wrong.player,)
