"""A real Redis, with the relays, workers and players on the virtual network."""

import time
from collections import Counter

import pytest

import tickwire as tw
from tests.relay.test_fleet import eventually, fleet, server  # noqa: F401
from tests.service.games import Do
from tests.service.rig import Service


class Pause:
    """Gives the relays' threads the time that the virtual clock does not."""

    def update(self):
        time.sleep(0.003)


@pytest.fixture
def service(server, fleet):  # noqa: F811
    net = tw.testing.Network(latency=0.01)
    service = Service(net, fleet(net, server.url, 3))
    service.add(Pause())
    eventually(lambda: all(len(relay.directory.standbys(b"")) == 2 for relay in service.relays))
    return service


def await_rows(redis, count):
    eventually(lambda: sum(map(redis.hlen, redis.keys("tickwire:table:workers:*"))) == count)


def test_players_at_any_relay_meet_and_share_the_workers(service, server):  # noqa: F811
    workers = [service.worker(relay, max_players=4) for relay in service.relays[1:]]
    await_rows(server.client, 2)
    first = [service.join(relay=relay.name) for relay in (*service.relays, service.relay)]
    assert len({player.client.code for player in first} - {None}) == 1
    crowd = service.settle([service.connect(relay=relay.name) for relay in service.relays * 8])
    assert [player.ending for player in crowd if player.ended] == []
    assert max(Counter(player.client.code for player in crowd).values()) == 4
    assert sum(len(worker.rooms) for worker in workers) <= 8
    assert min(len(worker.rooms) for worker in workers) >= 2


def test_without_redis_matches_go_on_and_a_relay_offers_its_own_workers(service, server):  # noqa: F811
    home = service.relays[1]
    service.worker(home)
    await_rows(server.client, 1)
    player = service.join()
    server.kill()
    eventually(lambda: not any(relay.directory.healthy for relay in service.relays))
    player.client.send(Do("wave"))
    assert service.join(relay=home.name).client.code == player.client.code
    assert "no worker" in service.join().ending
    assert (player.ended, player.client.latest.entities[0].commands) == (None, 1)
    server.start()
    eventually(lambda: all(relay.directory.healthy for relay in service.relays))
    await_rows(server.client, 1)
    assert not service.join().ended


def test_a_worker_and_its_rooms_move_when_their_only_relay_dies(service, server):  # noqa: F811
    home = service.relays[1]
    service.worker(home)
    await_rows(server.client, 1)
    player = service.join()
    service.run(2)
    service.kill(home)
    player.client.send(Do("wave"))
    newcomer = service.join()
    service.run(4)
    assert (newcomer.ended, player.ended, player.client.latest.entities[0].commands) == (None, None, 1)
