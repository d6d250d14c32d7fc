"""`wait` and `wait_async`, for loops that draw nothing."""

import asyncio
import threading

import pytest

import tickwire as tw
from tests.match.games import Diary
from tests.snapshot.games import Puppet

# A wait that fails to wake outlasts the test, which gives up after half of this.
LONG_SECONDS = 60.0


def test_on_the_virtual_network_nothing_sleeps():
    net = tw.testing.Network()
    session = tw.host(Diary, players=2, network=net)
    session.wait(1e6)
    asyncio.run(session.wait_async(1e6))
    assert net.now == 0
    session.wait(-0.01)
    with pytest.raises(tw.Error, match="timeout="):
        session.wait(None)


@pytest.mark.parametrize("mode", ["lockstep", "rollback", "snapshots"])
def test_a_loop_that_waits_wakes_for_each_tick_and_does_not_spin(mode):
    if mode == "snapshots":
        session = tw.serve(Puppet, port=0, bind="127.0.0.1")
    else:
        session = tw.host(Diary, sync=tw.Rollback() if mode == "rollback" else tw.Lockstep())
    ticks = [0]

    def loop():
        with session:
            while ticks[-1] < 10:
                session.wait(LONG_SECONDS)
                session.update()
                ticks.append(session.tick)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    thread.join(LONG_SECONDS / 2)
    assert ticks[-1] >= 10
    assert len(ticks) < 60
    session.wait(LONG_SECONDS)
    asyncio.run(asyncio.wait_for(session.wait_async(LONG_SECONDS), LONG_SECONDS / 2))


def test_a_host_and_a_guest_share_one_event_loop():
    async def play(session):
        with session:
            while session.tick < 10 and session.active:
                await session.wait_async(LONG_SECONDS)
                session.update()
        return session.tick

    async def both():
        host = tw.host(Diary, players=2, port=0, bind="127.0.0.1")
        return await asyncio.wait_for(
            asyncio.gather(play(host), play(tw.join(Diary, host.address))), LONG_SECONDS / 2
        )

    assert min(asyncio.run(both())) >= 10
