import random

import pytest

from tests.snapshot.games import Ball, Everything, Fog, Say, Stage
from tickwire.base.errors import EndReason, ProtocolError
from tickwire.base.varints import varints
from tickwire.server.room import MAX_FINISH_SECONDS
from tickwire.server.seats import MAX_KEPT_SEATS, RoomSeats
from tickwire.snapshot.authority import CONGESTED_BYTES
from tickwire.snapshot.broadcast import MAX_CLIENTS_PER_PASS, MAX_ROWS_PER_PASS
from tickwire.snapshot.client_state import MAX_CONGESTED_BYTES_PER_SECOND
from tickwire.snapshot.delta import MAX_CODED_PATCH_BYTES
from tickwire.snapshot.patches import EDITS, MAX_EDITS, apply_patch, make_patch
from tickwire.snapshot.scene import MAX_SHOWN, MAX_SHOWN_SECONDS


def shown(client):
    return [ball.hp for ball in client.entities.values()]


def test_of_too_much_that_is_shown_the_oldest_vanishes_and_every_command_runs():
    stage = Stage(latency=0.05)
    for number in range(MAX_SHOWN + 1):
        stage.client.send(Say(number), show=lambda seconds, number=number: Ball(hp=number))
    stage.frame()
    assert shown(stage.client) == [*range(1, MAX_SHOWN + 1)]
    stage.run(0.5)
    assert [say.number for tick in stage.game.ticks for _, say in tick.commands] == [*range(MAX_SHOWN + 1)]


def test_what_is_shown_vanishes_if_the_server_says_nothing_for_too_long():
    stage = Stage()
    stage.frozen.add(stage.server)
    stage.client.send(Say(0), show=lambda seconds: Ball(hp=1))
    stage.run(MAX_SHOWN_SECONDS - 0.1)
    assert shown(stage.client) == [1]
    stage.run(0.2)
    assert shown(stage.client) == []


def test_a_finished_server_waits_only_so_long_for_a_silent_client():
    stage = Stage(clients=2)
    stage.frozen.add(stage.client)
    stage.game.script = lambda tick: tick.end("over")
    stage.run(MAX_FINISH_SECONDS - 0.1)
    assert stage.server.active
    stage.run(0.3)
    assert [stage.events[end][-1].result for end in (stage.server, stage.clients[1])] == ["over"] * 2


def test_while_a_link_is_congested_commands_run_at_their_rate_and_none_is_lost():
    stage, count = Stage(clients=2), MAX_CONGESTED_BYTES_PER_SECOND // 1000 + 3
    stage.frozen.add(stage.clients[1])
    stage.game.script = lambda tick: [tick.emit(bytes(CONGESTED_BYTES // 2), to=1) for _ in range(4)]
    stage.frame(1 / 30)
    stage.game.script = lambda tick: None
    for number in range(count):
        stage.client.send(Say(number, bytes(1000)))

    def run_after(seconds):
        stage.run(seconds)
        return [say.number for tick in stage.game.ticks for _, say in tick.commands]

    assert count - 6 <= len(run_after(1)) < count
    assert run_after(0.3) == [*range(count)]


def test_a_patch_on_either_side_of_the_longest_that_is_coded_arrives():
    stage, chance = Stage(), random.Random(0)
    lengths = range(MAX_CODED_PATCH_BYTES - 4, MAX_CODED_PATCH_BYTES + 4)
    stage.game.world = {length: Everything(data=chance.randbytes(length)) for length in lengths}
    stage.until(lambda: stage.client.latest.entities == stage.game.world, seconds=1)
    assert not stage.client.stats.drops


@pytest.mark.parametrize("count", [MAX_EDITS - 1, MAX_EDITS, MAX_EDITS + 1])
def test_a_value_with_any_number_of_edits_is_patched_exactly(count):
    old = random.Random(0).randbytes(20 * (count + 1))
    new = bytearray(old)
    for number in range(count):
        new[20 * number + 10] ^= 1
    patch = make_patch(old, bytes(new))
    assert apply_patch(old, patch.form, patch.data, len(old), len(old))[0] == new


def test_a_patch_of_too_many_edits_is_refused():
    edit = varints(0, 0, 1) + b"a"
    assert apply_patch(b"", EDITS, edit * MAX_EDITS, 1 << 20, 1 << 20)[0] == b"a" * MAX_EDITS
    with pytest.raises(ProtocolError):
        apply_patch(b"", EDITS, edit * (MAX_EDITS + 1), 1 << 20, 1 << 20)


def test_more_clients_than_one_pass_takes_all_get_the_world():
    stage = Stage(clients=0, serve={"max_players": MAX_CLIENTS_PER_PASS + 1})
    for _ in range(MAX_CLIENTS_PER_PASS + 1):
        stage.connect()
    stage.until(lambda: all(client.latest for client in stage.clients))
    stage.game.world = {1: Ball(hp=5)}
    stage.until(
        lambda: all(client.latest.entities == {1: Ball(hp=5)} for client in stage.clients), seconds=0.1
    )


def test_views_of_more_rows_than_one_pass_takes_all_arrive():
    stage = Stage(Fog, clients=16)
    stage.game.sees = lambda player, entity: entity != player
    stage.game.world = world = {entity: Ball(hp=entity) for entity in range(MAX_ROWS_PER_PASS // 16 + 2)}
    stage.until(lambda: all(client.latest.entities for client in stage.clients))
    for client in stage.clients:
        assert client.latest.entities == {key: ball for key, ball in world.items() if key != client.player}


def test_only_the_seat_that_was_left_longest_ago_is_forgotten_and_no_identity_is():
    seats = RoomSeats({}, (), 1)
    for player in range(MAX_KEPT_SEATS + 1):
        seats.occupy(player, player.to_bytes(32), "", has_identity=player == 0)
        seats.vacate(player, EndReason.closed, player)
    assert [player for player in range(MAX_KEPT_SEATS + 1) if not seats.is_known(player.to_bytes(32))] == [1]
