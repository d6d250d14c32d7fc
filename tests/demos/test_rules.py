import ast
from dataclasses import replace
from pathlib import Path

import pytest

import tickwire as tw
import tickwire.demos
from tests.demos.table import Table, fighting
from tickwire.cli.demo.frame_checksum import frame_checksum
from tickwire.demos.arena import level
from tickwire.demos.arena import rules as arena
from tickwire.demos.catalog import ARENA, DUEL, SKIRMISH
from tickwire.demos.duel import rules as duel
from tickwire.demos.link import COMMANDS
from tickwire.demos.rounds import HEIGHT, WIDTH, Options, Phase, Ready
from tickwire.demos.skirmish.rules import Move
from tickwire.model.declaration import spec_of
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World, first_checkpoint


def bot_of(demo):
    return lambda game, player, rng: demo.bot(game if demo.sync else game.entities(), player, rng)


def test_bots_win_a_round_before_time_is_up_and_start_a_rematch(demo):
    spec, names, rng = spec_of(demo.game), {0: "A", 1: "B"}, tw.Random(1)
    options = spec.encode_options(None)
    world = World(
        spec, first_checkpoint(spec, seed=1, tick_rate=demo.tick_rate, options=options, players=names)
    )
    game = world.game

    def play_until(phase):
        while game.rounds.current.phase is not phase:
            assert world.tick < 200 * demo.tick_rate
            actions = [(player, action) for player in names for action in bot_of(demo)(game, player, rng)]
            codecs = [spec.commands if isinstance(action, COMMANDS) else spec.input for _, action in actions]
            world.step(
                TickInput(tuple((p, codec.encode(w)) for (p, w), codec in zip(actions, codecs, strict=True)))
            )

    play_until(Phase.RESULT)
    winner = game.rounds.current.winner
    assert game.rounds.ticks_left > 0
    assert (game.rounds.seats[winner].wins, game.rounds.seats[1 - winner].wins) == (1, 0)
    play_until(Phase.COUNTDOWN)
    assert [seat.score for seat in game.rounds.seats.values()] == [0, 0]


def test_a_round_waits_for_everyone_and_counts_down():
    table = Table(SKIRMISH, options=Options())
    table.host.act([Ready()])
    table.run(1)
    assert table.game.rounds.current.phase is Phase.LOBBY
    table.links[1].act([Ready()])
    table.run(1.5)
    assert (table.game.rounds.current.phase, table.game.rounds.current.seconds_left) == (Phase.COUNTDOWN, 2)
    table.run(2)
    assert table.game.rounds.fighting


def test_whoever_stays_wins_and_a_newcomer_gets_the_free_colour(demo):
    table = fighting(demo)
    table.links.pop().close()
    table.run_until(lambda: table.game.rounds.current.phase is Phase.RESULT)
    assert table.game.rounds.current.winner == table.host.endpoint.player
    newcomer = table.add_guest()
    assert newcomer.scoreboard()[1][newcomer.endpoint.player].colour == 1
    table.bots = table.links
    table.run_until(lambda: table.game.rounds.fighting)


def test_an_order_moves_only_its_senders_units_and_stays_on_the_field():
    table = fighting(SKIRMISH)
    before = {key: unit.goal for key, unit in table.game.units.items()}
    table.links[1].act([Move((*before, 9999), -1e300, 1e300)])
    table.run(0.5)
    for key, goal in before.items():
        unit = table.game.units[key]
        assert unit.goal == ((10, HEIGHT - 10) if unit.owner == 1 else goal)


@pytest.mark.parametrize(("blocks", "health"), [(False, 93), (True, 99)])
def test_a_tapped_punch_lands_once_unless_it_is_blocked(blocks, health):
    table = fighting(DUEL, latency=0.03)
    table.host.act([duel.Controls(right=True)])
    table.links[1].act([duel.Controls(block=blocks)])
    table.run(1.2)
    table.host.act([duel.Controls(punch=True), duel.Controls()])
    table.run(1)
    for link in table.links:
        assert [fighter.health for fighter in link.world.fighters.values()] == [100, health]


