"""Who can be a worker, and whose word ends a client."""

import pytest
from msgspec.structs import replace

import tickwire as tw
from tests.relay.rig import Occupant
from tests.service.games import Parlour
from tests.service.rig import Service
from tickwire.lobby import Invite
from tickwire.relay import packets


@pytest.mark.parametrize(
    ("relay", "token", "words"),
    [
        ({}, "wrong", "does not take this token"),
        ({}, "", "does not take this token"),
        ({"worker_token": "staff"}, "key", "--worker-token"),
        ({"token": None, "worker_token": "staff"}, "", "does not take this token"),
        ({"token": None}, "", "has no token by which to know a worker"),
    ],
)
def test_a_worker_without_the_token_is_turned_away(relay, token, words):
    service = Service(**relay)
    with pytest.raises(tw.Error, match=words):
        service.worker(token=token)
    assert "no worker" in service.join().ending


@pytest.mark.parametrize("token", ["key", None])
def test_the_workers_own_token_opens_its_rooms(token):
    service = Service(token=token, worker_token="staff")
    service.worker(token="staff")
    first = service.join()
    assert service.join(first.client.code).client.player == 1


def test_a_worker_counts_the_datagrams_of_strangers_once():
    service = Service()
    worker = service.worker()
    ((_, address),) = service.relay.forwarder.dispatcher.contacts
    service.net.inject(b"junk", ("10.7.7.7", 1), address)
    service.run(5)
    assert worker.meter.totals.drops == {"relay": 1}


def test_one_who_has_seen_a_report_can_neither_repeat_nor_change_it():
    service, seen = Service(), []
    service.net.tap(lambda data, source, _: seen.append((packets.decode(data), source)))
    service.worker()
    report, source = [each for each in seen if isinstance(each[0], packets.Report)][-1]
    forwarder = service.relay.forwarder
    for packet, sender in (
        (report, source),
        (replace(report, sequence=10**6, load=replace(report.load, max_rooms=0)), source),
        (replace(report, sequence=10**6), ("10.7.7.7", 1)),
    ):
        service.net.inject(packets.encode(packet), sender, service.relay.address)
    service.run(0.1)
    assert (forwarder.drops["replay"], forwarder.refusals["worker_token"]) == (1, 1)
    assert forwarder.dispatcher.contacts == [(report.nonce, source)]
    assert not service.join().ended


def test_no_secret_of_a_room_crosses_the_relay_and_every_datagram_fits():
    service, seen = Service(), []
    worker = service.worker()
    service.net.tap(lambda data, *_: seen.append(data))
    player = service.join(tw.Room(private=True), ticket="my ticket")
    secrets = Invite.parse(worker.rooms[0].server.invite).token, player.client.code.encode(), b"my ticket"
    assert [secret for secret in secrets if any(secret in data for data in seen)] == []

    vacancies = {kind.to_bytes(8): 0xFFFF for kind in range(packets.MAX_VACANCIES)}
    load = packets.Load(bytes(8), 0xFFFF, 0xFFFF, 0xFFFF, True, vacancies)
    answers = (packets.Answer(bytes(24), 1, (bytes(16), bytes(8), bytes(16))),) * packets.MAX_ANSWERS
    report = packets.Report(bytes(8), 1, bytes(32), bytes(8), 2**53, bytes(8), load, answers, bytes(16))
    assert len(packets.encode(report)) <= packets.MAX_DATAGRAM_BYTES


def served(service, **settings):
    server = service.add(
        tw.serve(Parlour, relay=f"key@{service.relay.name}", network=service.net, **settings)
    )
    service.run(2, lambda: server.code)
    return server


class SameSocket:
    """The network for a program that gets the port of one that was killed."""

    def __init__(self, net):
        self.net, self.socket = net, net.open(None, 7777)

    def __getattr__(self, name):
        return getattr(self.net, name)

    def open(self, bind, port):
        return self.socket


@pytest.mark.parametrize(("resumes", "same_port"), [(True, False), (True, True), (False, True)])
def test_a_client_behind_a_relay_soon_learns_that_its_server_was_restarted(resumes, same_port):
    service = Service(tw.testing.Network(latency=0.05))
    settings = {
        "relay": f"key@{service.relay.name}",
        "network": SameSocket(service.net) if same_port else service.net,
    }
    old = service.add(tw.serve(Parlour, **settings))
    player = service.join(old.invite)
    service.kill(old)
    new = service.add(tw.serve(Parlour, resume=old.save() if resumes else None, **settings))
    service.run(2, lambda: player.ended)
    assert "restarted" in player.ending
    if resumes:
        back = service.join(old.invite, seat=player.client.seat)
        service.run(3)
        assert (back.ended, list(new.roster)) == (None, [0])


def test_a_server_that_is_only_frozen_keeps_its_clients_whatever_another_member_claims():
    service = Service()
    server = served(service)
    player = service.join(server.invite)
    room = Invite.parse(server.invite).relay_room.id
    service.kill(server)
    impostor = service.add(Occupant(service.net, service.relay.address, room, token="key"))
    impostor.member.is_watched = True
    service.run(1)
    impostor.member.post(packets.Post(bytes(8), bytes(16), bytes(16), bytes(48), bytes(8), b""))
    service.run(1)
    service.kill(impostor)
    service.run(8)
    service.add(server)
    service.run(2)
    assert player.ended is None
