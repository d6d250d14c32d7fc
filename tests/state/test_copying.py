"""The copy that a rollback starts from is what a restore would give."""

import functools
import math
import struct
from dataclasses import dataclass

import pytest
from hypothesis import given, settings

import tickwire as tw
from tests.state.things import Thing, build, one_of_everything, plans
from tickwire.state import copy
from tickwire.state.writer import objects_in


@dataclass(frozen=True)
class Push:
    force: int = 0


@settings(max_examples=60)
@given(plans)
def test_any_graph_is_copied_exactly(plan):
    state = build(plan)
    assert tw.capture(copy(state, Thing)) == tw.capture(state)


def test_it_captures_alike_and_shares_nothing_mutable():
    state = one_of_everything()
    copied = copy(state, Thing)
    assert tw.capture(copied) == tw.capture(state)
    assert not set(map(id, objects_in(copied))) & set(map(id, objects_in(state)))


def test_nans_sets_and_local_attributes_come_out_as_from_a_restore():
    @tw.local("selected")
    class Unit:
        pass

    unit, worn = Unit(), set(range(100))
    unit.selected = True
    worn -= set(range(100)) - {9, 64, 3}
    state = Thing(unit=unit, worn=worn, odd={-math.nan: 1, float("nan"): 2}, mixed=[-math.nan, None])
    copied, restored = copy(state, Thing), tw.restore(tw.capture(state), Thing)
    assert copied.unit.selected is None
    assert list(copied.worn) == list(restored.worn) != list(worn)
    assert list(copied.odd.values()) == [1, 2]
    bits = [struct.pack("<3d", *each.odd, each.mixed[0]) for each in (copied, restored)]
    assert bits[0] == bits[1]


def test_it_refuses_what_a_capture_or_a_restore_would():
    with pytest.raises(tw.StateError, match=r"(?s)game\.a.*game\.b"):
        copy(Thing(a=iter(()), b=object()), Thing)
    with pytest.raises(tw.StateError, match="types="):
        copy(Thing(a=pytest.approx(1)), Thing)


def test_a_cache_that_is_keyed_by_the_games_objects_forgets_a_wrong_guess():
    @tw.game(input=Push)
    class Maze:
        def __init__(self, setup):
            self.walls, self.total = 0, 0

        @functools.cache  # noqa: B019
        def detour(self, number):
            return self.walls

        def step(self, tick):
            self.walls += sum(push.force for push in tick.inputs.values())
            self.total += self.detour(tick.number)

    network = tw.testing.Network(latency=0.08)
    with (
        tw.host(Maze, players=2, sync=tw.Rollback(delay=0), network=network) as host,
        tw.join(Maze, host.invite, network=network) as guest,
    ):
        totals, events = {}, []
        for frame in range(240):
            network.advance(1 / 60)
            guest.set_input(Push(frame // 20 if frame < 180 else 0))
            events += host.update() + guest.update()
            for session in (host, guest) if frame > 220 else ():
                totals.setdefault(session.tick, set()).add(session.game.total)
        assert host.stats.rollbacks
    assert {len(each) for each in totals.values()} == {1}
    assert not [event for event in events if isinstance(event, tw.Desync)]
