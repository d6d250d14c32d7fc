"""A member that tells the relay that it hosts the room does not hide the true host from an old invite."""

import pytest

import tickwire as tw
from tests.lobby.parties import run
from tests.relay.rig import Occupant, Talker, Tally
from tests.relay.test_sessions import relayed_network, start
from tickwire.lobby import Invite
from tickwire.relay.link import Link
from tickwire.relay.packets import MAX_EARLIER_HOSTS


def after_a_change_of_host():
    net, relays = relayed_network()
    old_host, *talkers = start(net, relays, 3, max_players=4)
    invite = old_host.session.invite
    old_host.session.close()
    run(net, talkers + relays, 2)
    return net, relays[0], invite, sorted(talkers, key=lambda each: each.session.player)


def check_invite_works(net, invite, parties):
    run(net, parties, 1.5)
    late = Talker(tw.join(Tally, invite, network=net))
    run(net, [late, *parties], 6, lambda: late.sent or not late.session.active)
    assert late.session.active, late.events


def test_a_player_who_claims_to_host_does_not_take_the_old_invite(monkeypatch):
    net, relay, invite, (successor, liar) = after_a_change_of_host()
    request, update = Link.request, liar.update

    def lie():
        with monkeypatch.context() as patch:
            patch.setattr(Link, "request", lambda self, hosting, *rest: request(self, True, *rest))
            update()

    liar.update = lie
    check_invite_works(net, invite, [relay, successor, liar])


@pytest.mark.parametrize("count", [1, MAX_EARLIER_HOSTS + 3])
def test_nor_do_silent_members_from_one_address(count):
    net, relay, invite, talkers = after_a_change_of_host()
    room = Invite.parse(invite).relay_room.id
    liars = [Occupant(net, relay.address, room, bind="192.0.2.66") for _ in range(count)]
    check_invite_works(net, invite, [relay, *talkers, *liars])
