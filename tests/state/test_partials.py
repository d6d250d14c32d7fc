import functools
from functools import partial
from pathlib import Path

import pytest

import tickwire as tw
from tests.match.table import Table
from tests.state.fuses import Fuses
from tests.state.things import Thing, copy, zero
from tickwire import state


@pytest.fixture(params=[copy, lambda game: state.copy(game, Thing)], ids=["restore", "rollback"])
def copied(request):
    return request.param


def test_one_that_is_held_twice_stays_one_and_two_alike_stay_two(copied):
    fuse = partial(zero, 1)
    game = copied(Thing(fuse=fuse, timers=[partial(zero, 1), fuse, fuse], due={fuse: 30}, armed={fuse}))
    assert [each is game.fuse for each in game.timers] == [False, True, True]
    assert (game.due[game.fuse], game.armed) == (30, {game.fuse})


def test_its_arguments_and_attributes_may_lead_back_to_it(copied):
    mine = Thing()
    mine.fuse = partial(zero, mine)
    mine.fuse.due, mine.fuse.itself = 30, mine.fuse
    (fuse,) = copied([mine.fuse])
    assert fuse is fuse.args[0].fuse is fuse.itself
    assert fuse.due == 30
    assert not tw.diff(fuse, mine.fuse)


def test_sharing_is_state():
    fuse = partial(zero)
    one, two = Thing(a=fuse, b=fuse), Thing(a=fuse, b=partial(zero))
    assert tw.checksum(one) != tw.checksum(two)
    assert [each.path for each in tw.diff(one, two)] == ["game.b"]


@pytest.mark.parametrize("kind", [set, frozenset])
def test_two_alike_in_a_set_are_refused_if_another_reference_tells_them_apart(kind):
    one, twin, other = partial(zero, 1), partial(zero, 1), partial(zero, 2)
    assert len(copy(Thing(armed=kind({one, twin, other}), next=other)).armed) == 3
    for held in one, twin:
        for game in (
            Thing(next=held, armed=[kind({other}), kind({one, twin})]),
            Thing(armed=[kind({other}), kind({one, twin})], next=held),
        ):
            with pytest.raises(tw.StateError, match="two partials that are alike") as caught:
                tw.capture(game)
            assert caught.value.path == "game.armed[1]"


def test_one_within_another_is_captured_alike_however_python_keeps_it(copied):
    inner = functools.update_wrapper(partial(zero, 1, a=1, b=1), zero)
    assert tw.capture(partial(inner, 2, b=2)) == tw.capture(partial(zero, 1, 2, a=1, b=2))
    assert copied(inner).args == (1,)


@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback()], ids=type)
def test_a_late_joiner_can_cancel_a_timer(sync):
    table = Table(Fuses)
    (host,) = table.start(1, max_players=2, sync=sync)
    late = table.join()
    table.run(2)
    assert table.settle(host, late).blasts
    assert not table.events(late, tw.Desync)


def test_a_replay_of_the_first_release_with_shared_partials_plays_as_recorded():
    replay = tw.Replay(Path(__file__).parent / "samples" / "fuses-1.replay", Fuses)
    assert (replay.seek(replay.ticks).blasts, replay.seek(30).blasts, replay.seek(45).blasts) == (21, 0, 21)
