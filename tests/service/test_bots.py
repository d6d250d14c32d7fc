import tickwire as tw
from tests.service.games import Do, Parlour
from tests.service.rig import Service
from tickwire.model.declaration import spec_of
from tickwire.service.bots import Crowd


def crowd_on(service, count, bot):
    def connect(_):
        return tw.connect(Parlour, tw.Room(), relay=service.relay.name, network=service.net)

    crowd = service.add(
        Crowd(spec_of(Parlour), connect, service.net, count=count, joins_per_second=20, bot=bot)
    )
    service.run(8, lambda: crowd.has_arrived)
    return crowd


def test_bots_report_the_link_that_they_had():
    service = Service(tw.testing.Network(latency=0.025))
    worker = service.worker(tick_rate=20, max_players=3)
    crowd = crowd_on(service, 5, lambda entities, player, rng: Do("wave"))
    service.run(2)
    service.kill(worker)
    service.run(1.5)
    service.add(worker)
    service.run(3)
    felt = crowd.experience()
    assert (felt.joined, felt.failures, felt.rooms, felt.fullest_room, felt.stalls) == (5, [], 2, 3, 5)
    assert 100 <= felt.rtt_ms.median < 250
    assert 400 < felt.first_frame_ms.median < 1200
    assert 1500 <= felt.longest_pause_ms.median < 1700
    assert 17 < felt.ticks_per_second.worst < 20
    crowd.close()
    service.run(1)
    assert [room.server.roster for room in worker.rooms] == [{}, {}]
    assert felt.commands_sent == sum(sum(room.server.game.commands.values()) for room in worker.rooms) > 250


def test_a_bot_that_is_turned_away_is_a_failure_and_one_whose_game_ends_is_not():
    service = Service()
    service.worker(limits={"rooms": 1})
    crowd = crowd_on(service, 3, lambda *_: Do("end") if service.net.now > 7 else None)
    service.run(5, lambda: not crowd.active)
    assert [(each.reason, each.bots) for each in crowd.experience().failures] == [("full", 1)]