@pytest.mark.parametrize(("y", "in_sight"), [(300.0, False), (380.0, True)])
def test_a_wall_hides_a_ship_and_stops_a_bolt(y, in_sight):
    table = fighting(ARENA)
    shooter, target = (link.endpoint.player for link in table.links)
    for player, x in ((shooter, WIDTH / 2 - 100), (target, WIDTH / 2 + 100)):
        table.game.ships[player] = replace(table.game.ships[player], x=x, y=y)
    table.run(0.5)
    assert (arena.ship_id(target) in table.host.world) == in_sight
    table.host.act([arena.Fire(aim=0.0)])
    table.run(0.5)
    assert table.game.ships[target].hp == arena.FULL_HP - in_sight


def place_ships(table, *places):
    for player, (x, y) in enumerate(places):
        table.game.ships[player] = replace(table.game.ships[player], x=x, y=y)
    table.run(0.6)


def test_the_radar_shows_a_ship_that_is_close_behind_a_wall():
    table = fighting(ARENA)
    place_ships(table, (420.0, 300.0), (540.0, 300.0))
    assert not level.in_sight(level.WALLS, *(ship.place for ship in table.game.ships.values()))
    assert arena.ship_id(1) in table.host.world


def test_a_bolt_shows_on_the_click_and_becomes_the_servers_own():
    table = fighting(ARENA, latency=0.08)
    place_ships(table, (70.0, 40.0), (70.0, 560.0))
    table.host.act([arena.Fire(aim=0.0)])
    seen = []
    for _ in range(40):
        ((key, bolt),) = (
            (key, each) for key, each in table.host.world.items() if isinstance(each, arena.Bolt)
        )
        seen.append((key, bolt.x))
        table.run()
    assert seen[0][1] == pytest.approx(70)
    assert seen[0][0] not in table.game.bolts
    assert seen[-1][0] in table.game.bolts
    assert [x for _, x in seen] == sorted(x for _, x in seen)


def test_a_flood_of_shots_fires_no_faster_than_the_reload():
    table = fighting(ARENA)
    for _ in range(60):
        table.host.act([arena.Fire(aim=1e300)])
        table.run()
    assert table.game.bolts_fired == 3


def test_a_predicted_ship_stops_at_a_wall():
    table = fighting(ARENA, latency=0.1)
    place_ships(table, (380.0, 300.0))
    table.host.act([arena.Controls(right=True)])
    for _ in range(60):
        table.run()
        assert table.host.world[arena.ship_id(0)].x <= 445 - level.RADIUS
    assert table.game.ships[0].x > 420


def test_the_platform_carries_a_ship_on_both_ends():
    table = fighting(ARENA, latency=0.1)
    place_ships(table, (table.game.platform.x, table.game.platform.y))
    start, offset = table.game.ships[0].x, table.game.ships[0].offset
    for _ in range(40):
        table.run()
        assert table.host.world[arena.ship_id(0)].offset == pytest.approx(offset, abs=0.2)
    assert abs(table.game.ships[0].x - start) > 10
    assert table.host.world[arena.ship_id(0)].x == pytest.approx(table.game.ships[0].x, abs=15)


def test_a_frames_checksum_sees_one_step_of_precision_and_no_less():
    ship = arena.Ship(0, 0, 10.0, 20.0)
    assert frame_checksum({2: ship}) == frame_checksum({2: replace(ship, x=10.01)})
    assert frame_checksum({2: ship}) != frame_checksum({2: replace(ship, x=10.125)})
    assert frame_checksum({2: ship}) != frame_checksum({4: ship})


def test_each_game_passes_the_determinism_check(demo):
    tw.testing.check(demo.game, ticks=200, options=Options(countdown_seconds=0), bot=bot_of(demo))


def test_the_demos_import_nothing_private():
    imported = set()
    for path in Path(tickwire.demos.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    ours = {name for name in imported if name.startswith("tickwire")}
    public = {f"tickwire.pygame.{name}" for name in pytest.importorskip("tickwire.pygame").__all__}
    assert {name for name in ours - public if not name.startswith("tickwire.demos.")} == {"tickwire"}
