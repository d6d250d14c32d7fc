"""The count gate, and the router's answer to RESEND, with no game and no network."""

from tickwire.lobby import Keyring
from tickwire.lockstep import messages as m
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.link import LocalLink
from tickwire.lockstep.log import Log, LogState
from tickwire.lockstep.member import Phase
from tickwire.lockstep.membership import Joiner
from tickwire.lockstep.proofs import Term
from tickwire.lockstep.router import Router
from tickwire.lockstep.tick_buffer import Gate, TickBuffer


def test_a_tick_is_ready_only_when_the_counts_are_met():
    buffer = TickBuffer(LogState())
    buffer.add_command(m.Command(1, b"first"))
    buffer.add_command(m.Command(0, b"id", is_bulk=True))
    buffer.add_command(m.Command(1, b"second"))
    assert buffer.try_next() is Gate.NOTREADY
    buffer.seal(m.Seal(counts={0: 1, 1: 2}))
    assert buffer.try_next() is Gate.NOTREADY
    buffer.add_bulk_command(b"id", b"big")
    assert buffer.try_next() is Gate.READY
    assert buffer.log[0].commands == ((0, b"big"), (1, b"first"), (1, b"second"))


def test_counts_are_each_players_own():
    short, crossed = TickBuffer(LogState()), TickBuffer(LogState())
    for buffer, counts in [(short, {0: 2}), (crossed, {1: 1})]:
        buffer.add_command(m.Command(0, b"x"))
        buffer.seal(m.Seal(counts=counts))
    assert (short.try_next(), crossed.try_next()) == (Gate.NOTREADY, Gate.RESEND)


def test_a_surplus_discards_the_tick_and_the_router_sends_it_again():
    config = m.MatchConfig(10, 0, 0, 30.0, 1.0, 1, 0, b"")
    router = Router(config, Log(LogState()), 0, Term(0, b"", b""), Keyring(), lambda payload: None, now=0.0)
    link = LocalLink()
    member = router.welcome(Joiner(link.other, b"key", "ann", True, m.Request()), 0)
    router.membership.seat_founders()
    member.move(Phase.BUILDING)
    router.sequencer.send_log(member, 0)
    router.start([])
    follower = Follower(link, m.read_from_router(link.receive()[0]))

    follower.submit(b"real", stamp=0)
    router.read()
    router.seal_due(now=0.25)
    assert not list(follower.read([m.encode(m.Command(0, b"phantom")), *link.receive()], now=0.25))
    assert follower.log.end == 0
    router.read()
    router.seal_due(now=0.35)
    assert not list(follower.read(link.receive(), now=0.35))
    assert [sealed.commands for sealed in follower.log.since(0)] == [((0, b"real"),), (), ()]
