"""Plays a game on two machines without a network, and builds the report as a match would."""

import inspect
from pathlib import Path
from types import SimpleNamespace

import tickwire as tw
from tickwire.desync.blame import Evidence, examine
from tickwire.desync.report import Basis, build_report, decode_report, encode_report
from tickwire.desync.work import finish
from tickwire.match.compression import pack_finding, unpack_finding
from tickwire.model.declaration import spec_of
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World, first_checkpoint

# Which machine is running. The games read it in order to go wrong.
machine = SimpleNamespace(faulty=False)


def evidence_of(game_class, *, faulty, ticks=1, between_ticks=None, seen=True):
    machine.faulty = faulty
    spec = spec_of(game_class)
    before = first_checkpoint(spec, seed=1, tick_rate=30, options=b"", players={0: "Ann", 1: "Bea"})
    world, tick_inputs = World(spec, before), [TickInput()] * ticks
    if between_ticks:
        between_ticks(world.game)
    between = tw.capture(world.game) if between_ticks and seen else None
    for tick in tick_inputs:
        world.step(tick)
    machine.faulty = False
    return Evidence(before, tick_inputs, world.checkpoint(), between, untouched=seen and not between_ticks)


def finding_of(game_class, evidence, other, *, right, **limits):
    machine.faulty = not right
    finding = examine(spec_of(game_class), evidence, other.after.game, right=right, **limits)
    machine.faulty = False
    data = pack_finding(finding)
    assert len(data) < 100_000
    return unpack_finding(data)


def findings_of(game_class, *, ticks=1, between_ticks=None, seen=True, **limits):
    right = evidence_of(game_class, faulty=False, ticks=ticks, seen=seen)
    wrong = evidence_of(game_class, faulty=True, ticks=ticks, between_ticks=between_ticks, seen=seen)
    return {
        "right": finding_of(game_class, right, wrong, right=True, **limits),
        "wrong": finding_of(game_class, wrong, right, right=False, **limits),
    }


def report_of(game_class, *, ticks=1, **how):
    findings = findings_of(game_class, ticks=ticks, **how)
    report = finish(
        build_report(tick=max(ticks - 1, 0), players={1: "Bea"}, basis=Basis.majority, **findings)
    )
    return decode_report(encode_report(report), game_class)


def marked(thing, mark="# blamed"):
    """The `where` of the one line of a class or function that ends with `mark`."""
    lines, first = inspect.getsourcelines(thing)
    (offset,) = [offset for offset, line in enumerate(lines) if line.rstrip().endswith(mark)]
    return f"{Path(inspect.getsourcefile(thing)).name}:{first + offset}"
